package custom

import (
	"fmt"
	"slices"
	"strings"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// valueList is a setting that lists the types or statuses with one meaning. It is short for a rule with the source's own paths.
type valueList struct {
	name, label, record, fallback string
}

var valueLists = []valueList{
	{"paid_values", "Paid in full", "paid", "payment.succeeded, payment.paid, payment.completed, invoice.paid, paid, succeeded, completed"},
	{"pending_values", "Pending", "pending", "payment.pending, payment.created, pending"},
	{"confirming_values", "Confirming", "confirming", "payment.processing, processing, confirming"},
	{"underpaid_values", "Underpaid", "underpaid", "payment.underpaid, underpaid"},
	{"failed_values", "Failed", "failed", "payment.failed, failed"},
	{"expired_values", "Expired", "expired", "payment.expired, expired"},
	{"cancelled_values", "Cancelled", "cancelled", "payment.cancelled, payment.canceled, cancelled, canceled"},
	{"refunded_values", "Refunded (in full, unless a refund amount is given)", "refund_full", "payment.refunded, refunded"},
	{"partly_refunded_values", "Partly refunded", "refund_total", "payment.partially_refunded, partially_refunded"},
	{"dispute_open_values", "Dispute opened", "dispute_open", "dispute.opened"},
	{"dispute_lost_values", "Dispute lost", "dispute_lost", "dispute.lost"},
	{"dispute_won_values", "Dispute won", "dispute_won", "dispute.won"},
}

func listSettings() []provider.Setting {
	all := []provider.Setting{
		{Name: "decide_by", Label: "Decide by", Group: listsGroup, Default: "type", Choices: []string{"type", "status"},
			Help: "Which field the lists below are matched with, in any letter case. An event with no type is decided by its status."},
		{Name: "event_types", Label: "Only these event types", Group: listsGroup, Optional: true,
			Help: "Separated by commas; blank for all. When deciding by status, use it to exclude other events, such as payouts."},
	}
	for _, list := range valueLists {
		all = append(all, provider.Setting{Name: list.name, Label: list.label, Group: listsGroup, Default: list.fallback, Optional: true})
	}
	return all
}

// readLists turns each list that has a value into a rule. With hasRules, the source has other rules that may be all it needs.
func readLists(config provider.Config, values map[string]string, shared paths, hasRules bool) (rules []*rule, err error) {
	listed, err := ownValues(values)
	if err != nil {
		return nil, err
	}
	byStatus, onlyTypes := values["decide_by"] == "status", split(values["event_types"])
	for i, list := range valueLists {
		r := &rule{title: fmt.Sprintf("The list “%s”", list.label), record: FindRecord(list.record), paths: shared, listed: true}
		if r.record.kind == refundTotal && !shared[refundIDField].IsNone() {
			r.record.kind = singleRefund
		}
		if byStatus {
			r.types, r.when, r.values = onlyTypes, shared[statusField], listed[i]
		} else {
			listed[i] = slices.DeleteFunc(listed[i], func(value string) bool { return len(onlyTypes) > 0 && !among(onlyTypes, value) })
			r.types = listed[i]
		}
		if len(listed[i]) > 0 && (!byStatus || !r.when.IsNone()) {
			rules = append(rules, r)
		}
	}
	isNew := func(f field) bool { return shared[f].IsNone() && !config.IsStored(fieldSpecs[f].name) }
	switch {
	case shared[paymentIDField].IsNone() && hasRules:
		return nil, nil
	case shared[paymentIDField].IsNone():
		return nil, fieldSpecs[paymentIDField].setting().Refuse("is needed to credit each payment once.")
	case hasRules:
	case byStatus && shared[statusField].IsNone() && (isNew(statusField) || !config.IsStored("decide_by")):
		return nil, fieldSpecs[statusField].setting().Refuse("is needed to decide by status.")
	case shared[typeField].IsNone() && shared[statusField].IsNone() && (isNew(typeField) || isNew(statusField)):
		return nil, fieldSpecs[typeField].setting().Refuse("is needed, or else a status or a rule, for any event to have a meaning.")
	}
	return rules, nil
}

// ownValues returns the values of each list. One that the admin typed wins over the same value in a default list.
func ownValues(values map[string]string) ([][]string, error) {
	typedIn := map[string]string{}
	for _, list := range valueLists {
		if values[list.name] == list.fallback {
			continue
		}
		for _, value := range split(strings.ToLower(values[list.name])) {
			if other := typedIn[value]; other != "" && other != list.name {
				return nil, fault.At(provider.SettingField(list.name), fault.New(fault.Invalid, "The value %q is in both %s and %s.", value, other, list.name))
			}
			typedIn[value] = list.name
		}
	}
	listed := make([][]string, len(valueLists))
	for i, list := range valueLists {
		listed[i] = slices.DeleteFunc(split(strings.ToLower(values[list.name])), func(value string) bool {
			return typedIn[value] != "" && typedIn[value] != list.name
		})
	}
	return listed, nil
}
