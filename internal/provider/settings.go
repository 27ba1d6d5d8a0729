package provider

import (
	"maps"
	"slices"
	"strings"

	"tallyhook/internal/platform/fault"
)

const maxSettingBytes = 1000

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
			return nil, fault.New(fault.Invalid, "The setting %s is longer than %d bytes.", setting.Name, maxSettingBytes)
		case len(setting.Choices) > 0 && !slices.Contains(setting.Choices, value):
			return nil, fault.New(fault.Invalid, "The setting %s must be one of: %s.", setting.Name, strings.Join(setting.Choices, ", "))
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
