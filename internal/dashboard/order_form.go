package dashboard

import (
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/orders"
	"tallyhook/internal/payment"
	"tallyhook/internal/platform/fault"
	"tallyhook/web/templates"
	"tallyhook/web/templates/kit"
)

func (p OrderPages) newForm(r *Request) error {
	return r.Render(templates.OrderFormPage(templates.OrderForm{ID: r.URL.Query().Get("id")}, p.Sources.Cached().Names()))
}

func (p OrderPages) editForm(r *Request) error {
	order, err := orders.Get(r.Context(), p.DB, r.URL.Query().Get("id"))
	if err != nil {
		return err
	}
	form := storedOrderForm(order)
	if form.Held, err = p.Orders.HeldPayments(r.Context(), order.ID); err != nil {
		return err
	}
	return r.Render(templates.OrderFormPage(form, p.Sources.Cached().Names()))
}

func storedOrderForm(order rules.Order) templates.OrderForm {
	return templates.OrderForm{
		Editing: true, ETag: orders.ETag(order), ID: order.ID, Amount: order.Amount.String(), Currency: order.Currency,
		Status: string(order.Status), Source: order.Source, PaymentID: order.PaymentID, Customer: order.Customer,
	}
}

func (p OrderPages) add(r *Request) error { return p.save(r, r.Field("id"), false) }

func (p OrderPages) edit(r *Request) error { return p.save(r, r.URL.Query().Get("id"), true) }

func (p OrderPages) save(r *Request, id string, editing bool) error {
	form := templates.OrderForm{
		Editing: editing, ETag: r.Field(kit.ETagField), ID: id, Amount: r.Field("amount"), Currency: r.Field("currency"),
		Status: r.Field("status"), Source: r.Field("source"), PaymentID: r.Field("payment_id"), Customer: r.Field("customer"),
	}
	order, err := typedOrder(form)
	if err == nil {
		order, err = p.Orders.Save(r.Context(), r.Actor(), order, form.ETag)
	}
	if err == nil {
		return r.Done(templates.OrderAddress(order.ID), "Order %s was saved, for %s. Its payments will be checked against it in a moment.", order.ID, order.Money)
	}
	// What was typed is kept, and the next save goes ahead now that its author has been told.
	if fault.KindOf(err) == fault.Stale {
		stored, getErr := orders.Get(r.Context(), p.DB, id)
		if getErr != nil {
			return getErr
		}
		form.Newer, form.ETag, err = new(storedOrderForm(stored)), orders.ETag(stored), changedMeanwhile("order "+kit.Shortened(id, 70))
		if !editing {
			err = fault.At("id", fault.New(fault.Conflict, "This order is already registered, so nothing was saved. Enter another id, or save again to replace it."))
		}
	}
	form.Held, _ = p.Orders.HeldPayments(r.Context(), id) // The first problem is the one to show.
	return r.RenderProblem(err, templates.OrderFormPage(form, p.Sources.Cached().Names()))
}

func typedOrder(form templates.OrderForm) (rules.Order, error) {
	amount, err := payment.ParseAmount(form.Amount)
	if err != nil {
		return rules.Order{}, fault.At("amount", fault.New(fault.Invalid, "The amount cannot be read: %v. Write it like 1234.50.", err))
	}
	return rules.Order{
		ID: form.ID, Money: payment.Money{Amount: amount, Currency: form.Currency},
		Status: rules.OrderStatus(form.Status), Source: form.Source, PaymentID: form.PaymentID, Customer: form.Customer,
	}, nil
}
