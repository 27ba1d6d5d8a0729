package pgbin

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// Account is the user that a server runs as. The zero value is the current user.
type Account struct {
	credential *syscall.Credential
}

// ServerAccount returns the current user or, since PostgreSQL refuses to run
// as root, an unprivileged one.
func ServerAccount() (Account, error) {
	if os.Geteuid() != 0 {
		return Account{}, nil
	}
	for _, name := range []string{"postgres", "nobody"} {
		found, err := user.Lookup(name)
		if err != nil {
			continue
		}
		uid, uidErr := strconv.ParseInt(found.Uid, 10, 64)
		gid, gidErr := strconv.ParseInt(found.Gid, 10, 64)
		return Account{&syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}}, errors.Join(uidErr, gidErr)
	}
	return Account{}, errors.New("PostgreSQL refuses to run as root, and there is no user named postgres or nobody to run it as: " +
		"start Tallyhook as another user")
}

// IsCurrent reports whether the account is the one this process runs as.
func (a Account) IsCurrent() bool { return a.credential == nil }

// Own gives a file or folder to the account.
func (a Account) Own(path string) error {
	if a.IsCurrent() {
		return nil
	}
	return os.Lchown(path, int(a.credential.Uid), int(a.credential.Gid))
}

// Command prepares a program to run as the account. It has its own session, so
// Ctrl-C in our terminal does not reach it, and none of our environment's
// secrets or PG settings.
func (a Account) Command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir = "/"
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Credential: a.credential}
	cmd.Env = append(slices.DeleteFunc(os.Environ(), func(variable string) bool {
		name, _, _ := strings.Cut(variable, "=")
		return name != "PATH" && name != "LD_LIBRARY_PATH"
	}), "LC_ALL=C")
	return cmd
}

// Adopt returns the account for an existing data folder. Root acts as the
// folder's owner, and hands over a folder that it owns itself, such as a copy.
func Adopt(dir string) (Account, error) {
	info, err := os.Stat(dir)
	if err != nil || os.Geteuid() != 0 {
		return Account{}, err
	}
	if owner, ok := info.Sys().(*syscall.Stat_t); ok && owner.Uid != 0 {
		return Account{&syscall.Credential{Uid: owner.Uid, Gid: owner.Gid}}, nil
	}
	account, err := ServerAccount()
	if err != nil {
		return account, err
	}
	// The folder itself goes last, so an interrupted hand-over starts again.
	err = fs.WalkDir(os.DirFS(dir), ".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || path == "." {
			return err
		}
		return account.Own(filepath.Join(dir, path))
	})
	if err != nil {
		return account, err
	}
	return account, os.Chown(dir, int(account.credential.Uid), int(account.credential.Gid))
}

// CanEnter reports whether the account can reach the folder by its path.
func (a Account) CanEnter(ctx context.Context, dir string) bool {
	return a.IsCurrent() || a.Command(ctx, "/bin/sh", "-c", `cd "$0"`, dir).Run() == nil
}
