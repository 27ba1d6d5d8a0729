package payment

// TellsOfRefund reports whether the report says anything of a refund.
func (r Report) TellsOfRefund() bool {
	return r.FullyRefunded || r.RefundedTotal.Sign() > 0 || len(r.Refunds) > 0
}

// IsAfterSale reports whether the report says anything of a refund or a dispute.
func (r Report) IsAfterSale() bool { return r.TellsOfRefund() || len(r.Disputes) > 0 }
