package private

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"
)

// PostgreSQL's signals: a clean stop, and one that leaves recovery to the next start.
const (
	fastShutdown      = syscall.SIGINT
	immediateShutdown = syscall.SIGQUIT
)

const (
	shutdownTimeout = time.Minute
	keptLogLines    = 10
)

// postmaster is one run of PostgreSQL's main process.
type postmaster struct {
	cmd    *exec.Cmd
	exited chan struct{}
	// err holds the exit status and the last of the log, once exited is closed.
	err error
}

// launch starts a server and waits until it accepts connections, however long
// its crash recovery takes.
func (c cluster) launch(ctx context.Context, socketDir string, logger *slog.Logger) (*postmaster, error) {
	folder, err := c.takeOver(ctx, socketDir)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	if err := c.writeSettings(); err != nil {
		return nil, err
	}
	cmd, err := c.command(context.WithoutCancel(ctx), folder, "postgres")
	if err != nil {
		return nil, err
	}
	server := &postmaster{cmd: cmd, exited: make(chan struct{})}
	started := make(chan error)
	go server.run(started, logger)
	if err := <-started; err != nil {
		return nil, err
	}
	for {
		if file := c.readPostmasterFile(); file.pid == cmd.Process.Pid && file.ready {
			return server, nil
		}
		select {
		case <-server.exited:
			return nil, errors.Join(errors.New("PostgreSQL stopped while starting"), server.err)
		case <-ctx.Done():
			return nil, errors.Join(ctx.Err(), server.stop(immediateShutdown))
		case <-time.After(pollInterval):
		}
	}
}

func (p *postmaster) run(started chan<- error, logger *slog.Logger) {
	// Linux sends the parent's death signal when the starting thread ends.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	defer close(p.exited)
	stopWithParent(p.cmd.SysProcAttr)
	log, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	started <- err
	if err != nil {
		return
	}
	last := relayLog(log, logger)
	if err := p.cmd.Wait(); err != nil {
		p.err = fmt.Errorf("%w: %s", err, strings.Join(last, "; "))
	}
}

func (p *postmaster) stop(signal syscall.Signal) error {
	_ = p.cmd.Process.Signal(signal) // It may have ended already.
	select {
	case <-p.exited:
		return p.err
	case <-time.After(shutdownTimeout):
	}
	if signal == fastShutdown {
		return p.stop(immediateShutdown)
	}
	return errors.Join(errors.New("PostgreSQL did not stop in time"), p.cmd.Process.Kill())
}

// relayLog copies PostgreSQL's log to ours until it ends, and returns its last lines.
func relayLog(log io.Reader, logger *slog.Logger) (last []string) {
	reader := bufio.NewReader(log)
	for {
		line, err := reader.ReadString('\n')
		if err != nil {
			return last
		}
		line = strings.TrimSpace(line)
		logger.Log(context.Background(), logLevel(line), "PostgreSQL", "message", line)
		last = append(last[max(0, len(last)-keptLogLines+1):], line)
	}
}

func logLevel(line string) slog.Level {
	switch {
	case strings.HasPrefix(line, "PANIC:"), strings.Contains(line, "terminated by signal"), strings.Contains(line, "No space left"):
		return slog.LevelError
	case strings.Contains(line, "automatic recovery"), strings.Contains(line, "redo in progress"):
		return slog.LevelWarn
	default:
		return slog.LevelDebug
	}
}
