package chaos

import (
	"crypto/sha256"
	"net/http"
	"sync"
	"time"
)

// body names the bytes that a source was sent.
type body struct {
	source string
	sum    [sha256.Size]byte
}

// notice is a payment.credited notification, as the shop read it.
type notice struct {
	id, amount, currency string
	// accepted is false if the shop has only ever failed it.
	accepted bool
}

// view is what a notification says of a payment's refunds and disputes.
type view struct {
	Version  int
	Credited bool
	Dispute  string
	Refunded string `json:"refunded_amount"`
	Disputed string `json:"disputed_amount"`
	Reversed string `json:"reversed_amount"`
}

// news is what the shop was told of one payment, in notifications of any type.
type news struct {
	// types holds each type that was sent, and whether the shop ever accepted it.
	types map[string]bool
	// latest is the highest version that it accepted.
	latest view
}

// observed is what the harness saw from outside the product.
type observed struct {
	// acknowledged counts the answers of 200.
	acknowledged map[body]int
	// notices holds each payment's, one for every id.
	notices       map[key][]notice
	news          map[key]news
	badSignatures int
	// codes counts the answers to webhooks; zero is no answer.
	codes map[int]int
	// slowest is the longest that a webhook waited, whatever came of it.
	slowest, slowest503 time.Duration
	// late counts the webhooks that waited longer than answerWithin.
	late int
	// slowestHealth is the slowest /healthz, which needs no database and so shows the machine's own delay.
	slowestHealth time.Duration
	// slowestRecovery is the longest from the end of a database fault to a server's next 200.
	slowestRecovery time.Duration
	peakMB          float64
	// breakdowns are the times that the product did not come back by itself.
	breakdowns []string
	// tally counts what happened, for the report.
	tally map[string]int
}

// record collects observations from every goroutine.
type record struct {
	mu sync.Mutex
	observed
}

func newRecord() *record {
	return &record{observed: observed{
		acknowledged: map[body]int{}, notices: map[key][]notice{}, news: map[key]news{},
		codes: map[int]int{}, tally: map[string]int{},
	}}
}

func (r *record) with(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *record) count(what string) { r.with(func() { r.tally[what]++ }) }

func (r *record) sampled(residentMB float64) { r.with(func() { r.peakMB = max(r.peakMB, residentMB) }) }

func (r *record) healthy(took time.Duration) {
	r.with(func() { r.slowestHealth = max(r.slowestHealth, took) })
}

func (r *record) brokeDown(how string) { r.with(func() { r.breakdowns = append(r.breakdowns, how) }) }

func (r *record) recovered(after time.Duration) {
	r.with(func() { r.slowestRecovery = max(r.slowestRecovery, after) })
}

func (r *record) answered(source string, sent []byte, code int, took time.Duration) {
	sum := sha256.Sum256(sent)
	r.with(func() {
		r.codes[code]++
		if r.slowest = max(r.slowest, took); took > answerWithin {
			r.late++
		}
		switch code {
		case http.StatusOK:
			r.acknowledged[body{source, sum}]++
		case http.StatusServiceUnavailable:
			r.slowest503 = max(r.slowest503, took)
		}
	})
}

func (r *record) updated(payment key, messageType string, said view, accepted bool) {
	r.with(func() {
		heard := r.news[payment]
		if heard.types == nil {
			heard.types = map[string]bool{}
		}
		if heard.types[messageType] = heard.types[messageType] || accepted; accepted && said.Version > heard.latest.Version {
			heard.latest = said
		}
		r.news[payment] = heard
	})
}

func (r *record) told(payment key, heard notice) {
	r.with(func() {
		for i, earlier := range r.notices[payment] {
			if earlier.id == heard.id && earlier.amount == heard.amount && earlier.currency == heard.currency {
				r.notices[payment][i].accepted = earlier.accepted || heard.accepted
				return
			}
		}
		r.notices[payment] = append(r.notices[payment], heard)
	})
}
