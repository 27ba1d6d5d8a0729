package chaos

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
)

// disk is a member's folder. Where this user may mount one, it is a file system of its own, in memory.
type disk struct {
	dir     string
	sizeMB  int
	mounted bool
}

func newDisk(ctx context.Context, dir string, sizeMB int) (*disk, error) {
	if err := os.Mkdir(dir, 0o700); err != nil {
		return nil, err
	}
	d := &disk{dir: dir, sizeMB: sizeMB}
	d.mounted = d.mount(ctx, fmt.Sprintf("mode=700,size=%dm", sizeMB)) == nil
	return d, nil
}

func (d *disk) mount(ctx context.Context, options string) error {
	// An interrupted mount may have succeeded, and would never be released.
	return command(context.WithoutCancel(ctx), "mount", "-t", "tmpfs", "-o", options, "tallyhook-chaos", d.dir)
}

// fill shrinks a mounted disk to what it holds, so that it takes no more memory to be full.
func (d *disk) fill(ctx context.Context) error {
	const slack = 1 << 20
	// A size below what is in use is refused, and the database may grow past the slack meanwhile.
	err := persist(ctx, "shrink the disk", func() error {
		var usage syscall.Statfs_t
		if err := syscall.Statfs(d.dir, &usage); err != nil {
			return err
		}
		return d.mount(ctx, fmt.Sprintf("remount,size=%d", (usage.Blocks-usage.Bfree)*uint64(usage.Bsize)+slack))
	})
	if err != nil {
		return err
	}
	if err := os.WriteFile(d.ballast(), make([]byte, 2*slack), 0o600); !errors.Is(err, syscall.ENOSPC) {
		return err
	}
	return nil
}

func (d *disk) free(ctx context.Context) error {
	return errors.Join(d.mount(ctx, fmt.Sprintf("remount,size=%dm", d.sizeMB)), os.RemoveAll(d.ballast()))
}

func (d *disk) ballast() string { return filepath.Join(d.dir, "ballast") }

// release unmounts the disk. With keep, a copy of its files takes its place.
func (d *disk) release(ctx context.Context, keep bool) error {
	if !d.mounted {
		return nil
	}
	// The last of PostgreSQL's processes may still be on its way out.
	unmount := func() error {
		return persist(ctx, "unmount the disk", func() error { return command(ctx, "umount", d.dir) })
	}
	if !keep {
		return unmount()
	}
	return errors.Join(command(ctx, "cp", "-a", d.dir, d.dir+".kept"), unmount(), os.Remove(d.dir), os.Rename(d.dir+".kept", d.dir))
}

func command(ctx context.Context, program string, args ...string) error {
	if output, err := exec.CommandContext(ctx, program, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w: %s", program, err, output)
	}
	return nil
}
