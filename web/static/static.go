// Package static holds the style sheets, script and logo, embedded in the program.
package static

import (
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"io/fs"
	"net/http"
	"strings"
	"sync"
)

// Prefix is the path that the files are served under.
const Prefix = "/static/"

//go:embed *.css *.js *.svg
var files embed.FS

// version changes with the content of any file, so that browsers can cache them for good.
var version = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "*") // Reading embedded files cannot fail.
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

// Address is where a page finds a file.
func Address(name string) string { return Prefix + name + "?v=" + version() }

// Stylesheets are the addresses of the style sheets: the kit's in order, then those of single pages.
func Stylesheets() []string {
	pages, _ := fs.Glob(files, "page-*.css")
	names := append([]string{"base.css", "layout.css", "controls.css", "filters.css", "tables.css", "content.css"}, pages...)
	for i, name := range names {
		names[i] = Address(name)
	}
	return names
}

// Handler serves the files.
func Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := strings.TrimPrefix(r.URL.Path, Prefix)
		if !fs.ValidPath(name) {
			http.NotFound(w, r)
			return
		}
		// During an upgrade, an old copy of the server must not answer for the new version for good.
		if r.URL.Query().Get("v") == version() {
			w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
		}
		http.ServeFileFS(w, r, files, name)
	})
}
