// Package expect holds the assertions that tests of several packages share.
package expect

import (
	"strings"
	"testing"
	"time"
)

// patience is how long Eventually waits. It is generous because only a failing test pays it.
const patience = 2 * time.Minute

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Error ends the test unless err says something.
func Error(t testing.TB, err error, saying string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), saying) {
		t.Fatalf("got error %v, want one saying %q", err, saying)
	}
}

// Eventually waits until something has happened.
func Eventually(t testing.TB, what string, happened func() bool) {
	t.Helper()
	// Asking ever less often leaves the processor to the work that is waited for.
	for began := time.Now(); !happened(); time.Sleep(min(10*time.Millisecond+time.Since(began)/8, 200*time.Millisecond)) {
		if time.Since(began) > patience {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}
