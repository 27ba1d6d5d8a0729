// Package testbed builds the program and runs it as a process on loopback, for
// the benchmarks and the fault harness.
package testbed

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"
)

// Release is the git revision of the latest release.
const Release = "989d6d4"

// Build compiles the server into a file. It must be called from inside the module.
func Build(ctx context.Context, binary string, buildFlags ...string) error {
	args := slices.Concat([]string{"build", "-o", binary}, buildFlags, []string{"tallyhook/cmd/server"})
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build the server: %w\n%s", err, output)
	}
	return nil
}

// BuildRevision compiles the server as it was at a git revision, and returns the program, which is in dir.
// It must be called from inside a clone that has that revision.
func BuildRevision(ctx context.Context, dir, revision string) (binary string, err error) {
	source, err := os.MkdirTemp(dir, "source-")
	if err != nil {
		return "", err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(source)) }()
	binary = source + "-tallyhook"
	const script = `git -C "$(git rev-parse --show-toplevel)" archive -o "$2/source.tar" "$1" &&
		cd "$2" && tar -xf source.tar && go build -buildvcs=false -o "$3" ./cmd/server`
	if output, err := exec.CommandContext(ctx, "sh", "-c", script, "sh", revision, source, binary).CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the server of %s: %w\n%s", revision, err, output)
	}
	return binary, nil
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
