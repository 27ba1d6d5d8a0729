// Package custom is the adapter for any provider that an admin describes with
// settings: a signature scheme, where the fields are, and a rule for each type of event.
package custom

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"tallyhook/internal/provider"
	"tallyhook/internal/provider/payload"
	"tallyhook/internal/provider/signature"
)

// Name is the value of a custom source's provider field.
const Name = "custom"

// Definition describes the custom provider.
func Definition() provider.Definition { return definitionFor(nil) }

func definitionFor(given map[string]string) provider.Definition {
	preset := FindPreset(given[PresetSetting])
	return provider.Definition{
		Name: Name, Title: cmp.Or(preset.Title, "Custom"), Settings: settings(given), New: newAdapter, Adapt: definitionFor,
		Simulation: simulation(given), StatesMode: true,
		BalanceNote: "A custom source has no API, so its payouts, its balance and any fees that its webhooks leave out are not known. " +
			"Upload a statement that includes them.",
	}
}

type adapter struct {
	signature.Scheme
	// paths serve an event that no rule matches.
	paths    paths
	unit     payload.Unit
	currency string
	// testValues, like every list of values here, are in the admin's letter case and match in any.
	testValues []string
	// rules are tried in order: the source's own, its preset's, and those that its lists of values stand for.
	rules []*rule
	// headers are all that Verify and Parse need kept.
	headers []string
}

func newAdapter(config provider.Config) (provider.Adapter, error) {
	a, values, err := configure(config)
	if err != nil {
		return nil, err
	}
	return withBatches(a, values)
}

func configure(config provider.Config) (a *adapter, values map[string]string, err error) {
	if err := checkRuleNumbers(config.Settings); err != nil {
		return nil, nil, err
	}
	if values, err = config.ReadSettings(settings(config.Settings)); err != nil {
		return nil, nil, err
	}
	a = &adapter{testValues: split(values["test_values"])}
	if a.Scheme, err = signature.FromSettings(values, signature.PresumedStandard()); err != nil {
		return nil, nil, err
	}
	if a.unit, err = payload.NewUnit(values); err != nil {
		return nil, nil, err
	}
	if a.currency, err = payload.CurrencySetting(values); err != nil {
		return nil, nil, err
	}
	if values["event_id_path"] == "" {
		if values["event_id_path"] = "id"; a.IDHeader != "" {
			values["event_id_path"] = "header:" + a.IDHeader
		}
	}
	if a.paths, err = readPaths(config, values); err != nil {
		return nil, nil, err
	}
	if a.rules, err = readRules(config, values, a.paths); err != nil {
		return nil, nil, err
	}
	a.headers = a.listHeaders()
	return a, values, a.checkTestValues(values)
}

// split reads a list that is separated by commas.
func split(list string) (values []string) {
	for value := range strings.SplitSeq(list, ",") {
		if value = strings.TrimSpace(value); value != "" && value != provider.None {
			values = append(values, value)
		}
	}
	return values
}

func among(values []string, value string) bool {
	return slices.ContainsFunc(values, func(listed string) bool { return strings.EqualFold(listed, value) })
}

// SignatureHeaders includes the mapped headers, which a replay needs too.
func (a *adapter) SignatureHeaders() []string { return a.headers }

func (a *adapter) listHeaders() []string {
	names := append(a.Scheme.SignatureHeaders(), a.paths.headers()...)
	for _, r := range a.rules {
		names = slices.Concat(names, r.paths.headers(), r.when.Headers())
	}
	slices.Sort(names)
	return slices.Clip(slices.Compact(names))
}

// untyped is the type of an event whose provider names none.
const untyped = "event"

func (a *adapter) Parse(request provider.Request) (provider.Event, error) {
	fields := reader{adapter: a, paths: &a.paths, header: request.Header, body: payload.ReadRequest(request)}
	status := fields.word(statusField)
	event := provider.Event{Key: fields.id(eventIDField), Type: cmp.Or(fields.word(typeField), status)}
	if event.Key == "" {
		// The type and status may come from headers, and then tell equal bodies apart.
		event.Key = payload.Key(payload.Digest(request.Body), event.Type, status)
	}
	matched := fields.match(event.Type)
	if matched != nil {
		event.Rule, fields.paths = matched.title, &matched.paths
	}
	switch {
	case (matched == nil || matched.takesAnyType()) && fields.body.Is(pingField, true):
		event.Type, event.Rule, event.Ignored = pingType, "", "It is a test from the source's page."
	case matched == nil:
		event.Ignored = "No rule or list in the source's settings gives it a meaning."
	case matched.record.kind == ignored:
		event.Ignored = cmp.Or(matched.note, payload.UnusedType)
	default:
		fields.read(&event, matched)
	}
	if event.Type == "" && (matched != nil && !matched.listed || a.paths[typeField].IsNone() && a.paths[statusField].IsNone()) {
		event.Type = untyped
	}
	fields.readMode(&event.Report)
	return fields.body.Finish(event, request.Body)
}

// reader reads one request's fields.
type reader struct {
	*adapter
	paths  *paths
	header http.Header
	body   payload.Value
}

// match returns the first rule that fits, or nil. The lists do not decide a type that a rule names,
// or an event that fails the rule's condition could still be credited by a default.
func (r reader) match(eventType string) *rule {
	named := false
	for _, candidate := range r.rules {
		if candidate.listed && named {
			break
		}
		if !candidate.takesAnyType() && !among(candidate.types, eventType) {
			continue
		}
		if candidate.when.IsNone() || candidate.accepts(r.locate(candidate.when)) {
			return candidate
		}
		named = named || !candidate.listed && !candidate.takesAnyType()
	}
	return nil
}
