// Package private runs a PostgreSQL server in the data folder, for those who have none of their own.
package private

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"tallyhook/internal/platform/wait"
)

// ErrInUse means that another process runs the data folder's database.
var ErrInUse = errors.New("another copy of Tallyhook is using the data folder")

const restartDelay = time.Second

// plainPath fits a socket address, and a URL without escaping.
var plainPath = regexp.MustCompile(`^[\w/.-]{1,85}$`)

// Server is a PostgreSQL server that belongs to one data folder.
type Server struct {
	cluster   cluster
	socketDir string
	logger    *slog.Logger

	mu       sync.Mutex
	releases []func() error
	// owned is false after Stop, and when another process runs the server.
	owned bool
	// halt ends the server and its supervision. It is nil while the server is down.
	halt func(syscall.Signal) error
}

// Dir is where a data folder keeps its database.
func Dir(dataDir string) string { return filepath.Join(dataDir, clusterFolder) }

// Start runs the database kept in dataDir, creating both if need be, and
// restarts it whenever it dies. The context bounds only the start: the server
// runs until Stop, so that it outlasts the draining of requests.
func Start(ctx context.Context, dataDir string, logger *slog.Logger) (*Server, error) {
	dataDir, err := filepath.Abs(dataDir)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(dataDir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data folder: %w", err)
	}
	lock, err := lockDir(dataDir)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return nil, fmt.Errorf("%w %s: stop it, or choose another --data-dir", ErrInUse, dataDir)
	} else if err != nil {
		return nil, fmt.Errorf("open the data folder: %w", err)
	}
	s := &Server{logger: logger, owned: true, releases: []func() error{lock.Close}}
	if s.cluster, err = openCluster(ctx, Dir(dataDir), logger); err == nil {
		err = s.locateSocket(s.cluster.dir)
	}
	if err == nil {
		err = s.Resume(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the private database: %w", err), s.Stop())
	}
	return s, nil
}

// Attach reaches the existing database of a data folder. If another process is
// running it, Stop leaves it running; if not, it runs until Stop.
func Attach(ctx context.Context, dataDir string, logger *slog.Logger) (*Server, error) {
	dir, err := filepath.Abs(Dir(dataDir))
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("found no database in %s, so check --data-dir or give --database-url: %w", dataDir, err)
	}
	for {
		s, err := Start(ctx, dataDir, logger)
		if !errors.Is(err, ErrInUse) {
			return s, err
		}
		if _, err := os.ReadDir(dir); err != nil {
			return nil, fmt.Errorf("run this as the user that runs Tallyhook: %w", err)
		}
		if (cluster{dir: dir}).readPostmasterFile().ready {
			s = &Server{logger: logger}
			if err := s.locateSocket(dir); err != nil || listening(ctx, s.socketDir) {
				return s, err
			}
			_ = s.Stop() // The file was left by a crash, and the server is on its way back.
		}
		if err := wait.For(ctx, 5*pollInterval); err != nil {
			return nil, fmt.Errorf("wait for the database in %s: %w", dataDir, err)
		}
	}
}

func (s *Server) locateSocket(dir string) error {
	if plainPath.MatchString(dir) {
		s.socketDir = dir
		return nil
	}
	path, release, err := alias(dir)
	if err != nil {
		return err
	}
	s.socketDir, s.releases = path, append(s.releases, release)
	return nil
}

// URL is the database's address, for this user's processes, until Stop.
func (s *Server) URL() string {
	return fmt.Sprintf("postgres://%s@/postgres?host=%s&port=%s&sslmode=disable", privateUser, s.socketDir, privatePort)
}

// Stop shuts the server down cleanly and frees the data folder.
func (s *Server) Stop() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	err := s.shutDown(fastShutdown)
	for _, release := range s.releases {
		err = errors.Join(err, release())
	}
	s.releases, s.owned = nil, false
	return err
}

// Crash stops the server at once, with no checkpoint, and keeps it down until Resume.
func (s *Server) Crash() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.shutDown(immediateShutdown)
}

// Resume starts the server after Crash, at the same URL.
func (s *Server) Resume(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.owned {
		return errors.New("this process does not hold the data folder")
	}
	if s.halt != nil {
		return nil
	}
	server, err := s.cluster.launch(ctx, s.socketDir, s.logger)
	if err != nil {
		return err
	}
	supervision, cancel := context.WithCancel(context.WithoutCancel(ctx))
	latest := make(chan *postmaster, 1)
	go func() { latest <- s.supervise(supervision, server) }()
	s.halt = func(signal syscall.Signal) error {
		cancel()
		if running := <-latest; running != nil {
			return running.stop(signal)
		}
		return nil
	}
	return nil
}

func (s *Server) shutDown(signal syscall.Signal) error {
	halt := s.halt
	if halt == nil {
		return nil
	}
	s.halt = nil
	if err := halt(signal); err != nil {
		return fmt.Errorf("stop the private database: %w", err)
	}
	return nil
}

// supervise replaces the server whenever it ends, and returns the latest one.
// It returns nil in the middle of a restart: nothing is left to stop, and the last server's end is in the log.
func (s *Server) supervise(ctx context.Context, server *postmaster) *postmaster {
	for {
		select {
		case <-ctx.Done():
			return server
		case <-server.exited:
		}
		s.logger.Error("the private database stopped, so starting it again", "error", server.err)
		for {
			next, err := s.cluster.launch(ctx, s.socketDir, s.logger)
			if err == nil {
				server = next
				break
			}
			if wait.For(ctx, restartDelay) != nil {
				return nil
			}
			s.logger.Error("the private database did not start", "error", err)
		}
	}
}
