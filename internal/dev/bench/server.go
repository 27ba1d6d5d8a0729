package bench

import (
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/dev/testbed"
	"tallyhook/internal/postgres"
)

const (
	adminEmail    = testbed.AdminEmail
	adminPassword = testbed.AdminPassword
	webhookSecret = "whsec_benchmark"
	loadSource    = "load"
	// patience bounds every wait.
	patience = 10 * time.Minute
)

// server is a running process, and a connection to its database.
type server struct {
	process *testbed.Process
	address string
	db      *pgxpool.Pool
}

func (r *Rig) startProduct(ctx context.Context, databaseURL string) (*server, error) {
	return startServer(ctx, r.binary, databaseURL)
}

func startServer(ctx context.Context, binary, databaseURL string) (*server, error) {
	process, err := testbed.Serve(ctx, os.Stderr, binary, databaseURL)
	if err != nil {
		return nil, err
	}
	return connect(ctx, process, databaseURL)
}

func (r *Rig) startOnEmpty(ctx context.Context) (*server, error) {
	databaseURL, err := r.emptyDatabase(ctx, "empty")
	if err != nil {
		return nil, err
	}
	return r.startProduct(ctx, databaseURL)
}

func connect(ctx context.Context, process *testbed.Process, databaseURL string) (*server, error) {
	db, err := postgres.Open(ctx, databaseURL, 2)
	if err != nil {
		return nil, errors.Join(err, process.Stop())
	}
	return &server{process: process, address: process.Address, db: db}, nil
}

func (s *server) stop() error {
	s.db.Close()
	return s.process.Stop()
}

func (s *server) put(ctx context.Context, path, body string) error {
	_, err := s.process.Call(ctx, http.MethodPut, path, body)
	return err
}

// exchange makes a request that must succeed, and returns where any redirects ended.
func exchange(client *http.Client, request *http.Request) (string, error) {
	_, path, err := testbed.Exchange(client, request)
	return path, err
}

// putSource adds a Crypto Merchant source. With an API address it gets a key, and looks payments up there.
func (s *server) putSource(ctx context.Context, name, apiURL string) error {
	api := `"api_base_url":"http://127.0.0.1:1"`
	if apiURL != "" {
		api = `"api_key":"benchmark","api_base_url":"` + apiURL + `"`
	}
	return s.put(ctx, "/api/v1/sources/"+name,
		`{"provider":"cryptomerchant","secrets":["`+webhookSecret+`"],"reconcile_every_hours":0,`+api+`}`)
}

func (s *server) count(ctx context.Context, query string, args ...any) (n int, err error) {
	err = s.db.QueryRow(ctx, query, args...).Scan(&n)
	return n, err
}

func (s *server) residentMB(ctx context.Context) (float64, error) { return s.process.ResidentMB(ctx) }

func waitUntil(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testbed.WaitUntil(ctx, 20*time.Millisecond, done)
}
