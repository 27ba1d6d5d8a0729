package testbed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// The first admin of every server that Serve starts.
const (
	AdminEmail    = "admin@example.com"
	AdminPassword = "testbed-password"
	adminToken    = "testbed-token-0123456789abcdefghijkl"
)

const (
	// SecretKey encrypts the secrets of every server that Serve starts.
	SecretKey    = "bebebebebebebebebebebebebebebebebebebebebebebebebebebebebebebebe"
	startTimeout = time.Minute
)

// Process is a running server.
type Process struct {
	// Address is its host and port.
	Address string
	command *exec.Cmd
	exited  chan struct{}
	// err is the exit status, once exited is closed.
	err error
}

// Serve starts `tallyhook serve` with an admin, and a secret key that is always the same.
func Serve(ctx context.Context, log io.Writer, binary, databaseURL string, flags ...string) (*Process, error) {
	return Start(ctx, log, binary, databaseURL, append([]string{
		"serve", "--log-level=error", "--secret-key=" + SecretKey,
		"--admin-email=" + AdminEmail, "--admin-password=" + AdminPassword, "--admin-token=" + adminToken,
	}, flags...)...)
}

// Command is another of the program's commands, on the database of such a server.
func Command(ctx context.Context, binary, databaseURL, name string) *exec.Cmd {
	command := exec.CommandContext(ctx, binary, name, "--database-url="+databaseURL)
	command.Env = append(command.Environ(), "TALLYHOOK_SECRET_KEY="+SecretKey)
	return command
}

// Start runs a program that takes --listen and --database-url, and waits for its /readyz. It is killed when ctx ends.
func Start(ctx context.Context, log io.Writer, program, databaseURL string, args ...string) (*Process, error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	p := &Process{Address: free.Addr().String(), exited: make(chan struct{})}
	if err := free.Close(); err != nil {
		return nil, err
	}
	p.command = exec.CommandContext(ctx, program, slices.Concat(args, []string{"--listen=" + p.Address, "--database-url=" + databaseURL})...)
	p.command.Stderr = log
	if err := p.command.Start(); err != nil {
		return nil, err
	}
	go func() {
		p.err = p.command.Wait()
		close(p.exited)
	}()
	if err := p.awaitReady(ctx); err != nil {
		p.Kill()
		return nil, fmt.Errorf("start %s: %w", args[0], err)
	}
	return p, nil
}

func (p *Process) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return WaitUntil(ctx, 20*time.Millisecond, func() (bool, error) {
		select {
		case <-p.exited:
			return false, errors.Join(errors.New("it exited"), p.err)
		default:
			_, err := p.Call(ctx, http.MethodGet, "/readyz", "")
			return err == nil, nil
		}
	})
}

// Exited is closed when the process has ended, for whatever reason.
func (p *Process) Exited() <-chan struct{} { return p.exited }

// Stop lets the process drain, and returns its exit status.
func (p *Process) Stop() error {
	_ = p.command.Process.Signal(syscall.SIGTERM) // It may have ended already.
	<-p.exited
	return p.err
}

// Kill ends the process as kill -9 does.
func (p *Process) Kill() {
	_ = p.command.Process.Kill() // It may have ended already.
	<-p.exited
}

// Call makes a request as the admin, and returns the body of a successful reply.
func (p *Process) Call(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+p.Address+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	reply, _, err := Exchange(http.DefaultClient, request)
	return reply, err
}

// Exchange reads a whole reply, which must be a success, and says where any redirects ended.
func Exchange(client *http.Client, request *http.Request) (reply []byte, path string, err error) {
	response, err := client.Do(request)
	if err != nil {
		return nil, "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err = io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.200s", request.Method, request.URL.RequestURI(), response.Status, reply)
	}
	return reply, response.Request.URL.Path, err
}

// ResidentMB is the memory that the process holds now.
func (p *Process) ResidentMB(ctx context.Context) (float64, error) {
	// Where Linux offers the figure, it costs far less than running ps, which the fault harness would do eight times a second.
	if statm, err := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.command.Process.Pid)); err == nil {
		var size, resident float64
		_, err := fmt.Sscan(string(statm), &size, &resident)
		return resident * float64(os.Getpagesize()) / 1e6, err
	}
	output, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(p.command.Process.Pid)).Output()
	if err != nil {
		return 0, fmt.Errorf("read the server's memory with ps: %w", err)
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	return kibibytes * 1024 / 1e6, err
}
