// Package route holds the handling of a request that pages and the API share.
package route

import (
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"tallyhook/internal/platform/fault"
)

// Serve runs handle and passes its error to explain. If the reply has begun, it
// breaks the connection instead, so that a cut download never looks whole.
func Serve(w http.ResponseWriter, r *http.Request, log *slog.Logger,
	handle func(http.ResponseWriter) error, explain func(status int, message string),
) {
	watched := &watchedWriter{ResponseWriter: w}
	err := handle(watched)
	if err == nil {
		return
	}
	if tooLarge, ok := errors.AsType[*http.MaxBytesError](err); ok {
		err = bodyTooLarge(tooLarge.Limit)
	}
	if fault.KindOf(err) == fault.Internal && r.Context().Err() == nil {
		// The pattern, because a path can hold an invitation's secret.
		log.ErrorContext(r.Context(), "request failed", "route", r.Pattern, "error", err)
	}
	if watched.begun {
		panic(http.ErrAbortHandler)
	}
	w.Header().Del("Content-Disposition")
	w.Header().Del("Content-Length")
	explain(Explain(err))
}

type watchedWriter struct {
	http.ResponseWriter
	begun bool
}

func (w *watchedWriter) WriteHeader(status int) {
	w.begun = true
	w.ResponseWriter.WriteHeader(status)
}

func (w *watchedWriter) Write(data []byte) (int, error) {
	w.begun = true
	return w.ResponseWriter.Write(data)
}

func (w *watchedWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// IsText reports whether PostgreSQL can store text.
func IsText(text string) bool { return utf8.ValidString(text) && !strings.ContainsRune(text, 0) }

// RequireText refuses values that hold NUL or are not UTF-8.
func RequireText(values url.Values) error {
	for name, texts := range values {
		if !IsText(name) || !IsText(strings.Join(texts, " ")) {
			return fault.New(fault.Invalid, "%.50q holds bytes that are not text: NUL, or something other than UTF-8.", name)
		}
	}
	return nil
}

// ID reads a path wildcard that holds a row's id.
func ID(r *http.Request, name string) (int64, error) {
	id, err := strconv.ParseInt(r.PathValue(name), 10, 64)
	if err != nil || id < 1 {
		return 0, fault.New(fault.NotFound, "There is nothing with the id %.50q.", r.PathValue(name))
	}
	return id, nil
}

// Unmatched explains a request that reached mux's catch-all "/": 405, with the
// Allow header set, if its path takes other methods, and else 404.
func Unmatched(w http.ResponseWriter, r *http.Request, mux *http.ServeMux) (status int, message string) {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if _, pattern := mux.Handler(&http.Request{Method: method, Host: r.Host, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return http.StatusNotFound, "There is nothing at this address."
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return http.StatusMethodNotAllowed, "This address takes only " + strings.Join(allowed, " and ") + " requests."
}

// PublicURL is the configured address of the server, or else the one that r
// was sent to. It has no trailing slash.
func PublicURL(r *http.Request, configured string) string {
	switch {
	case configured != "":
		return strings.TrimRight(configured, "/")
	case r.TLS != nil || r.URL.Scheme == "https":
		return "https://" + r.Host
	}
	return "http://" + r.Host
}
