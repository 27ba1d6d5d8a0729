package provider

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/platform/fault"
)

const maxSettingBytes = 1000

// None is the value that switches an Optional setting off, where a blank would bring back its default.
const None = "-"

// For returns the definition as it applies to a source with these settings.
func (d Definition) For(settings map[string]string) Definition {
	if d.Adapt == nil {
		return d
	}
	return d.Adapt(settings)
}

// SettingField is the field of the source form that holds a setting.
func SettingField(name string) string { return "setting." + name }

// RefuseSetting is Setting.Refuse for a caller that knows only the setting's name.
func RefuseSetting(name, predicate string, args ...any) error {
	return fault.At(SettingField(name), fault.New(fault.Invalid, "The setting %s %s", name, fmt.Sprintf(predicate, args...)))
}

// Refuse names the setting as both the form and the API do. The predicate ends the sentence.
func (s Setting) Refuse(predicate string) error {
	return fault.At(SettingField(s.Name), fault.New(fault.Invalid, "%s (%s) %s", s.Label, s.Name, predicate))
}

// FromForm returns the value to store for what was typed. The form shows every default,
// so only a departure from one is stored, and a field that was cleared means none.
func (s Setting) FromForm(typed string) (string, error) {
	switch {
	case typed == s.Default:
		return "", nil
	case s.Default == "" || strings.TrimSpace(typed) != "":
		return typed, nil
	case s.Optional:
		return None, nil
	}
	return "", s.Refuse("cannot be blank. Its default is " + s.Default + ".")
}

// OnForm is the inverse of FromForm.
func (s Setting) OnForm(stored string) string {
	switch {
	case stored == "":
		return s.Default
	case stored == None && s.Optional && s.Default != "":
		return ""
	}
	return stored
}

// IsStored reports whether a setting is as it was already saved. A check that is newer than the
// source lets such a value pass, so that the source still takes webhooks and can change its secrets.
func (c Config) IsStored(name string) bool {
	return c.Stored != nil && strings.TrimSpace(c.Stored[name]) == strings.TrimSpace(c.Settings[name])
}

// ReadSettings returns every declared setting, with defaults in place of blanks.
func (c Config) ReadSettings(declared []Setting) (map[string]string, error) {
	values := make(map[string]string, len(declared))
	for _, setting := range declared {
		value := c.Settings[setting.Name]
		if !setting.Secret {
			value = strings.TrimSpace(value)
		}
		switch {
		case value == "":
			value = setting.Default
		case len(value) > maxSettingBytes:
			return nil, RefuseSetting(setting.Name, "is longer than %d bytes.", maxSettingBytes)
		case len(setting.Choices) > 0 && !slices.Contains(setting.Choices, value):
			return nil, RefuseSetting(setting.Name, "must be one of: %s.", strings.Join(setting.Choices, ", "))
		}
		values[setting.Name] = value
	}
	for _, name := range slices.Sorted(maps.Keys(c.Settings)) {
		if _, known := values[name]; !known {
			return nil, fault.New(fault.Invalid, "This provider has no setting named %q.", name)
		}
	}
	return values, nil
}
