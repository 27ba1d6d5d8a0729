package dashboard

import (
	"strings"

	"tallyhook/internal/auth"
	"tallyhook/internal/ledger"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/mismatches"
	"tallyhook/internal/notes"
	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
	"tallyhook/internal/platform/route"
	"tallyhook/internal/postgres"
	"tallyhook/internal/support"
	"tallyhook/web/templates"
)

// PaymentPages find payments, show them and act on them.
type PaymentPages struct {
	DB        postgres.Querier
	Decisions *mismatches.Service
	Notes     *notes.Service
	Support   *support.Service
}

// Routes lists the pages.
func (p PaymentPages) Routes() []Route {
	return []Route{
		{Pattern: "GET /search", Permission: auth.Read, Handler: p.search},
		{Pattern: "GET /payments", Permission: auth.Read, Handler: Filtered(p.list)},
		{Pattern: "GET /payments/{source}/{id}", Permission: auth.Read, Handler: p.show},
		{Pattern: "GET /refunds", Permission: auth.Read, Handler: Filtered(p.refunds)},
		{Pattern: "GET /disputes", Permission: auth.Read, Handler: Filtered(p.disputes)},
		{Pattern: "POST /payments/check", Permission: auth.Replay, Handler: p.check},
		{Pattern: "POST /payments/note", Permission: auth.Annotate, Handler: p.note},
		{Pattern: "POST /payments/flag", Permission: auth.Annotate, Handler: p.flag},
	}
}

// recordID reads the id in a templates.PaymentAddress or OrderAddress.
func recordID(r *Request) string {
	if query := r.URL.Query(); r.PathValue("id") == templates.IDInQuery && query.Has("id") {
		return query.Get("id")
	}
	return r.PathValue("id")
}

// postedPayment takes an id in the address as it is, and trims a typed one.
func postedPayment(r *Request) rules.Key {
	key := rules.Key{Source: r.Form.Get("source"), PaymentID: r.Form.Get("payment_id")}
	if r.PostForm.Has("payment_id") {
		key.PaymentID = strings.TrimSpace(key.PaymentID)
	}
	return key
}

func (p PaymentPages) search(r *Request) error {
	results, err := p.Support.Search(r.Context(), r.URL.Query().Get("q"))
	if err != nil {
		return err
	}
	return r.Render(templates.SearchPage(results))
}

func (p PaymentPages) list(r *Request) error {
	filter, err := listing.Parse(r.URL.Query(), r.Zone, ledger.ReadPaymentFilter)
	if err != nil {
		return err
	}
	request, err := listing.ParseRequest(r.URL.Query())
	if err != nil {
		return err
	}
	list, err := p.Support.Payments(r.Context(), filter, request)
	if err != nil {
		return err
	}
	return r.Render(templates.PaymentsPage(list))
}

func (p PaymentPages) refunds(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, ledger.ReadRefundFilter, ledger.ListRefunds)
	if err != nil {
		return err
	}
	return r.Render(templates.RefundsPage(page))
}

func (p PaymentPages) disputes(r *Request) error {
	page, err := route.List(r.Request, r.Zone, p.DB, ledger.ReadDisputeFilter, ledger.ListDisputes)
	if err != nil {
		return err
	}
	return r.Render(templates.DisputesPage(page))
}

func (p PaymentPages) show(r *Request) error {
	key := rules.Key{Source: r.PathValue("source"), PaymentID: recordID(r)}
	history, err := p.Support.History(r.Context(), key)
	if fault.KindOf(err) == fault.NotFound {
		return paymentOfMovements(r, p.DB, key, err)
	} else if err != nil {
		return err
	}
	return r.Render(templates.PaymentPage(history))
}

func (p PaymentPages) check(r *Request) error {
	checked, err := p.Support.Check(r.Context(), r.Actor(), postedPayment(r))
	if err != nil {
		return r.Refuse(r.Back("/search"), err)
	}
	address := templates.PaymentAddress(checked.Source, checked.PaymentID)
	switch {
	case checked.Found:
		return r.Done(address, "%s", checked.Sentence)
	case r.PostForm.Has("payment_id"):
		// A refusal keeps what was typed, to correct the id or try another source.
		return r.Refuse(r.Back(address), fault.At("payment_id", fault.New(fault.NotFound, "%s", checked.Sentence)))
	}
	return r.Inform(address, checked.Sentence)
}

func (p PaymentPages) note(r *Request) error {
	key := postedPayment(r)
	if err := p.Notes.AddToPayment(r.Context(), r.Actor(), key, r.Field("text")); err != nil {
		return r.Refuse(r.Back("/payments"), err)
	}
	return r.Done(templates.PaymentAddress(key.Source, key.PaymentID), "The note was added to the timeline.")
}

func (p PaymentPages) flag(r *Request) error {
	key := postedPayment(r)
	m, err := p.Decisions.Flag(r.Context(), r.Actor(), key, r.Field("reason"))
	if err != nil {
		return r.Refuse(r.Back("/payments"), err)
	}
	return r.Done(templates.PaymentAddress(key.Source, key.PaymentID), "Flagged. Mismatch %d was opened for an admin.", m.ID)
}
