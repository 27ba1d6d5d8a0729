// Package pgbin finds PostgreSQL's programs and runs them as a user they accept.
package pgbin

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
)

// OldestMajor is the oldest PostgreSQL that Tallyhook runs on.
const OldestMajor = 15

// DirVariable names a folder of programs to use in place of any others.
const DirVariable = "TALLYHOOK_POSTGRES_BIN"

// ErrNotInstalled means that no suitable PostgreSQL was found.
var ErrNotInstalled = errors.New("PostgreSQL is not installed")

// Installation is a folder of PostgreSQL's programs.
type Installation struct {
	Dir   string
	Major int
}

// Path returns where the named program is.
func (i Installation) Path(program string) string { return filepath.Join(i.Dir, program) }

// Find returns an installation that has the program. A major of zero asks for
// the newest; a data folder opens only with the major version that made it.
func Find(ctx context.Context, program string, major int) (Installation, error) {
	var best Installation
	for _, dir := range candidates(program) {
		found, err := inspect(ctx, dir, program)
		if err == nil && found.Major >= OldestMajor && found.Major > best.Major && (major == 0 || found.Major == major) {
			best = found
		}
	}
	if best.Dir == "" {
		return best, errors.Join(ctx.Err(), notInstalled(program, major))
	}
	return best, nil
}

func notInstalled(program string, major int) error {
	wanted, debian, brew := fmt.Sprintf("%d or later", OldestMajor), "postgresql", "postgresql@17"
	if major != 0 {
		wanted, debian, brew = strconv.Itoa(major), fmt.Sprintf("postgresql-%d", major), fmt.Sprintf("postgresql@%d", major)
	}
	if dir := os.Getenv(DirVariable); dir != "" {
		return fmt.Errorf("%s is %s, which has no %s of PostgreSQL %s", DirVariable, dir, program, wanted)
	}
	return fmt.Errorf("%w (looked for %s, version %s): run `apt-get install %s`, `dnf install postgresql-server` or `brew install %s`, "+
		"or set %s to the folder of its programs", ErrNotInstalled, program, wanted, debian, brew, DirVariable)
}

// candidates lists the folders on PATH, then those that packages keep off it.
func candidates(program string) []string {
	if dir := os.Getenv(DirVariable); dir != "" {
		return []string{dir}
	}
	var dirs []string
	if path, err := exec.LookPath(program); err == nil {
		dirs = append(dirs, filepath.Dir(path))
	}
	for _, pattern := range []string{
		"/usr/lib/postgresql/*/bin",
		"/usr/lib/postgresql[0-9]*/bin",
		"/usr/libexec/postgresql[0-9]*",
		"/usr/pgsql-*/bin",
		"/usr/local/pgsql/bin",
		"/opt/homebrew/opt/postgresql*/bin",
		"/usr/local/opt/postgresql*/bin",
		"/Applications/Postgres.app/Contents/Versions/*/bin",
	} {
		matches, _ := filepath.Glob(pattern) // Only a malformed pattern fails.
		dirs = append(dirs, matches...)
	}
	return dirs
}

var versionLine = regexp.MustCompile(`\(PostgreSQL\) (\d+)`)

// inspect follows a link to the folder where the program's siblings are.
// Debian's links lead to one wrapper for all programs, which is passed over.
func inspect(ctx context.Context, dir, program string) (Installation, error) {
	path, err := filepath.Abs(filepath.Join(dir, program))
	if err != nil {
		return Installation{}, err
	}
	if path, err = filepath.EvalSymlinks(path); err != nil {
		return Installation{}, err
	}
	found := Installation{Dir: filepath.Dir(path)}
	output, err := exec.CommandContext(ctx, found.Path(program), "--version").Output()
	if err != nil {
		return Installation{}, err
	}
	match := versionLine.FindSubmatch(output)
	if match == nil {
		return Installation{}, fmt.Errorf("%s is not a PostgreSQL program", path)
	}
	found.Major, err = strconv.Atoi(string(match[1]))
	return found, err
}
