package pgbin

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
)

func TestDownloadRefusesAnArchiveWithAnotherChecksum(t *testing.T) {
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte("not the published archive"))
	}))
	defer mirror.Close()
	cache := t.TempDir()
	_, err := download(t.Context(), downloadedMajor, cache, mirror.URL)
	if err == nil || !strings.Contains(err.Error(), "SHA-256 mismatch") {
		t.Fatalf("got %v", err)
	}
	if unpacked, _ := filepath.Glob(filepath.Join(cache, "*", "*")); len(unpacked) > 0 {
		t.Fatalf("unpacked %v", unpacked)
	}
}

func TestAMissingVersionSaysWhatToInstall(t *testing.T) {
	t.Setenv(DirVariable, "")
	_, err := Find(t.Context(), "postgres", 99)
	if err == nil || !strings.Contains(err.Error(), "apt-get install postgresql-99") {
		t.Fatalf("got %v", err)
	}
}

func TestAChosenFolderIsTheOnlyOneTried(t *testing.T) {
	t.Setenv(DirVariable, t.TempDir())
	_, err := Find(t.Context(), "postgres", 0)
	if err == nil || !strings.Contains(err.Error(), "which has no postgres") {
		t.Fatalf("got %v", err)
	}
}
