// Package dashboard serves the pages. Each feature is a struct with a Routes
// method; its handlers parse, call and render, and hold no rules.
package dashboard

import (
	"cmp"
	"context"
	"log/slog"
	"mime"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"tallyhook/internal/auth"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/sources"
	"tallyhook/web/static"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

const contentSecurityPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; " +
	"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Route is one page or action.
type Route struct {
	// Pattern is a method and a path, such as "GET /deliveries/{id}". The overview is "GET /{$}".
	Pattern    string
	Permission auth.Permission
	// Handler's error becomes an error page, through route.Explain.
	Handler func(*Request) error
	// MaxBody is set by a route that takes a file. Zero means 1 MiB, or 32 KiB on a route that is open to anyone.
	MaxBody int64
}

func (target Route) maxBodyOf(r *http.Request) int64 {
	if target.Permission == auth.Anyone {
		return route.MaxPublicForm
	}
	// Only a multipart form is streamed. Any other would be held whole.
	if mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); mediaType != "multipart/form-data" {
		return min(target.MaxBody, route.DefaultMaxBody)
	}
	return target.MaxBody
}

// Feature is a group of routes.
type Feature interface {
	Routes() []Route
}

// Config is what a Shell needs.
type Config struct {
	Accounts *auth.Accounts
	Log      *slog.Logger
	// Zone is the business time zone; UTC if nil.
	Zone *time.Location
	// Now is the server's clock; time.Now if nil.
	Now func() time.Time
	// PublicURL is where people reach the dashboard. If empty, each request's own address is used.
	PublicURL string
	// OpenMismatches, if set, gives the count in the side bar. It runs for every
	// page and may stop counting at 1,000.
	OpenMismatches func(context.Context) (int, error)
	// Sources, if set, fills the menus that filter by source.
	Sources *sources.Store
	// DemoSignIns are offered on the sign-in page.
	DemoSignIns []templates.DemoSignIn
}

// Shell is what all pages share: sign-in, authorisation, protection from other
// sites, static files and error pages. Serve it at "/".
type Shell struct {
	config  Config
	mux     *http.ServeMux
	origins *http.CrossOriginProtection
	routes  []Route
}

// NewShell returns a Shell with the pages for signing in, the account, users and tokens.
func NewShell(config Config) *Shell {
	config.Zone = cmp.Or(config.Zone, time.UTC)
	if config.Now == nil {
		config.Now = time.Now
	}
	shell := &Shell{config: config, mux: http.NewServeMux(), origins: http.NewCrossOriginProtection()}
	if public, err := url.Parse(config.PublicURL); err == nil && public.Host != "" {
		// For proxies that rewrite Host. It fails only without a scheme, and then nothing is trusted.
		_ = shell.origins.AddTrustedOrigin(public.Scheme + "://" + public.Host)
	}
	shell.mux.Handle("GET "+static.Prefix, static.Handler())
	shell.mux.HandleFunc("/", shell.serveUnmatched)
	shell.Mount(signInPages{config.Accounts, config.DemoSignIns}, invitationPages{config.Accounts},
		accountPages{config.Accounts}, userPages{config.Accounts}, tokenPages{config.Accounts})
	return shell
}

// Mount adds the routes of features. It panics on a route without a method or a permission.
func (s *Shell) Mount(features ...Feature) {
	for _, feature := range features {
		for _, target := range feature.Routes() {
			if !strings.Contains(target.Pattern, " ") || target.Permission == "" {
				panic("dashboard: route " + target.Pattern + " needs a method and a permission")
			}
			s.routes = append(s.routes, target)
			s.mux.HandleFunc(target.Pattern, func(w http.ResponseWriter, r *http.Request) {
				request := s.newRequest(w, r)
				route.Serve(w, r, s.config.Log, func(w http.ResponseWriter) error {
					request.Writer = w
					return s.handle(request, target)
				}, request.renderError)
			})
		}
	}
}

// Routes lists what is mounted.
func (s *Shell) Routes() []Route { return slices.Clone(s.routes) }

func (s *Shell) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	header := w.Header()
	header.Set("Content-Security-Policy", contentSecurityPolicy)
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Cache-Control", "no-store")
	if auth.OverTLS(r) {
		header.Set("Strict-Transport-Security", "max-age=31536000")
	}
	if r.Method == http.MethodGet && s.isOnlyAction(r.URL) {
		s.newRequest(w, r).seeOther(s.nearestPage(r.URL))
		return
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Shell) newRequest(w http.ResponseWriter, r *http.Request) *Request {
	return &Request{Request: r, Writer: w, Zone: s.config.Zone, Now: s.config.Now, PublicURL: route.PublicURL(r, s.config.PublicURL), shell: s}
}

func (s *Shell) handle(r *Request, target Route) (err error) {
	if s.origins.Check(r.Request) != nil {
		return fault.New(fault.Forbidden, "This form was sent from another site, so nothing was done.")
	}
	if r.Principal, err = s.config.Accounts.Visitor(r.Request); err != nil {
		return err
	}
	if r.Principal.IsZero() && target.Permission != auth.Anyone {
		return r.askToSignIn()
	}
	if err := r.Principal.Require(target.Permission); err != nil {
		return err
	}
	if err := route.Admit(r.Writer, r.Request, target.maxBodyOf(r.Request)); err != nil {
		return err
	}
	if err := r.openKept(); err != nil {
		return err
	}
	if r.kept.Page != "" {
		r.send(r.kept.Status, []byte(r.kept.Page))
		return nil
	}
	defer r.removeUploads()
	if err := r.readForm(); err != nil {
		return err
	}
	if target.Permission != auth.Anyone && r.PostForm.Has(kit.OnceField) {
		return r.handleOnce(target.Handler)
	}
	return target.Handler(r)
}

func (s *Shell) serveUnmatched(w http.ResponseWriter, r *http.Request) {
	request := s.newRequest(w, r)
	// If the visitor cannot be told, the page merely lacks its side bar.
	request.Principal, _ = s.config.Accounts.Visitor(r)
	request.renderError(route.Unmatched(w, r, s.mux))
}
