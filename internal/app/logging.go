package app

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"
)

type requestIDKey struct{}

// logRequests gives each request an id, and logs it without its query, which may hold a one-time token.
func logRequests(logger *slog.Logger, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		started, id := time.Now(), strconv.FormatUint(rand.Uint64(), 16)
		ctx := context.WithValue(r.Context(), requestIDKey{}, id)
		w.Header().Set("X-Request-Id", id)
		reply := &statusRecorder{ResponseWriter: w, status: http.StatusOK}
		next.ServeHTTP(reply, r.WithContext(ctx))
		logger.LogAttrs(ctx, requestLevel(r, reply.status), "request", slog.String("method", r.Method), slog.String("path", r.URL.Path),
			slog.Int("status", reply.status), slog.Duration("took", time.Since(started)), slog.String("client", r.RemoteAddr))
	})
}

// requestLevel keeps reads and webhooks out of the usual log: webhooks have their own, and a flood must not fill a disk.
func requestLevel(r *http.Request, status int) slog.Level {
	switch {
	case strings.HasPrefix(r.URL.Path, "/webhooks/"):
		return slog.LevelDebug
	case status >= http.StatusInternalServerError:
		return slog.LevelWarn
	case r.Method == http.MethodGet || r.Method == http.MethodHead:
		return slog.LevelDebug
	}
	return slog.LevelInfo
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (s *statusRecorder) WriteHeader(status int) {
	s.status = status
	s.ResponseWriter.WriteHeader(status)
}

func (s *statusRecorder) Unwrap() http.ResponseWriter { return s.ResponseWriter }

// requestIDHandler adds the request's id to whatever is logged with its context.
type requestIDHandler struct {
	slog.Handler
}

func (h requestIDHandler) Handle(ctx context.Context, record slog.Record) error {
	if id, ok := ctx.Value(requestIDKey{}).(string); ok {
		record.AddAttrs(slog.String("request_id", id))
	}
	return h.Handler.Handle(ctx, record)
}

// warningsOnly hushes a library's progress reports.
type warningsOnly struct {
	slog.Handler
}

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}
