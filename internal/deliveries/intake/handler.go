package intake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"

	"tallyhook/internal/deliveries"
	"tallyhook/internal/platform/admission"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

const (
	// storeTimeout keeps a 503 inside the three seconds that the least patient provider waits.
	storeTimeout = 2500 * time.Millisecond
	// oversizeSample is how much of a body that is too large is kept, to show what it was.
	oversizeSample = 4096
)

// Pattern is the route that ServeHTTP expects. It takes the rest of the path, so
// that a trailing slash gets neither a redirect nor an unrecorded 404.
const Pattern = "POST /webhooks/{source...}"

// incoming is a webhook that has been read and not yet verified.
type incoming struct {
	provider.Request
	source, remoteAddr string
	receivedAt         time.Time
	started            time.Time
	// recoveredBy is the run that read it from the provider's API, or 0.
	recoveredBy int64
}

// ServeHTTP verifies a webhook, commits it, and only then answers.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in := incoming{
		source: sourceName(r), remoteAddr: r.RemoteAddr,
		receivedAt: s.options.Now(), started: time.Now(),
	}
	body, err := admission.ReadBody(w, r, s.options.MaxBody+1)
	if errors.Is(err, admission.ErrNoRoom) {
		s.CountRefusal(r.URL.Path, admission.NoRoom)
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	} else if err != nil {
		s.CountRefusal(r.URL.Path, admission.Incomplete)
		http.Error(w, "The request's body did not arrive whole.", http.StatusBadRequest)
		return
	}
	in.Request = provider.Request{Header: r.Header, Body: body}

	code, answer := http.StatusServiceUnavailable, "The delivery could not be stored. Send it again.\n"
	stored, err := s.receive(r.Context(), in)
	if err != nil {
		reason := deliveries.NotConfirmed
		if errors.Is(err, admission.ErrNoRoom) {
			reason = admission.NoRoom
		}
		s.CountRefusal(r.URL.Path, reason)
		w.Header().Set("Retry-After", "5")
	} else if code, answer = stored.Code, "ok\n"; code != http.StatusOK {
		answer = string(stored.Decision) + "\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, answer)
	if stored != nil {
		s.answered(stored, code)
	}
	if s.options.OnAnswer != nil {
		if s.deps.Sources.Cached().Find(in.source) == nil {
			in.source = ""
		}
		s.options.OnAnswer(in.source, code, time.Since(in.started))
	}
}

// receive verifies a webhook against the cached sources and stores it. If the sources
// turn out to have changed, nothing is stored and it is verified again.
func (s *Service) receive(ctx context.Context, in incoming) (*arrival, error) {
	request := ctx
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	set := s.deps.Sources.Cached()
	for {
		if source := set.Find(in.source); source != nil && in.recoveredBy == 0 {
			provider.PrepareToVerify(ctx, source.Adapter, in.Header)
		}
		classified, err := s.classifyInTurn(ctx, set, in)
		if err != nil {
			return nil, err
		}
		writer := s.verified
		if classified.Decision.Status() == deliveries.Rejected {
			if writer = s.rejected; !s.flood.admit(classified) {
				return classified, nil
			}
		}
		if classified.Batch != nil {
			err = s.storeBatch(request, classified)
		} else {
			err = classified.store(ctx, writer)
		}
		if !errors.Is(err, errSourcesChanged) {
			return classified, err
		}
		if set, err = s.deps.Sources.CurrentIn(ctx, s.deps.IntakePool); err != nil {
			return nil, err
		}
	}
}

func (s *Service) classify(set *sources.Set, in incoming) *arrival {
	a := &arrival{incoming: in, sourcesVersion: set.Version}
	source := set.Find(in.source)
	if source == nil {
		a.source, a.unknownSource = postgres.StorablePrefix(in.source, sources.MaxNameLength), true
		a.headers = deliveries.EncodeHeaders(in.Header, nil)
		a.Reject(http.StatusNotFound, deliveries.UnknownSource, fmt.Sprintf("There is no source named %q.", a.source))
	} else {
		a.headers = deliveries.EncodeHeaders(in.Header, source.Adapter.SignatureHeaders())
	}
	switch {
	case int64(len(in.Body)) > s.options.MaxBody:
		a.Reject(http.StatusRequestEntityTooLarge, deliveries.TooLarge, fmt.Sprintf("The body is over the limit of %d bytes; only its start was kept.", s.options.MaxBody))
	case source != nil && in.recoveredBy != 0:
		a.Verdict = deliveries.Recovered(source, in.Request)
	case source != nil:
		a.Verdict = deliveries.Verify(source, in.Request, in.receivedAt, s.options.MaxBody)
	}
	if a.Decision == deliveries.TooLarge {
		a.Body = bytes.Clone(in.Body[:min(oversizeSample, len(in.Body))])
	}
	return a
}
