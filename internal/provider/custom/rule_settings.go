package custom

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
)

// Limits on a source's own rules.
const (
	MaxRules      = 50
	maxRuleNumber = 9999
)

const rulePrefix = "rule."

// The parts of a rule, beside the paths that it shares with its source.
const (
	TypesPart      = "types"
	WhenPathPart   = "when_path"
	WhenValuesPart = "when_values"
	RecordPart     = "record"
	RecordIDPart   = "record_id_path"
	NotePart       = "note"
)

// Rule is a rule as it is written: its values by the names of RuleParts.
type Rule map[string]string

// Rules are a source's own rules by number. They are tried from the lowest.
type Rules map[int]Rule

// RuleParts describes what a rule is made of. The first MainRuleParts are those that most rules need.
func RuleParts() []provider.Setting {
	recordNames := make([]string, len(records))
	for i, record := range records {
		recordNames[i] = record.Name
	}
	parts := []provider.Setting{
		{Name: TypesPart, Label: "Event types", Help: "Separated by commas; blank for any."},
		{Name: RecordPart, Label: "Record it as", Choices: recordNames},
		{Name: WhenPathPart, Label: "Only if the field", Help: "Optional, such as data.status."},
		{Name: WhenValuesPart, Label: "Has one of the values", Help: "Separated by commas; blank for any value."},
		{Name: "payment_id_path", Label: "Payment id", Help: "For a refund or a dispute, the field that names its payment."},
		{Name: RecordIDPart, Label: "Refund or dispute id"},
		{Name: "amount_path", Label: "Amount", Help: "If blank, Refund amount or Dispute amount under Fields is used."},
		{Name: "currency_path", Label: "Currency"},
	}
	for _, spec := range fieldSpecs {
		if !spec.sourceOnly && !slices.ContainsFunc(parts, func(part provider.Setting) bool { return part.Name == spec.name }) {
			parts = append(parts, provider.Setting{Name: spec.name, Label: spec.label})
		}
	}
	return append(parts, provider.Setting{Name: NotePart, Label: "Note", Help: "The reason that an ignored delivery shows."})
}

// MainRuleParts counts the first of RuleParts.
const MainRuleParts = 8

// RuleSetting names the setting that holds a part of a rule.
func RuleSetting(number int, part string) string { return fmt.Sprint(rulePrefix, number, ".", part) }

func ruleSetting(number int, part provider.Setting) provider.Setting {
	part.Name, part.Label, part.Group = RuleSetting(number, part.Name), fmt.Sprintf("Rule %d: %s", number, part.Label), RulesGroup
	return part
}

// cutRuleSetting is the inverse of RuleSetting.
func cutRuleSetting(name string) (number int, part string, ok bool) {
	digits, part, _ := strings.Cut(strings.TrimPrefix(name, rulePrefix), ".")
	number, _ = strconv.Atoi(digits) // The name is compared as a whole.
	return number, part, number >= 1 && number <= maxRuleNumber && RuleSetting(number, part) == name
}

// RulesIn picks the rules out of a source's settings, with those that are still blank.
func RulesIn(settings map[string]string) Rules {
	rules := Rules{}
	for name, value := range settings {
		if number, part, ok := cutRuleSetting(name); ok {
			if rules[number] == nil {
				rules[number] = Rule{}
			}
			rules[number][part] = strings.TrimSpace(value)
		}
	}
	return rules
}

// Numbers lists the rules in order. It stops after MaxRules, beyond which they are refused.
func (r Rules) Numbers() []int {
	return slices.Sorted(maps.Keys(r))[:min(len(r), MaxRules)]
}

// Settings is the inverse of RulesIn.
func (r Rules) Settings() map[string]string {
	settings := map[string]string{}
	for number, rule := range r {
		for part, value := range rule {
			settings[RuleSetting(number, part)] = value
		}
	}
	return settings
}

func (r Rule) isBlank() bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(r)), func(value string) bool { return value != "" })
}

func checkRuleNumbers(settings map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if _, _, ok := cutRuleSetting(name); !ok && strings.HasPrefix(name, "rule") {
			return fault.New(fault.Invalid, "This provider has no setting named %.100q. Those of a rule are named as in %s, with a number from 1 to %d.",
				name, RuleSetting(1, RecordPart), maxRuleNumber)
		}
	}
	if len(RulesIn(settings)) > MaxRules {
		return fault.New(fault.Invalid, "A source has at most %d rules.", MaxRules)
	}
	return nil
}
