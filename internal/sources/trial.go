package sources

import (
	"errors"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/signature"
)

var requestLine = regexp.MustCompile(`^POST \S+( HTTP/[\d.]+)?$`)

// Paste is a request as someone copied it into a form.
type Paste struct {
	// Headers are one a line, as Name: value.
	Headers, Body string
}

// Trial is what a source makes of a Paste.
type Trial struct {
	// Rejection is nil if the signature passed.
	Rejection *provider.SignatureError
	// Events has one, or the first MaxTriedEvents of a batch of BatchSize.
	Events    []TriedEvent
	BatchSize int
}

// MaxTriedEvents is how many events of a batch a Trial reads.
const MaxTriedEvents = 10

// TriedEvent is what a source makes of one event.
type TriedEvent struct {
	Event provider.Event
	// Unreadable says why the body would be malformed; Event then holds what could be read.
	Unreadable string
}

// NeedsTrial reports whether the admin describes a provider's signature, and so may well get it wrong.
func NeedsTrial(definition provider.Definition) bool {
	described := signature.Settings()[0].Name
	return slices.ContainsFunc(definition.Settings, func(setting provider.Setting) bool { return setting.Name == described })
}

// Try verifies and reads a pasted request. It stores nothing.
func (s *Source) Try(paste Paste, now time.Time) (Trial, error) {
	header, err := paste.header()
	if err != nil {
		return Trial{}, err
	}
	if strings.TrimSpace(paste.Body) == "" {
		return Trial{}, fault.At("sample_body", fault.New(fault.Invalid, "Paste the body of a sample request first."))
	}
	var trial Trial
	var request provider.Request
	for _, body := range paste.possibleBodies() {
		request = provider.Request{Header: header, Body: []byte(body)}
		_, err := s.Verify(request, now)
		trial.Rejection, _ = errors.AsType[*provider.SignatureError](err)
		if err != nil && trial.Rejection == nil {
			return Trial{}, err
		}
		if err == nil || trial.Rejection.Expired {
			break
		}
	}
	if trial.Rejection != nil && !trial.Rejection.Expired && header.Get("Content-Encoding") != "" {
		trial.Rejection.Reason += " If the provider signs the zipped bytes, pasted text cannot pass: save the settings, and re-check the delivery."
	}
	var batch *provider.Batch
	if batcher, can := s.Adapter.(provider.Batcher); can {
		batch = batcher.Split(request, MaxTriedEvents)
	}
	if batch == nil {
		trial.Events = []TriedEvent{s.tryEvent(request)}
		return trial, nil
	}
	trial.BatchSize = batch.Size
	for _, event := range batch.Events {
		trial.Events = append(trial.Events, s.tryEvent(batch.RequestOf(event, header)))
	}
	return trial, nil
}

func (s *Source) tryEvent(request provider.Request) TriedEvent {
	event, err := s.Parse(request)
	if err != nil {
		return TriedEvent{Event: event, Unreadable: err.Error()}
	}
	return TriedEvent{Event: event}
}

func (p Paste) header() (http.Header, error) {
	header := http.Header{}
	for i, line := range strings.Split(p.Headers, "\n") {
		if line = strings.TrimSpace(line); line == "" || requestLine.MatchString(line) {
			continue
		}
		name, value, found := strings.Cut(line, ":")
		if name = strings.TrimSpace(name); !found || !httpguts.ValidHeaderFieldName(name) {
			return nil, fault.At("sample_headers", fault.New(fault.Invalid, "Line %d of the sample's headers is not of the form Name: value.", i+1))
		}
		header.Add(name, strings.TrimSpace(value))
	}
	return header, nil
}

// possibleBodies are the bytes that may have been signed: a browser sends every
// line break as CR LF, and copying gains or loses the last one.
func (p Paste) possibleBodies() []string {
	unix := strings.ReplaceAll(p.Body, "\r\n", "\n")
	bare, bareWindows := strings.TrimSpace(unix), strings.TrimSpace(p.Body)
	return []string{p.Body, unix, bareWindows + "\r\n", bareWindows, bare + "\n", bare}
}
