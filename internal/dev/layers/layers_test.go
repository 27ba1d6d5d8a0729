// Package layers_test checks that imports point only down the list of layers.
package layers_test

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
)

// layers runs from the top down. Each entry covers the packages beneath it.
var layers = [][]string{
	{"cmd", "examples"},
	{"internal/dev/chaos", "internal/dev/bench", "internal/dev/browsertest"},
	{"internal/dev/apptest", "internal/dev/testbed"},
	{"internal/demo"},
	{"internal/app"},
	{"internal/dashboard", "internal/api"},
	{"web/templates", "web/static"},
	{"internal/platform/route"},
	{"internal/metrics", "internal/verify"},
	{"internal/alerts", "internal/reports", "internal/retention"},
	{"internal/reconcile"},
	{"internal/deliveries"},
	{"internal/ledger"},
	{"internal/notify"},
	{"internal/tasks"},
	{"internal/sources"},
	{"internal/simulator"},
	{"internal/provider"},
	{"internal/export", "internal/sheet"},
	{"internal/auth"},
	{"internal/audit"},
	{"internal/payment", "internal/platform/listing", "internal/platform/keyring"},
	{"internal/postgres"},
	{"migrations", "internal/platform/fault", "internal/platform/plural", "internal/platform/wait"},
}

// depth returns the layer of a package, or -1.
func depth(pkg string) int {
	return slices.IndexFunc(layers, func(layer []string) bool {
		return slices.ContainsFunc(layer, func(entry string) bool { return strings.HasPrefix(pkg+"/", entry+"/") })
	})
}

func violations(t *testing.T, module fs.FS) (found []string) {
	t.Helper()
	err := fs.WalkDir(module, ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == ".":
			return err
		case entry.IsDir() && (entry.Name()[0] == '.' || slices.Contains([]string{"testdata", "tallyhook-data"}, entry.Name())):
			return fs.SkipDir
		case strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go"):
			found = append(found, fileViolations(t, module, file)...)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return found
}

func fileViolations(t *testing.T, module fs.FS, file string) (found []string) {
	t.Helper()
	own := depth(path.Dir(file))
	if own < 0 {
		return []string{file + " is in no layer"}
	}
	source, err := fs.ReadFile(module, file)
	if err != nil {
		t.Fatal(err)
	}
	parsed, err := parser.ParseFile(token.NewFileSet(), file, source, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	for _, spec := range parsed.Imports {
		if pkg, ours := strings.CutPrefix(strings.Trim(spec.Path.Value, `"`), "tallyhook/"); ours && depth(pkg) >= 0 && depth(pkg) < own {
			found = append(found, file+" imports "+pkg+", which is above it")
		}
	}
	return found
}

func TestImportsPointDown(t *testing.T) {
	for _, violation := range violations(t, os.DirFS("../../..")) {
		t.Error(violation)
	}
}

func TestTheCheckFindsViolations(t *testing.T) {
	upward := &fstest.MapFile{Data: []byte(`package p; import "tallyhook/internal/ledger"`)}
	got := violations(t, fstest.MapFS{
		"internal/api/down.go":      upward,
		"internal/audit/up.go":      upward,
		"internal/audit/up_test.go": upward,
		"internal/stray/stray.go":   upward,
	})
	want := []string{"internal/audit/up.go imports internal/ledger, which is above it", "internal/stray/stray.go is in no layer"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
