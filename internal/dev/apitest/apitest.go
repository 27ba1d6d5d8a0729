// Package apitest serves features of the API over real HTTP and calls them with tokens.
package apitest

import (
	"crypto/rand"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"

	"tallyhook/internal/api"
	"tallyhook/internal/audit"
	"tallyhook/internal/auth"
	"tallyhook/internal/dev/authtest"
)

// Site is a running API.
type Site struct {
	URL      string
	Accounts *auth.Accounts
	t        testing.TB
}

// New serves features until the test ends.
func New(t testing.TB, pool *pgxpool.Pool, features ...api.Feature) *Site {
	t.Helper()
	accounts := authtest.New(t, pool, auth.Config{})
	handler := api.NewServer(api.Config{Accounts: accounts, Log: slog.New(slog.NewTextHandler(t.Output(), nil))})
	handler.Mount(features...)
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return &Site{URL: server.URL, Accounts: accounts, t: t}
}

// As returns a client with a new token of the role.
func (s *Site) As(role auth.Role) *Client {
	s.t.Helper()
	token, err := s.Accounts.CreateToken(s.t.Context(), audit.System, string(role)+" "+rand.Text(), role)
	if err != nil {
		s.t.Fatal(err)
	}
	return NewClient(s.t, s.URL, token)
}

// Client calls the API with one token.
type Client struct {
	site, token string
	header      http.Header
	t           testing.TB
}

// NewClient calls the server at siteURL. With an empty token it sends none.
func NewClient(t testing.TB, siteURL, token string) *Client {
	return &Client{site: siteURL, token: token, t: t}
}

// With returns a client that also sends a header.
func (c *Client) With(name, value string) *Client {
	with := *c
	with.header = http.Header{name: {value}}
	return &with
}

// Get reads a path below api.Prefix.
func (c *Client) Get(path string) Reply {
	c.t.Helper()
	return c.Send(http.MethodGet, path, "")
}

// Send makes a request to a path below api.Prefix.
func (c *Client) Send(method, path, body string) Reply {
	c.t.Helper()
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.site+api.Prefix+path, strings.NewReader(body))
	if err != nil {
		c.t.Fatal(err)
	}
	maps.Copy(request.Header, c.header)
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		c.t.Fatal(err)
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		c.t.Fatal(err)
	}
	return Reply{Status: response.StatusCode, Header: response.Header, Body: string(content), request: method + " " + path, t: c.t}
}

// Reply is what the API answered.
type Reply struct {
	Status  int
	Header  http.Header
	Body    string
	request string
	t       testing.TB
}

// Expect fails the test unless the reply has the status and its body holds each text.
func (r Reply) Expect(status int, texts ...string) Reply {
	r.t.Helper()
	if r.Status != status {
		r.t.Fatalf("%s answered %d, want %d: %s", r.request, r.Status, status, r.Body)
	}
	for _, text := range texts {
		if !strings.Contains(r.Body, text) {
			r.t.Fatalf("%s answered without %q: %s", r.request, text, r.Body)
		}
	}
	return r
}

// Decode reads the body as JSON into target.
func (r Reply) Decode(target any) {
	r.t.Helper()
	if err := json.Unmarshal([]byte(r.Body), target); err != nil {
		r.t.Fatalf("%s: %v: %s", r.request, err, r.Body)
	}
}
