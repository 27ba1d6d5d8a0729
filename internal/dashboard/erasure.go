package dashboard

import (
	"tallyhook/internal/auth"
	"tallyhook/internal/erasure"
	"tallyhook/web/templates"
)

// ErasurePages erase a customer.
type ErasurePages struct {
	Erasure *erasure.Service
}

// Routes lists the pages.
func (p ErasurePages) Routes() []Route {
	return []Route{
		{Pattern: "GET " + templates.ErasurePath, Permission: auth.EraseCustomers, Handler: p.review},
		{Pattern: "POST " + templates.ErasurePath, Permission: auth.EraseCustomers, Handler: p.erase},
	}
}

func erasureRequest(r *Request) erasure.Request {
	query := r.URL.Query()
	return erasure.Request{
		Subject: erasure.Subject{Customer: query.Get("customer"), Source: query.Get("source"), PaymentID: query.Get("payment_id")},
		Digest:  r.Field("plan"), Reason: r.Field("reason"),
	}
}

func (p ErasurePages) review(r *Request) error {
	request := erasureRequest(r)
	if request.Subject == (erasure.Subject{}) {
		return r.Render(templates.ErasurePage(request, nil))
	}
	plan, err := p.Erasure.Plan(r.Context(), request.Subject)
	if err != nil {
		return r.RenderProblem(err, templates.ErasurePage(request, nil))
	}
	return r.Render(templates.ErasurePage(request, &plan))
}

func (p ErasurePages) erase(r *Request) error {
	request := erasureRequest(r)
	result, err := p.Erasure.Erase(r.Context(), r.Actor(), request)
	switch {
	case err != nil && result.Empty():
		return r.RenderProblem(err, templates.ErasurePage(request, nil))
	case err != nil:
		return r.RenderProblem(err, templates.ErasurePage(request, &result.Plan))
	case result.Empty():
		return r.Inform(templates.ErasurePath, result.Sentence())
	}
	return r.Done(templates.ErasurePath, "%s", result.Sentence())
}
