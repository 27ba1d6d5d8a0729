package private

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// inheritedDir is how a child names the folder it was handed as its first extra
// file. The path skips the folders above, so they may stay closed to the child.
const inheritedDir = "/proc/self/fd/3"

// stopWithParent makes the server shut down cleanly if we are killed.
func stopWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = fastShutdown }

// alias returns a short, plain path to dir that lasts until release is called.
func alias(dir string) (path string, release func() error, err error) {
	folder, err := os.Open(dir)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), folder.Fd()), folder.Close, nil
}

// memoryBytes is the machine's memory, or the container's limit if that is less.
func memoryBytes() (uint64, error) {
	var info unix.Sysinfo_t
	if err := unix.Sysinfo(&info); err != nil {
		return 0, err
	}
	memory := uint64(info.Totalram) * uint64(info.Unit) //nolint:unconvert // Totalram has 32 bits on some machines.
	for _, file := range []string{"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"} {
		text, _ := os.ReadFile(file) // No file, like "max", means no limit.
		if limit, err := strconv.ParseUint(strings.TrimSpace(string(text)), 10, 64); err == nil {
			memory = min(memory, limit)
		}
	}
	return memory, nil
}
