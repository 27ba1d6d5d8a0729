package private

import (
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// inheritedDir is empty because macOS has no path that leads through an open folder.
const inheritedDir = ""

// stopWithParent has no means on macOS, so the next start stops the orphan.
func stopWithParent(*syscall.SysProcAttr) {}

// alias returns a short, plain path to dir that lasts until release is called.
func alias(dir string) (path string, release func() error, err error) {
	parent, err := os.MkdirTemp("/tmp", "tallyhook-")
	if err != nil {
		return "", nil, err
	}
	path = filepath.Join(parent, "socket")
	return path, func() error { return os.RemoveAll(parent) }, os.Symlink(dir, path)
}

func memoryBytes() (uint64, error) { return unix.SysctlUint64("hw.memsize") }
