package api

import (
	"cmp"
	"embed"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"tallyhook/internal/auth"
)

// OpenAPIPath is where the API's description is served.
const OpenAPIPath = Prefix + "/openapi.json"

// Each feature describes its own routes; base.json holds what they share.
//
//go:embed openapi/*.json
var fragments embed.FS

// document names only the parts of OpenAPI that merging looks into.
type document struct {
	OpenAPI  json.RawMessage `json:"openapi"`
	Info     json.RawMessage `json:"info"`
	Servers  json.RawMessage `json:"servers"`
	Security json.RawMessage `json:"security"`
	// Paths goes by path and method, and Components by kind and name.
	Paths      sections `json:"paths"`
	Components sections `json:"components"`
}

type sections map[string]map[string]json.RawMessage

func (s sections) merge(other sections) error {
	for section, entries := range other {
		if s[section] == nil {
			s[section] = map[string]json.RawMessage{}
		}
		for name, entry := range entries {
			if s[section][name] != nil {
				return fmt.Errorf("%s %s is described twice", section, name)
			}
			s[section][name] = entry
		}
	}
	return nil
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
	files, err := fragments.ReadDir("openapi")
	if err != nil {
		return nil, err
	}
	var whole document
	paths, components := sections{}, sections{}
	for _, file := range files {
		// Decoding leaves alone what a fragment lacks, so the base's own parts stay.
		whole.Paths, whole.Components = nil, nil
		text, err := fragments.ReadFile("openapi/" + file.Name())
		if err == nil {
			err = json.Unmarshal(text, &whole)
		}
		err = cmp.Or(err, paths.merge(whole.Paths), components.merge(whole.Components))
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name(), err)
		}
	}
	whole.Paths, whole.Components = paths, components
	for _, target := range s.routes {
		method, path, _ := strings.Cut(strings.ReplaceAll(target.Pattern, "...}", "}"), " ")
		if method = strings.ToLower(method); paths[path][method] != nil {
			if paths[path][method], err = annotate(paths[path][method], path, target.Permission); err != nil {
				return nil, fmt.Errorf("%s: %w", target.Pattern, err)
			}
		}
	}
	return json.MarshalIndent(whole, "", "  ")
}

// annotate adds what the route itself knows: its group, and who may call it.
func annotate(operation json.RawMessage, path string, permission auth.Permission) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(operation, &fields); err != nil {
		return nil, err
	}
	// Lists of strings always encode.
	fields["tags"], _ = json.Marshal(strings.Split(path, "/")[1:2])
	fields["x-roles"], _ = json.Marshal(slices.DeleteFunc(auth.TokenRoles(), func(role auth.Role) bool { return !role.Can(permission) }))
	return json.Marshal(fields)
}
