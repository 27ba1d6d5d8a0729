package postgres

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
)

// ErrInUse means that another process runs the data folder's database.
var ErrInUse = errors.New("another copy of Tallyhook is using the data folder")

const restartDelay = time.Second

// plainPath fits a socket address, and a URL without escaping.
var plainPath = regexp.MustCompile(`^[\w/.-]{1,85}$`)

// Private is a PostgreSQL server that belongs to one data folder.
type Private struct {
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

// StartPrivate runs the database kept in dataDir, creating both if need be, and
// restarts it whenever it dies. The context bounds only the start: the server
// runs until Stop, so that it outlasts the draining of requests.
func StartPrivate(ctx context.Context, dataDir string, logger *slog.Logger) (*Private, error) {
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
	p := &Private{logger: logger, owned: true, releases: []func() error{lock.Close}}
	if p.cluster, err = openCluster(ctx, filepath.Join(dataDir, clusterFolder), logger); err == nil {
		err = p.locateSocket(p.cluster.dir)
	}
	if err == nil {
		err = p.Resume(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the private database: %w", err), p.Stop())
	}
	return p, nil
}

// Attach reaches the existing database of a data folder. If another process is
// running it, Stop leaves it running; if not, it runs until Stop.
func Attach(ctx context.Context, dataDir string, logger *slog.Logger) (*Private, error) {
	dir, err := filepath.Abs(filepath.Join(dataDir, clusterFolder))
	if err != nil {
		return nil, err
	}
	if _, err := os.Stat(dir); err != nil {
		return nil, fmt.Errorf("found no database in %s, so check --data-dir or give --database-url: %w", dataDir, err)
	}
	for {
		p, err := StartPrivate(ctx, dataDir, logger)
		if !errors.Is(err, ErrInUse) {
			return p, err
		}
		if _, err := os.ReadDir(dir); err != nil {
			return nil, fmt.Errorf("run this as the user that runs Tallyhook: %w", err)
		}
		if (cluster{dir: dir}).readPostmasterFile().ready {
			p = &Private{logger: logger}
			if err := p.locateSocket(dir); err != nil || listening(ctx, p.socketDir) {
				return p, err
			}
			_ = p.Stop() // The file was left by a crash, and the server is on its way back.
		}
		if err := pause(ctx, 5*pollInterval); err != nil {
			return nil, fmt.Errorf("wait for the database in %s: %w", dataDir, err)
		}
	}
}

func (p *Private) locateSocket(dir string) error {
	if plainPath.MatchString(dir) {
		p.socketDir = dir
		return nil
	}
	path, release, err := alias(dir)
	if err != nil {
		return err
	}
	p.socketDir, p.releases = path, append(p.releases, release)
	return nil
}

// URL is the database's address, for this user's processes, until Stop.
func (p *Private) URL() string {
	return fmt.Sprintf("postgres://%s@/postgres?host=%s&port=%s&sslmode=disable", privateUser, p.socketDir, privatePort)
}

// Stop shuts the server down cleanly and frees the data folder.
func (p *Private) Stop() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := p.shutDown(fastShutdown)
	for _, release := range p.releases {
		err = errors.Join(err, release())
	}
	p.releases, p.owned = nil, false
	return err
}

// Crash stops the server at once, with no checkpoint, and keeps it down until Resume.
func (p *Private) Crash() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.shutDown(immediateShutdown)
}

// Resume starts the server after Crash, at the same URL.
func (p *Private) Resume(ctx context.Context) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.owned {
		return errors.New("this process does not hold the data folder")
	}
	if p.halt != nil {
		return nil
	}
	server, err := p.cluster.launch(ctx, p.socketDir, p.logger)
	if err != nil {
		return err
	}
	supervision, cancel := context.WithCancel(context.WithoutCancel(ctx))
	latest := make(chan *postmaster, 1)
	go func() { latest <- p.supervise(supervision, server) }()
	p.halt = func(signal syscall.Signal) error {
		cancel()
		return (<-latest).stop(signal)
	}
	return nil
}

func (p *Private) shutDown(signal syscall.Signal) error {
	halt := p.halt
	if halt == nil {
		return nil
	}
	p.halt = nil
	if err := halt(signal); err != nil {
		return fmt.Errorf("stop the private database: %w", err)
	}
	return nil
}

// supervise replaces the server whenever it ends, and returns the latest one.
func (p *Private) supervise(ctx context.Context, server *postmaster) *postmaster {
	for {
		select {
		case <-ctx.Done():
			return server
		case <-server.exited:
		}
		p.logger.Error("the private database stopped, so starting it again", "error", server.err)
		for {
			next, err := p.cluster.launch(ctx, p.socketDir, p.logger)
			if err == nil {
				server = next
				break
			}
			if pause(ctx, restartDelay) != nil {
				return server
			}
			p.logger.Error("the private database did not start", "error", err)
		}
	}
}
