package app

import (
	"io"
	"net/http"
	"strings"

	"tallyhook/internal/api"
	"tallyhook/internal/deliveries"
	"tallyhook/internal/deliveries/intake"
	"tallyhook/internal/platform/admission"
)

// handler serves the site, the webhook endpoint or both, and always the health checks.
func (a *App) handler(site, webhooks bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", a.ready)
	if site {
		mux.Handle("/", a.site)
	}
	if webhooks {
		mux.Handle(intake.Pattern, a.Intake)
		mux.HandleFunc(intake.CheckPattern, a.Intake.ServeCheck)
		mux.HandleFunc(intake.PathPrefix, func(w http.ResponseWriter, r *http.Request) {
			a.Intake.CountRefusal(r.URL.Path, deliveries.WrongMethod)
			w.Header().Set("Allow", "GET, HEAD, POST")
			http.Error(w, "This address takes webhooks by POST.", http.StatusMethodNotAllowed)
		})
	} else {
		mux.HandleFunc(intake.PathPrefix, func(w http.ResponseWriter, r *http.Request) {
			a.Intake.CountRefusal(r.URL.Path, deliveries.WrongAddress)
			http.Error(w, "Webhooks are served on another address.", http.StatusNotFound)
		})
	}
	proxies, _ := a.Config.proxies() // New has checked them.
	return behindProxies(proxies, logRequests(a.Logger, mux))
}

// newGuard keeps room for webhooks, and for the health checks, whose failure would have a busy server restarted.
func (a *App) newGuard() *admission.Guard {
	return admission.New(admission.Options{
		MaxBody: a.Config.MaxBodyBytes, OnRefusal: a.Intake.CountRefusal, OnFull: a.OnOverload,
		HasPriority: func(path string) bool {
			return strings.HasPrefix(path, intake.PathPrefix) || path == "/healthz" || path == "/readyz"
		},
		Refuse: func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, api.Prefix+"/") {
				api.Refuse(w, admission.ErrNoRoom)
			} else {
				http.Error(w, admission.ErrNoRoom.Error(), http.StatusServiceUnavailable)
			}
		},
	})
}

func (a *App) ready(w http.ResponseWriter, r *http.Request) {
	if problem := a.health.Check(r.Context()); problem != "" {
		http.Error(w, "The database cannot be written to. "+problem.Sentence(), http.StatusServiceUnavailable)
		return
	}
	_, _ = io.WriteString(w, "ok\n")
}
