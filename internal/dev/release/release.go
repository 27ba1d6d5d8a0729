// Package release keeps what each release stored and promised, so that tests can hold today's code to it.
// docs/development.md says how to add a release.
package release

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// RecordVariable, when set to a new release's number, makes the tests record the present code as that release.
const RecordVariable = "TALLYHOOK_RECORD_RELEASE"

// Release is the folder that holds one release's files.
type Release string

// Recorded returns the releases in an archive, which is a folder of numbered folders.
func Recorded(t testing.TB, archive string) (releases []Release) {
	t.Helper()
	folders, err := filepath.Glob(filepath.Join(archive, "[0-9]*"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("found no release in %s: %v", archive, err)
	}
	for _, folder := range folders {
		releases = append(releases, Release(folder))
	}
	return releases
}

// Next returns the folder in which to record the present code. It is thrown away
// unless RecordVariable is set, so that every test run proves that recording still works.
func Next(t testing.TB, archive string) Release {
	t.Helper()
	number := os.Getenv(RecordVariable)
	if number == "" {
		return Release(t.TempDir())
	}
	folder := filepath.Join(archive, number)
	if err := os.MkdirAll(folder, 0o755); err != nil {
		t.Fatal(err)
	}
	return Release(folder)
}

// Name is "release" and its number.
func (r Release) Name() string { return "release " + filepath.Base(string(r)) }

// Path is where one of the release's files is.
func (r Release) Path(name string) string { return filepath.Join(string(r), name) }

// Read returns one of the release's files.
func (r Release) Read(t testing.TB, name string) []byte {
	t.Helper()
	content, err := os.ReadFile(r.Path(name))
	if err != nil {
		t.Fatal(err)
	}
	return content
}

// Write adds a file to the release. What a release has recorded is never overwritten.
func (r Release) Write(t testing.TB, name string, content []byte) {
	t.Helper()
	if _, err := os.Stat(r.Path(name)); err == nil {
		t.Fatalf("%s is already recorded", r.Path(name))
	}
	if err := os.WriteFile(r.Path(name), content, 0o644); err != nil {
		t.Fatal(err)
	}
}

// Promises returns the lines of a file. A promise is one line that states one fact, such as a flag's type.
func (r Release) Promises(t testing.TB, name string) []string {
	t.Helper()
	return strings.Split(strings.TrimSuffix(string(r.Read(t, name)), "\n"), "\n")
}

// WritePromises adds a file that Promises can read.
func (r Release) WritePromises(t testing.TB, name string, promises []string) {
	t.Helper()
	r.Write(t, name, []byte(strings.Join(slices.Compact(slices.Sorted(slices.Values(promises))), "\n")+"\n"))
}

// Missing returns the promises that are not among those kept.
func Missing(promised, kept []string) []string {
	kept = slices.Sorted(slices.Values(kept))
	return slices.DeleteFunc(slices.Clone(promised), func(promise string) bool {
		_, found := slices.BinarySearch(kept, promise)
		return found
	})
}
