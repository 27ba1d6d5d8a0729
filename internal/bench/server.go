package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/postgres"
)

const (
	adminEmail    = "admin@example.com"
	adminPassword = "benchmark-password"
	adminToken    = "benchmark-token-0123456789abcdefghij"
	webhookSecret = "whsec_benchmark"
	loadSource    = "load"
	// patience bounds every wait.
	patience = 10 * time.Minute
)

// server is a running process, and a connection to its database.
type server struct {
	process *exec.Cmd
	address string
	db      *pgxpool.Pool
}

func (r *Rig) startProduct(ctx context.Context, databaseURL string) (*server, error) {
	return start(ctx, databaseURL, r.binary, "serve", "--log-level=error", "--secret-key="+strings.Repeat("be", 32),
		"--admin-email="+adminEmail, "--admin-password="+adminPassword, "--admin-token="+adminToken)
}

func startBaseline(ctx context.Context, databaseURL string) (*server, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	return start(ctx, databaseURL, self, "baseline")
}

func start(ctx context.Context, databaseURL, program string, args ...string) (*server, error) {
	free, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s := &server{address: free.Addr().String()}
	if err := free.Close(); err != nil {
		return nil, err
	}
	if s.db, err = postgres.Open(ctx, databaseURL, 2); err != nil {
		return nil, err
	}
	s.process = exec.CommandContext(ctx, program, append(args, "--listen="+s.address, "--database-url="+databaseURL)...)
	s.process.Stderr = os.Stderr
	if err := s.process.Start(); err != nil {
		s.db.Close()
		return nil, err
	}
	starting, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	err = waitUntil(starting, func() (bool, error) { return s.call(ctx, http.MethodGet, "/readyz", "") == nil, nil })
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start %s: %w", args[0], err), s.stop())
	}
	return s, nil
}

func (s *server) stop() error {
	s.db.Close()
	return errors.Join(s.process.Process.Signal(syscall.SIGTERM), s.process.Wait())
}

func (s *server) call(ctx context.Context, method, path, body string) error {
	request, err := http.NewRequestWithContext(ctx, method, "http://"+s.address+path, strings.NewReader(body))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+adminToken)
	_, err = exchange(http.DefaultClient, request)
	return err
}

// exchange reads a whole reply, which must be a success, and returns where any redirects ended.
func exchange(client *http.Client, request *http.Request) (string, error) {
	response, err := client.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()
	reply, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %.200s", request.Method, request.URL.RequestURI(), response.Status, reply)
	}
	return response.Request.URL.Path, err
}

// putSource adds a Crypto Merchant source. With an API address it gets a key, and looks payments up there.
func (s *server) putSource(ctx context.Context, name, apiURL string) error {
	api := `"api_base_url":"http://127.0.0.1:1"`
	if apiURL != "" {
		api = `"api_key":"benchmark","api_base_url":"` + apiURL + `"`
	}
	return s.call(ctx, http.MethodPut, "/api/v1/sources/"+name,
		`{"provider":"cryptomerchant","secrets":["`+webhookSecret+`"],"reconcile_every_hours":0,`+api+`}`)
}

func (s *server) count(ctx context.Context, query string, args ...any) (n int, err error) {
	err = s.db.QueryRow(ctx, query, args...).Scan(&n)
	return n, err
}

func (s *server) residentMB(ctx context.Context) (float64, error) {
	output, err := exec.CommandContext(ctx, "ps", "-o", "rss=", "-p", strconv.Itoa(s.process.Process.Pid)).Output()
	if err != nil {
		return 0, fmt.Errorf("read the server's memory with ps: %w", err)
	}
	kibibytes, err := strconv.ParseFloat(strings.TrimSpace(string(output)), 64)
	return kibibytes * 1024 / 1e6, err
}

func waitUntil(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}
