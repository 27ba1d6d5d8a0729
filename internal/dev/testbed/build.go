// Package testbed builds the program and runs it as a process on loopback, for
// the benchmarks and the fault harness.
package testbed

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"time"
)

// Build compiles the server into a file. It must be called from inside the module.
func Build(ctx context.Context, binary string, buildFlags ...string) error {
	args := slices.Concat([]string{"build", "-o", binary}, buildFlags, []string{"tallyhook/cmd/server"})
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the server: %w\n%s", err, output)
	}
	return nil
}

// WaitUntil asks at an interval until the answer is yes or an error, or ctx ends.
func WaitUntil(ctx context.Context, every time.Duration, done func() (bool, error)) error {
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(every):
		}
	}
}
