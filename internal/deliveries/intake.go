package deliveries

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

const (
	// storeTimeout keeps a 503 inside the three seconds that the least patient provider waits.
	storeTimeout = 2500 * time.Millisecond
	// oversizeSample is how much of a body that is too large is kept, to show what it was.
	oversizeSample = 4096
	// bodyAllowance is the most memory that a Content-Length reserves before its bytes arrive.
	bodyAllowance = 64 << 10
)

// Pattern is the route that ServeHTTP expects. It takes the rest of the path, so
// that a trailing slash gets neither a redirect nor an unrecorded 404.
const Pattern = "POST /webhooks/{source...}"

// incoming is a webhook that has been read and not yet judged.
type incoming struct {
	provider.Request
	source, remoteAddr string
	receivedAt         time.Time
	started            time.Time
}

// ServeHTTP verifies a webhook, commits it, and only then answers.
func (s *Service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	in := incoming{
		source: strings.TrimSuffix(r.PathValue("source"), "/"), remoteAddr: r.RemoteAddr,
		receivedAt: s.options.Now(), started: time.Now(),
	}
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), bodyAllowance)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(r.Body, s.options.MaxBody+1)); err != nil {
		http.Error(w, "The request's body did not arrive whole.", http.StatusBadRequest)
		return
	}
	in.Request = provider.Request{Header: r.Header, Body: body.Bytes()}

	code, answer := http.StatusServiceUnavailable, "The delivery could not be stored. Send it again.\n"
	if stored, err := s.receive(r.Context(), in); err != nil {
		w.Header().Set("Retry-After", "5")
	} else if code, answer = stored.code, "ok\n"; code != http.StatusOK {
		answer = string(stored.decision) + "\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.WriteHeader(code)
	_, _ = io.WriteString(w, answer)
	if s.options.OnAnswer != nil {
		if s.deps.Sources.Cached().Find(in.source) == nil {
			in.source = ""
		}
		s.options.OnAnswer(in.source, code, time.Since(in.started))
	}
}

// receive judges a webhook by the cached sources and stores it. If the sources
// turn out to have changed, nothing is stored and it is judged again.
func (s *Service) receive(ctx context.Context, in incoming) (*arrival, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	set := s.deps.Sources.Cached()
	for {
		judged, lane := s.judge(set, in), s.verified
		if judged.decision.Status() == Rejected {
			if lane = s.rejected; !s.flood.admit(judged) {
				return judged, nil
			}
		}
		err := judged.store(ctx, lane)
		if !errors.Is(err, errSourcesChanged) {
			return judged, err
		}
		if set, err = s.deps.Sources.CurrentIn(ctx, s.deps.IntakePool); err != nil {
			return nil, err
		}
	}
}

func (s *Service) judge(set *sources.Set, in incoming) *arrival {
	a := &arrival{incoming: in, sourcesVersion: set.Version}
	source := set.Find(in.source)
	if source == nil {
		a.source, a.unknownSource = storable(in.source, sources.MaxNameLength), true
		a.headers = encodeHeaders(in.Header, nil)
		a.reject(http.StatusNotFound, UnknownSource, fmt.Sprintf("There is no source named %q.", a.source))
	} else {
		a.headers = encodeHeaders(in.Header, source.Adapter.SignatureHeaders())
	}
	switch {
	case int64(len(in.Body)) > s.options.MaxBody:
		a.Body = bytes.Clone(in.Body[:min(oversizeSample, len(in.Body))])
		a.reject(http.StatusRequestEntityTooLarge, TooLarge, fmt.Sprintf("The body is over the limit of %d bytes; only its start was kept.", s.options.MaxBody))
	case source != nil:
		a.verdict = verify(source, in.Request, in.receivedAt)
	}
	return a
}

// verdict is what can be said of a webhook before the database is asked.
type verdict struct {
	Labels
	terms []int64
	code  int
	// decision is empty when the event is to be processed, unless it proves a repeat.
	decision Decision
	reason   string
	secret   int
	lane     string
}

func (v *verdict) reject(code int, decision Decision, reason string) {
	v.code, v.decision, v.reason = code, decision, reason
}

func verify(source *sources.Source, request provider.Request, receivedAt time.Time) verdict {
	// Even a forgery is parsed, so that support can find it by the ids that it claims.
	v := read(source, request)
	secret, err := source.Verify(request, receivedAt)
	if err == nil {
		v.secret = secret
	} else if signature, ok := errors.AsType[*provider.SignatureError](err); ok && signature.Expired {
		v.reject(http.StatusBadRequest, ExpiredSignature, sentence(err))
	} else {
		v.reject(http.StatusBadRequest, BadSignature, sentence(err))
	}
	return v
}

// read is the verdict on a body whose signature is not in question.
func read(source *sources.Source, request provider.Request) verdict {
	event, err := source.Adapter.Parse(request)
	v := verdict{code: http.StatusOK}
	v.Labels, v.terms = label(event)
	if err != nil {
		v.decision, v.reason = Malformed, sentence(err)
	} else if needsLookup(source, event) {
		v.lane = source.Name
	}
	return v
}

// needsLookup reports whether the provider's API must be asked before the event is applied.
func needsLookup(source *sources.Source, event provider.Event) bool {
	return event.Ignored == "" && (event.Report.State == payment.Paid || event.Incomplete) && source.Fetcher() != nil
}

// storable cuts text to a length and replaces what PostgreSQL would refuse.
func storable(text string, maxBytes int) string {
	return postgres.Storable(text[:min(len(text), maxBytes)])
}

// sentence turns an error into a reason.
func sentence(err error) string {
	text := strings.TrimSuffix(storable(err.Error(), 1000), ".") + "."
	if text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
