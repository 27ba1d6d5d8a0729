package api

import (
	"net/http"

	"tallyhook/internal/auth"
	"tallyhook/internal/erasure"
	"tallyhook/internal/platform/listing"
)

// Customers serves /customers.
type Customers struct {
	Erasure *erasure.Service
}

// Routes lists the operations.
func (c Customers) Routes() []Route {
	return []Route{{
		Pattern: "POST /customers/erase", Permission: auth.EraseCustomers, ID: "eraseCustomer",
		Summary: "Permanently erase one customer's details and webhook bodies, without changing the books",
		Handler: Accepts(http.StatusOK, "What was erased, which may be nothing. 409 if the plan has changed, or details are still being filled in after an upgrade.", c.erase),
	}}
}

type erasureBody struct {
	Customer  string `json:"customer" doc:"An e-mail address or a customer id."`
	Source    string `json:"source" doc:"With customer, limits the erasure to this source's payments."`
	PaymentID string `json:"payment_id" doc:"With source, in place of customer: erase the customer's details from this one payment."`
	Reason    string `json:"reason" doc:"For the audit log, so it may not name the customer."`
	DryRun    bool   `json:"dry_run" doc:"Preview what would be erased, and change nothing."`
	Plan      string `json:"plan" doc:"The plan of a dry run. Nothing is erased if it has changed since."`
}

// Erasure is what erasing a customer did, or would do.
type Erasure struct {
	DryRun   bool            `json:"dry_run"`
	Plan     string          `json:"plan"`
	Payments []ErasedPayment `json:"payments"`
	Orders   []string        `json:"orders"`
	Bodies   int             `json:"bodies" doc:"The webhooks whose headers and body are erased."`
	Waiting  int             `json:"waiting" doc:"The bodies that are erased only after they have been processed or forwarded. 0 in a dry run."`
	Included []CustomerName  `json:"included" doc:"The customer's other addresses or ids, which are covered too."`
	Shared   []CustomerName  `json:"shared" doc:"Addresses or ids that another customer shares, which are not covered."`
}

// ErasedPayment names a payment that an erasure covers.
type ErasedPayment struct {
	Source    string `json:"source"`
	PaymentID string `json:"payment_id"`
}

// CustomerName is an e-mail address, or a customer id at a source.
type CustomerName struct {
	Customer string `json:"customer"`
	Source   string `json:"source"`
}

func (c Customers) erase(r *Request, decode Decoder[erasureBody]) (Erasure, error) {
	var body erasureBody
	if err := decode(&body); err != nil {
		return Erasure{}, err
	}
	// Other routes take it in the query, and ignoring it here would erase for good.
	params := listing.NewParams(r.URL.Query(), r.Zone)
	if body.DryRun = isTrue(params, "dry_run") || body.DryRun; params.Err() != nil {
		return Erasure{}, params.Err()
	}
	subject := erasure.Subject{Customer: body.Customer, Source: body.Source, PaymentID: body.PaymentID}
	var result erasure.Result
	var err error
	if body.DryRun {
		result.Plan, err = c.Erasure.Plan(r.Context(), subject)
	} else {
		result, err = c.Erasure.Erase(r.Context(), r.Actor(), erasure.Request{Subject: subject, Digest: body.Plan, Reason: body.Reason})
	}
	reply := Erasure{
		DryRun: body.DryRun, Plan: result.Digest, Payments: make([]ErasedPayment, len(result.Payments)), Orders: append([]string{}, result.Orders...),
		Bodies: result.Bodies, Waiting: result.Waiting, Included: customerNames(result.Included), Shared: customerNames(result.Shared),
	}
	for i, p := range result.Payments {
		reply.Payments[i] = ErasedPayment(p.Key)
	}
	return reply, err
}

func customerNames(names []erasure.Name) []CustomerName {
	views := make([]CustomerName, len(names))
	for i, name := range names {
		views[i] = CustomerName(name)
	}
	return views
}
