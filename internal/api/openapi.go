package api

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"

	"tallyhook/internal/auth"
	"tallyhook/internal/export"
	"tallyhook/internal/platform/listing"
)

// OpenAPIPath is where the API's description is served.
const OpenAPIPath = Prefix + "/openapi.json"

// Param describes a path or query parameter. Its type is a string unless Schema says otherwise.
type Param struct {
	Name, Doc string
	Required  bool
	Schema    huma.Schema
}

// sharedParams describe the parameters that mean the same on every route.
func sharedParams() []Param {
	return []Param{
		{Name: "id", Schema: huma.Schema{Type: huma.TypeInteger}},
		{Name: "source", Doc: "The name of a source."},
		{Name: "q", Doc: "A whole id, such as that of a payment or an order, in any letter case."},
		{
			Name: "from", Doc: "Only rows at or after this date or time. Without an offset it is in the business time zone.",
			Schema: huma.Schema{Examples: []any{"2026-01-31", "2026-01-31T09:00:00Z"}},
		},
		{Name: "to", Doc: "Only rows before this date or time. It has the same format as from."},
		{Name: "cursor", Doc: "The next_cursor of the previous page."},
		{
			Name: "limit", Doc: "The maximum number of rows in a page.",
			Schema: huma.Schema{Type: huma.TypeInteger, Minimum: new(1.0), Maximum: new(float64(listing.MaxLimit)), Default: listing.DefaultLimit},
		},
	}
}

// OpenAPI serves the description of the mounted routes. It needs no token, since it holds no data.
func (s *Server) OpenAPI() http.Handler {
	describe := sync.OnceValues(s.describe)
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body, err := describe()
		if err != nil {
			writeProblem(w, http.StatusInternalServerError, err.Error())
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body)
	})
}

func (s *Server) describe() ([]byte, error) {
	schemas := newRegistry()
	document := &huma.OpenAPI{
		OpenAPI: "3.1.0",
		Info: &huma.Info{
			Title: "Tallyhook API", Version: "1",
			Description: "Amounts are decimal strings, times are RFC 3339, and errors follow RFC 9457. " +
				"Lists are newest first: pass next_cursor as cursor until it is null.",
		},
		Servers:  []*huma.Server{{URL: Prefix}},
		Security: []map[string][]string{{"token": {}}},
		Components: &huma.Components{
			Schemas: schemas.Registry,
			Responses: map[string]*huma.Response{"Problem": {
				Description: "The request was refused, or failed.",
				Content:     map[string]*huma.MediaType{"application/problem+json": {Schema: schemas.Schema(reflect.TypeFor[Problem](), true, "")}},
			}},
			SecuritySchemes: map[string]*huma.SecurityScheme{"token": {
				Type: "http", Scheme: "bearer", Description: "An API token. Each operation lists the roles that may call it in x-roles.",
			}},
		},
	}
	for _, target := range s.routes {
		document.AddOperation(target.operation(schemas))
	}
	return json.MarshalIndent(document, "", "  ")
}

func (r Route) operation(schemas registry) *huma.Operation {
	method, path, _ := strings.Cut(r.Pattern, " ")
	roles := slices.DeleteFunc(auth.TokenRoles(), func(role auth.Role) bool { return !role.Can(r.Permission) })
	operation := &huma.Operation{
		Method: method, Path: path, OperationID: r.ID, Summary: r.Summary, Description: r.Description, Tags: strings.Split(path, "/")[1:2],
		Parameters: append(r.parameters(path), r.Handler.headers...), RequestBody: r.requestBody(schemas), Extensions: map[string]any{"x-roles": roles},
		Responses: map[string]*huma.Response{"default": {Ref: "#/components/responses/Problem"}},
	}
	content := map[string]*huma.MediaType{}
	if r.Handler.reply != nil {
		content["application/json"] = &huma.MediaType{Schema: schemas.Schema(r.Handler.reply, true, "")}
	}
	for _, mediaType := range r.Handler.mediaTypes {
		content[mediaType] = &huma.MediaType{}
	}
	for status, meaning := range r.Handler.statuses {
		operation.Responses[strconv.Itoa(status)] = &huma.Response{Description: meaning, Content: content, Headers: r.Handler.replyHeaders}
	}
	return operation
}

func (r Route) requestBody(schemas registry) *huma.RequestBody {
	if r.Upload != "" {
		file := &huma.MediaType{Schema: &huma.Schema{Type: huma.TypeString, Format: "binary"}}
		return &huma.RequestBody{
			Required: true, Description: fmt.Sprintf("%s It may have up to %d MiB.", r.Upload, r.MaxBody>>20),
			Content: map[string]*huma.MediaType{"text/csv": file, export.XLSX.ContentType(): file},
		}
	}
	if r.Handler.body == nil {
		return nil
	}
	schema := schemas.inline(r.Handler.body)
	schema.Required = r.Required
	return &huma.RequestBody{Required: len(r.Required) > 0, Content: map[string]*huma.MediaType{"application/json": {Schema: schema}}}
}

// parameters are the path's wildcards, what the handler's filter reads, and the route's other Params, in that order.
func (r Route) parameters(path string) (all []*huma.Param) {
	described := slices.Concat(r.Params, sharedParams())
	add := func(in, name string, choices []string) {
		if slices.ContainsFunc(all, func(added *huma.Param) bool { return added.Name == name }) {
			return
		}
		var param Param
		if index := slices.IndexFunc(described, func(p Param) bool { return p.Name == name }); index >= 0 {
			param = described[index]
		}
		param.Schema.Type = cmp.Or(param.Schema.Type, huma.TypeString)
		if choices != nil {
			param.Schema.Enum = oneOf(choices...).Enum
		}
		all = append(all, &huma.Param{Name: name, In: in, Description: param.Doc, Required: param.Required || in == "path", Schema: &param.Schema})
	}
	for segment := range strings.SplitSeq(path, "/") {
		if strings.HasPrefix(segment, "{") {
			add("path", strings.Trim(segment, "{}"), nil)
		}
	}
	for _, parameter := range r.Handler.query {
		add("query", parameter.Name, parameter.Choices)
	}
	for _, param := range r.Params {
		add("query", param.Name, nil)
	}
	return all
}
