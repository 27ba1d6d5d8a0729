package app

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"golang.org/x/sync/errgroup"

	"tallyhook/internal/platform/panics"
	"tallyhook/internal/platform/wait"
	"tallyhook/internal/postgres"
)

const (
	headerTimeout = 10 * time.Second
	// readTimeout is for a whole request to arrive. Uploads get longer, and the forms of strangers less.
	readTimeout = 30 * time.Second
	// writeTimeout leaves room for slow reports.
	writeTimeout   = 15 * time.Minute
	idleTimeout    = 2 * time.Minute
	maxHeaderBytes = 32 << 10
	drainTimeout   = 10 * time.Second
	// softStop is how long background jobs get to finish at a shutdown. It is well inside drainTimeout.
	softStop = 3 * time.Second
)

// Listeners are the open addresses of a server. Webhooks is nil unless they have an address of their own.
type Listeners struct {
	Site, Webhooks net.Listener
	scheme         string
}

// Listen opens the configured addresses.
func Listen(ctx context.Context, config Config) (listeners Listeners, err error) {
	var secure *tls.Config
	if listeners.scheme = "http"; config.TLSCert != "" {
		certificate, err := tls.LoadX509KeyPair(config.TLSCert, config.TLSKey)
		if err != nil {
			return Listeners{}, fmt.Errorf("load --tls-cert and --tls-key: %w", err)
		}
		listeners.scheme, secure = "https", &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS12}
	}
	open := func(address string) (net.Listener, error) {
		listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
		if err != nil || secure == nil {
			return listener, err
		}
		return tls.NewListener(listener, secure), nil
	}
	if listeners.Site, err = open(config.Listen); err != nil || config.WebhookListen == "" {
		return listeners, err
	}
	if listeners.Webhooks, err = open(config.WebhookListen); err != nil {
		return Listeners{}, errors.Join(err, listeners.Site.Close())
	}
	return listeners, nil
}

// URL is where this machine reaches the dashboard.
func (l Listeners) URL() string { return l.scheme + "://" + Dialable(l.Site.Addr().String()) }

// Dialable turns an address to listen on, such as ":8080", into one to connect to.
func Dialable(address string) string {
	host, port, err := net.SplitHostPort(address)
	if err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		return net.JoinHostPort("127.0.0.1", port)
	}
	return address
}

// webhookURL is the scheme and host that providers post to, given those of the dashboard.
func (a *App) webhookURL(publicURL string) string {
	if a.Config.WebhookURL != "" {
		return a.Config.WebhookURL
	}
	public, err := url.Parse(publicURL)
	_, port, _ := net.SplitHostPort(a.Config.WebhookListen)
	if err != nil || port == "" {
		return publicURL
	}
	return public.Scheme + "://" + net.JoinHostPort(public.Hostname(), port)
}

// Serve runs the server until ctx ends. It then finishes the requests under way, and only after that stops the workers.
func (a *App) Serve(ctx context.Context, listeners Listeners) error {
	a.Tasks.Register(a.workers)
	worker, err := river.NewClient(riverpgxv5.New(a.Pool), a.workers)
	if err != nil {
		return err
	}
	work, stopWork := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWork()
	var loops sync.WaitGroup
	loops.Go(func() { a.runJobs(work, worker) })
	loops.Go(func() { panics.Supervise(postgres.For(work, postgres.Background), a.Logger, a.loops...) })

	err = a.Answer(ctx, listeners)

	// Whatever a worker leaves unfinished is still in its queue for the next start.
	stopWork()
	loops.Wait()
	return err
}

// runJobs works the job queue until ctx ends. River cannot start while the database is away, and the rest of the server does not wait for it.
func (a *App) runJobs(ctx context.Context, worker *river.Client[pgx.Tx]) {
	for err := worker.Start(ctx); err != nil; err = worker.Start(ctx) {
		wait.LogError(ctx, a.Logger, "starting background jobs", err)
		if wait.For(ctx, time.Second) != nil {
			return
		}
	}
	<-ctx.Done()
	select {
	case <-worker.Stopped():
	case <-time.After(drainTimeout):
		a.Logger.Warn("background jobs did not stop in time")
	}
}

// Answer serves requests on the listeners until ctx ends. It needs the workers that Serve runs.
func (a *App) Answer(ctx context.Context, listeners Listeners) error {
	servers, serving := errgroup.WithContext(ctx)
	servers.Go(func() error { return a.serveHTTP(serving, listeners.Site, a.handler(true, listeners.Webhooks == nil)) })
	if listeners.Webhooks != nil {
		servers.Go(func() error { return a.serveHTTP(serving, listeners.Webhooks, a.handler(false, true)) })
	}
	return servers.Wait()
}

func (a *App) serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler: handler, ReadHeaderTimeout: headerTimeout, ReadTimeout: readTimeout, WriteTimeout: writeTimeout,
		IdleTimeout: idleTimeout, MaxHeaderBytes: maxHeaderBytes, ErrorLog: slog.NewLogLogger(a.Logger.Handler(), slog.LevelWarn),
		BaseContext: func(net.Listener) context.Context { return postgres.For(context.Background(), postgres.Requests) },
	}
	failed := make(chan error, 1)
	go func() { failed <- a.guard.Serve(server, listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	if server.Shutdown(draining) != nil {
		return server.Close()
	}
	return nil
}
