// Package disk measures the file system that holds a folder.
package disk

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Space is in bytes. Free leaves out what only root may use.
type Space struct{ Free, Size uint64 }

// Measure returns the space of the file system that holds dir.
func Measure(dir string) (Space, error) {
	var stat unix.Statfs_t
	if err := unix.Statfs(dir, &stat); err != nil {
		return Space{}, fmt.Errorf("measure the disk of %s: %w", dir, err)
	}
	return Space{Free: stat.Bavail * uint64(stat.Bsize), Size: stat.Blocks * uint64(stat.Bsize)}, nil
}

// Words writes a number of bytes in MiB or GiB.
func Words(bytes uint64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%d MiB", bytes>>20)
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}
