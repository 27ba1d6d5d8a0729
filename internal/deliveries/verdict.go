package deliveries

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"tallyhook/internal/payment"
	"tallyhook/internal/postgres"
	"tallyhook/internal/provider"
	"tallyhook/internal/sources"
)

// Verdict is what can be said of a webhook before the database is asked.
type Verdict struct {
	Labels
	// Terms are what search finds the delivery by.
	Terms []int64
	// Keys is how many of the first Terms go in delivery_keys, if the event is queued as it arrives.
	Keys int
	// Event is set for a single event that is to be processed.
	Event *provider.Event
	Code  int
	// Decision is empty when the event is to be processed, unless it proves to be a repeat.
	Decision Decision
	Reason   string
	// Secret is the number of the secret that passed.
	Secret int
	// Lane is the part of the event queue that takes the event. It is the source's name
	// when that source's API must be asked first, and empty otherwise.
	Lane string
	// ExtraBytes is what the delivery weighs beyond its own bytes: in memory once it is unzipped, or on disk if it is a rejected batch.
	ExtraBytes int
	// Batch is set for a verified request with several events, each of which has a verdict of its own.
	Batch *Batch
}

// TermList writes Terms as an array literal, since PostgreSQL has no arrays of arrays of different lengths.
func (v *Verdict) TermList() string {
	literal := append(make([]byte, 0, 2+20*len(v.Terms)), '{')
	for i, term := range v.Terms {
		if i > 0 {
			literal = append(literal, ',')
		}
		literal = strconv.AppendInt(literal, term, 10)
	}
	return string(append(literal, '}'))
}

// Reject refuses the webhook with an HTTP status code.
func (v *Verdict) Reject(code int, decision Decision, reason string) {
	v.Code, v.Decision, v.Reason = code, decision, reason
}

// Verify reads a webhook and checks its signature. A zipped body may have up to maxBody bytes once it is unzipped.
func Verify(source *sources.Source, request provider.Request, receivedAt time.Time, maxBody int64) (v Verdict) {
	plain, unzipErr := request.Unzipped(maxBody)
	if errors.Is(unzipErr, provider.ErrTooLarge) {
		v.Reject(http.StatusRequestEntityTooLarge, TooLarge, fmt.Sprintf("Unzipped, the body is over the limit of %d bytes; only its start was kept.", maxBody))
		return v
	}
	secret, err := source.Verify(request, receivedAt)
	// Some providers sign what they send, and others what they then zip.
	if err != nil && !isExpired(err) && unzipErr == nil && request.IsZipped() {
		secret, err = source.Verify(plain, receivedAt)
	}
	if err == nil {
		v = readUnzipped(source, plain, unzipErr)
		v.Secret, v.ExtraBytes = secret, max(0, len(plain.Body)-len(request.Body))
		return v
	}
	// Even a forgery is parsed, so that support can find it by the ids that it claims.
	if v = read(source, plain, maxClaimedEvents); v.Batch != nil {
		v = claimsOf(v.Batch)
	}
	if isExpired(err) {
		v.Reject(http.StatusBadRequest, ExpiredSignature, Sentence(err))
	} else if signature, ok := errors.AsType[*provider.SignatureError](err); ok && signature.Unavailable {
		v.Reject(http.StatusServiceUnavailable, BadSignature, Sentence(err))
	} else {
		v.Reject(http.StatusBadRequest, BadSignature, Sentence(err))
	}
	return v
}

func isExpired(err error) bool {
	signature, ok := errors.AsType[*provider.SignatureError](err)
	return ok && signature.Expired
}

// Recovered is the verdict on an event that was read from the provider's API, where it has no signature and needs none.
func Recovered(source *sources.Source, request provider.Request) Verdict {
	v := readOne(source, request)
	v.Code = 0
	return v
}

// reread is the verdict on a stored delivery that was verified.
func reread(source *sources.Source, stored StoredRequest) Verdict {
	plain, err := stored.received().Unzipped(LargestBody)
	return readUnzipped(source, plain, err)
}

func readUnzipped(source *sources.Source, plain provider.Request, unzipErr error) Verdict {
	if unzipErr != nil {
		return Verdict{Code: http.StatusOK, Decision: Malformed, Reason: Sentence(unzipErr)}
	}
	v := read(source, plain, MaxBatchEvents)
	if encoding := plain.Header["Content-Encoding"]; v.Decision == Malformed && len(encoding) > 0 && encoding[0] != "identity" {
		v.Reason += fmt.Sprintf(" Its Content-Encoding is %.40q, and only gzip is read.", strings.Join(encoding, ", "))
	} else if v.Decision == Malformed && plain.StartsAsGzip() {
		v.Reason = "The body is gzip, but the request has no header Content-Encoding: gzip."
	}
	return v
}

// read is the verdict on a body whose signature is not in question. Of a batch, it reads up to limit events.
func read(source *sources.Source, request provider.Request, limit int) Verdict {
	if split := splitBatch(source, request, limit); split != nil {
		return Verdict{Code: http.StatusOK, Batch: readBatch(source, request.Header, split)}
	}
	return readOne(source, request)
}

func readOne(source *sources.Source, request provider.Request) Verdict {
	event, err := source.Parse(request)
	v := Verdict{Code: http.StatusOK, Labels: labelsOf(event)}
	v.Terms, v.Keys = searchTerms(event)
	if err != nil {
		v.Decision, v.Reason = Malformed, Sentence(err)
	} else if v.Event = &event; NeedsLookup(source, event) {
		v.Lane = source.Name
	}
	return v
}

// NeedsLookup reports whether the provider's API must be asked before the event is applied.
func NeedsLookup(source *sources.Source, event provider.Event) bool {
	// A refund or a dispute may be the first that is heard of a payment from history.
	mayBeHistory := source.LiveFrom != nil && event.Report.IsAfterSale()
	// A refund that fails may make a charged-back payment count again.
	mayReinstate := event.Report.Refunds.Count(payment.RefundFailed) > 0
	return event.Ignored == "" && (event.Report.State == payment.Paid || event.Incomplete || event.Thin || mayBeHistory || mayReinstate) && source.Fetcher() != nil
}

// Sentence turns an error into a delivery's reason.
func Sentence(err error) string {
	text := strings.TrimSuffix(postgres.StorablePrefix(err.Error(), 1000), ".") + "."
	if text[0] >= 'a' && text[0] <= 'z' {
		return strings.ToUpper(text[:1]) + text[1:]
	}
	return text
}
