package custom

import (
	"slices"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/signature"
)

// The headings of the form. It draws the settings of PresetGroup and RulesGroup in a way of their own.
const (
	PresetGroup = "Preset"
	RulesGroup  = "Rules"
	fieldsGroup = "Fields"
	listsGroup  = "Events that no rule names"
)

// pathHelp says how a path is written.
const pathHelp = "A field is named by its path, such as data.items.0.id, data.items.last.id or header:X-Name. " +
	"Write a + b for an id made of two fields, and a | b for the first that has a value. Clear a field that the provider does not send."

// commonSettings are the fields and lists that nearly every source needs, which are enough to credit a payment.
var commonSettings = []string{
	"event_id_path", "type_path", "status_path", "payment_id_path", "order_id_path", "amount_path", "currency_path", "amount_unit", "decide_by", "paid_values",
}

func testValuesSetting() provider.Setting {
	return provider.Setting{Name: "test_values", Label: "Values that mean a test", Group: fieldsGroup, Default: "true, 1, test, sandbox", Optional: true,
		Help: "For a field such as livemode, enter false."}
}

// settings declares those of a source with the given values: its preset changes the defaults, and each rule has settings of its own.
func settings(given map[string]string) []provider.Setting {
	all := append(signature.Settings(), provider.Setting{Name: PresetSetting, Label: "Preset", Group: PresetGroup, Choices: presetNames()})
	for f, spec := range fieldSpecs {
		all = append(all, spec.setting())
		switch field(f) {
		case eventIDField:
			all[len(all)-1].GroupHelp = pathHelp
		case currencyField:
			all = append(all, payload.UnitSettings(fieldsGroup, payload.UnitWhole, payload.UnitMinor)...)
			all = append(all, provider.Setting{Name: "currency", Label: "Default currency", Group: fieldsGroup, Help: "Used for events that have no currency."})
		case testField:
			all = append(all, testValuesSetting())
		default:
		}
	}
	all = slices.Concat(all, []provider.Setting{batchSetting()}, listSettings())
	for i, setting := range all {
		if setting.Group == fieldsGroup || setting.Group == listsGroup {
			all[i].Rare = !slices.Contains(commonSettings, setting.Name)
		}
	}
	FindPreset(given[PresetSetting]).setDefaults(all)
	parts := RuleParts()
	for _, number := range RulesIn(given).Numbers() {
		for _, part := range parts {
			all = append(all, ruleSetting(number, part))
		}
	}
	return all
}
