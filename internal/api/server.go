// Package api serves the JSON routes under /api/v1. Each feature is a struct
// with a Routes method; its handlers parse, call and render, and hold no rules.
// The OpenAPI document is generated from the routes and their handlers' types.
package api

import (
	"cmp"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
)

// Prefix is where the API is served.
const Prefix = "/api/v1"

// Route is one operation of the API.
type Route struct {
	// Pattern is a method and a path below Prefix, such as "GET /deliveries/{id}".
	Pattern    string
	Permission auth.Permission
	// ID is the operationId, after which generated clients name their methods. Never change one.
	ID                   string
	Summary, Description string
	// Params describe path and query parameters. They add to what the pattern and a list's filter already say.
	Params []Param
	// Required names the fields that a JSON body must have.
	Required []string
	// Upload describes the file that a route takes as its body. MaxBody is then its limit; other bodies may have 1 MiB.
	Upload  string
	MaxBody int64
	Handler Handler
}

// Feature is a group of routes.
type Feature interface {
	Routes() []Route
}

// Config is what a Server needs.
type Config struct {
	Accounts *auth.Accounts
	Log      *slog.Logger
	// Zone is the business time zone; UTC if nil.
	Zone *time.Location
	// PublicURL is where people reach this server. If empty, each request's own address is used.
	PublicURL string
}

// Server authorises and dispatches API requests. Serve it at Prefix + "/", without stripping the prefix.
type Server struct {
	config Config
	mux    *http.ServeMux
	routes []Route
}

// NewServer returns a Server with no routes.
func NewServer(config Config) *Server {
	config.Zone = cmp.Or(config.Zone, time.UTC)
	server := &Server{config: config, mux: http.NewServeMux()}
	server.mux.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) {
		status, message := route.Unmatched(w, r, server.mux)
		writeProblem(w, status, message)
	})
	return server
}

// Mount adds the routes of features. It panics on a route without a method or a permission.
func (s *Server) Mount(features ...Feature) {
	for _, feature := range features {
		for _, target := range feature.Routes() {
			method, path, found := strings.Cut(target.Pattern, " ")
			if !found || target.Permission == "" {
				panic("api: route " + target.Pattern + " needs a method and a permission")
			}
			s.routes = append(s.routes, target)
			s.mux.HandleFunc(method+" "+Prefix+path, func(w http.ResponseWriter, r *http.Request) {
				route.Serve(w, r, s.config.Log,
					func(w http.ResponseWriter) error { return s.handle(w, r, target) },
					func(status int, message string) { writeProblem(w, status, message) })
			})
		}
	}
}

// Routes lists what is mounted.
func (s *Server) Routes() []Route { return slices.Clone(s.routes) }

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	s.mux.ServeHTTP(w, r)
}

func (s *Server) handle(w http.ResponseWriter, r *http.Request, target Route) (err error) {
	request := &Request{Request: r, Writer: w, Zone: s.config.Zone, PublicURL: route.PublicURL(r, s.config.PublicURL)}
	if target.Permission != auth.Anyone {
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			writeProblem(w, http.StatusUnauthorized, "Send an API token in the header Authorization: Bearer TOKEN.")
			return nil
		}
		request.Principal, err = s.config.Accounts.Bearer(r.Context(), strings.TrimSpace(secret))
		if errors.Is(err, auth.ErrTokenExpired) {
			writeProblem(w, http.StatusUnauthorized, fault.Message(err))
			return nil
		} else if err != nil {
			return err
		}
		if request.Principal.IsZero() {
			writeProblem(w, http.StatusUnauthorized, "This API token is unknown or has been revoked.")
			return nil
		}
	}
	if err := request.Principal.Require(target.Permission); err != nil {
		return err
	}
	if err := route.Admit(w, r, target.MaxBody); err != nil {
		return err
	}
	return target.Handler.serve(request)
}
