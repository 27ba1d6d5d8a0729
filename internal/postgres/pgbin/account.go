package pgbin

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/user"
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
