package release_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"tallyhook/internal/dev/release"
)

// apiBreaks says what a program written against one OpenAPI document would miss in a later one.
func apiBreaks(released, present []byte) []string {
	before, now := readAPI(released), readAPI(present)
	broken := release.Missing(before.promises, now.promises)
	for _, demand := range release.Missing(now.demands, before.demands) {
		if route, _, _ := strings.Cut(demand, " requires "); slices.Contains(before.routes, route) {
			broken = append(broken, "it was not so that "+demand)
		}
	}
	return broken
}

// api is an OpenAPI document as a list of facts, which do not depend on how the document is laid out.
type api struct {
	document gjson.Result
	routes   []string
	// promises may only grow. demands are what a caller must send, and may only shrink.
	promises, demands []string
}

func readAPI(document []byte) *api {
	a := &api{document: gjson.ParseBytes(document)}
	for name := range a.document.Get("components.schemas").Map() {
		a.promise("there is a schema named %s", name)
	}
	for path, item := range a.document.Get("paths").Map() {
		for method, operation := range item.Map() {
			a.readOperation(strings.ToUpper(method)+" "+path, operation)
		}
	}
	return a
}

func (a *api) promise(format string, args ...any) {
	a.promises = append(a.promises, fmt.Sprintf(format, args...))
}

func (a *api) readOperation(route string, operation gjson.Result) {
	a.routes = append(a.routes, route)
	a.promise("%s is %s", route, operation.Get("operationId"))
	for _, role := range operation.Get("x-roles").Array() {
		a.promise("%s is open to %s", route, role)
	}
	for _, parameter := range operation.Get("parameters").Array() {
		parameter = a.resolve(parameter)
		name := parameter.Get("in").String() + " " + parameter.Get("name").String()
		a.readInput(route, name, parameter.Get("schema"))
		if parameter.Get("required").Bool() {
			a.demands = append(a.demands, route+" requires "+name)
		}
	}
	for mediaType, content := range operation.Get("requestBody.content").Map() {
		a.promise("%s takes %s", route, mediaType)
		a.readInput(route, "body ", content.Get("schema"))
	}
	for status, response := range operation.Get("responses").Map() {
		a.promise("%s answers %s", route, status)
		for mediaType, content := range a.resolve(response).Get("content").Map() {
			a.promise("%s answers %s with %s", route, status, mediaType)
			a.walk(route+" answers "+status+" ", content.Get("schema"), func(at string, schema gjson.Result) {
				// The types are one promise, since a reply that may now be null breaks its readers.
				a.promise("%s as %s", at, strings.Join(a.types(schema), " or "))
			})
		}
	}
}

func (a *api) readInput(route, name string, schema gjson.Result) {
	a.walk(route+" takes "+name, schema, func(at string, schema gjson.Result) {
		for _, kind := range a.types(schema) {
			a.promise("%s as %s", at, kind)
		}
		if value := schema.Get("default"); value.Exists() {
			a.promise("%s by default %s", at, value.Raw)
		}
		for _, field := range schema.Get("required").Array() {
			a.demands = append(a.demands, strings.Replace(at, " takes ", " requires ", 1)+"."+field.String())
		}
	})
}

// walk visits a schema and those of all its fields and items, and notes their formats and listed values.
func (a *api) walk(at string, schema gjson.Result, visit func(at string, schema gjson.Result)) {
	if !schema.Exists() {
		return
	}
	visit(at, a.resolve(schema))
	for _, part := range a.parts(schema) {
		for _, value := range part.Get("enum").Array() {
			a.promise("%s of %s", at, value.Raw)
		}
		if format := part.Get("format"); format.Exists() {
			a.promise("%s in the format %s", at, format)
		}
		for name, field := range part.Get("properties").Map() {
			a.walk(at+"."+name, field, visit)
		}
		a.walk(at+"[]", part.Get("items"), visit)
	}
}

// parts returns a schema and those that it combines.
func (a *api) parts(schema gjson.Result) []gjson.Result {
	schema = a.resolve(schema)
	parts := []gjson.Result{schema}
	for _, part := range slices.Concat(schema.Get("allOf").Array(), schema.Get("oneOf").Array(), schema.Get("anyOf").Array()) {
		parts = append(parts, a.parts(part)...)
	}
	return parts
}

func (a *api) types(schema gjson.Result) (types []string) {
	for _, part := range a.parts(schema) {
		for _, kind := range part.Get("type").Array() {
			types = append(types, kind.String())
		}
		for _, value := range part.Get("enum").Array() {
			types = append(types, strings.ToLower(value.Type.String()))
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(types)))
}

func (a *api) resolve(node gjson.Result) gjson.Result {
	if reference := node.Get("$ref"); reference.Exists() {
		return a.resolve(a.document.Get(strings.ReplaceAll(strings.TrimPrefix(reference.String(), "#/"), "/", ".")))
	}
	return node
}
