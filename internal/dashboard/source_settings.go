package dashboard

import (
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/custom"
	"tallyhook/web/templates"
)

// postedSettings returns the provider's own fields of the source form, as they were typed.
func postedSettings(form url.Values) map[string]string {
	settings := map[string]string{}
	for field := range form {
		if name, isSetting := strings.CutPrefix(field, provider.SettingField("")); isSetting {
			settings[name] = form.Get(field)
		}
	}
	return settings
}

// readSettings returns what to store for them. A field that was not posted keeps its default.
func readSettings(r *Request, definition provider.Definition) (settings map[string]string, err error) {
	posted, settings := postedSettings(r.PostForm), map[string]string{}
	if len(custom.RulesIn(posted)) > custom.MaxRules {
		return nil, tooManyRules()
	}
	for _, setting := range definition.For(posted).Settings {
		if typed, isPosted := posted[setting.Name]; isPosted {
			if settings[setting.Name], err = setting.FromForm(typed); err != nil {
				return nil, err
			}
		}
	}
	return settings, nil
}

func tooManyRules() error {
	return fault.New(fault.Invalid, "A source has at most %d rules.", custom.MaxRules)
}

// settingLabels replaces the names of a provider's settings, in a message, with their labels.
func settingLabels(definition provider.Definition) *strings.Replacer {
	pairs := []string{" api_key ", " API key "}
	for _, setting := range definition.Settings {
		label := "“" + setting.Label + "”"
		pairs = append(pairs, setting.Label+" ("+setting.Name+")", label, "The setting "+setting.Name+" ", label+" ", "the setting "+setting.Name+" ", label+" ")
		// A name of one word, such as currency, may also be meant as that word.
		if strings.Contains(setting.Name, "_") {
			pairs = append(pairs, " "+setting.Name, " "+label)
		}
	}
	return strings.NewReplacer(pairs...)
}

// openingSettings are those that the form shows when it is opened: the stored ones, with the preset that the
// page's address chooses. A form that was sent and not accepted has its own preset and rules again.
func openingSettings(r *Request, stored map[string]string) map[string]string {
	if typed := r.kept.Sent.Typed; typed != nil {
		return postedSettings(typed)
	}
	settings := map[string]string{}
	maps.Copy(settings, stored)
	if query := r.URL.Query(); query.Has(custom.PresetSetting) {
		settings[custom.PresetSetting] = custom.FindPreset(query.Get(custom.PresetSetting)).Name
	}
	return settings
}

// reshaping returns the handler of the button that was pressed, if that button only changes which fields the form has.
func reshaping(r *Request) func(*Request, templates.SourceForm) error {
	switch {
	case r.Field(templates.RuleActionField) != "":
		return editRules
	case r.Field(templates.PresetField) != "":
		return switchPreset
	}
	return nil
}

// switchPreset shows the form again with another preset. A field that had the old preset's value
// takes the new one's, and whatever was typed stays. It saves nothing.
func switchPreset(r *Request, form templates.SourceForm) error {
	for _, setting := range form.Provider.For(form.Settings).Settings {
		if setting.Group != custom.RulesGroup && form.Settings[setting.Name] == setting.Default {
			delete(form.Settings, setting.Name)
			form.Values.Del(provider.SettingField(setting.Name))
		}
	}
	form.Settings[custom.PresetSetting] = custom.FindPreset(r.Field(templates.PresetField)).Name
	form.Values.Del(provider.SettingField(custom.PresetSetting))
	return r.Render(templates.SourceFormPage(form))
}

// editRules shows the form again with a rule added, removed or moved up, and numbers the rules from 1. It saves nothing.
func editRules(r *Request, form templates.SourceForm) error {
	posted := custom.RulesIn(form.Settings)
	var ordered []custom.Rule
	for _, number := range posted.Numbers() {
		ordered = append(ordered, posted[number])
	}
	action, text, _ := strings.Cut(r.Field(templates.RuleActionField), " ")
	number, _ := strconv.Atoi(text) // A rule that is not there is left alone.
	switch i := slices.Index(posted.Numbers(), number); {
	case action == templates.AddRule && len(ordered) == custom.MaxRules:
		return r.RenderProblem(tooManyRules(), templates.SourceFormPage(form))
	case action == templates.AddRule:
		ordered = append(ordered, custom.Rule{custom.RecordPart: ""})
		form.FocusedRule = len(ordered)
	case action == templates.RemoveRule && i >= 0:
		ordered = slices.Delete(ordered, i, i+1)
		form.FocusedRule = min(i+1, len(ordered))
	case action == templates.RaiseRule && i > 0:
		ordered[i-1], ordered[i] = ordered[i], ordered[i-1]
		form.FocusedRule = i
	}
	for name := range posted.Settings() {
		delete(form.Settings, name)
		form.Values.Del(provider.SettingField(name))
	}
	renumbered := custom.Rules{}
	for i, rule := range ordered {
		renumbered[i+1] = rule
	}
	maps.Copy(form.Settings, renumbered.Settings())
	return r.Render(templates.SourceFormPage(form))
}
