package deliveries_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tallyhook/internal/deliveries"
)

func TestReadableChangesOnlySpacing(t *testing.T) {
	deep := strings.Repeat("[", 9000) + strings.Repeat("]", 9000)
	for body, want := range map[string]string{
		`{"b":1e400,"a":"\ud800","b":1.10}`: "{\n  \"b\": 1e400,\n  \"a\": \"\\ud800\",\n  \"b\": 1.10\n}",
		`{"cut":`:                           `{"cut":`,
		deep:                                deep,
	} {
		if got, whole := deliveries.Readable([]byte(body)); got != want || !whole {
			t.Errorf("%.40q is shown as %.80q", body, got)
		}
	}
	if got, whole := deliveries.Readable(make([]byte, 1<<20)); len(got) != deliveries.MaxShownBytes || whole {
		t.Errorf("%d bytes of 1 MiB are shown; whole: %t", len(got), whole)
	}
}

func TestDifferenceHoldsExactlyTheChangedLines(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		before, after, removed, added := []string{"start"}, []string{"start"}, []string{}, []string{}
		for i := range random.IntN(60) {
			switch line := "line " + strconv.Itoa(i); random.IntN(12) {
			case 0:
				before, removed = append(before, line), append(removed, line)
			case 1:
				after, added = append(after, line), append(added, line)
			default:
				before, after = append(before, line), append(after, line)
			}
		}
		var gotRemoved, gotAdded []string
		for _, line := range deliveries.Difference([]byte(strings.Join(before, "\n")), []byte(strings.Join(after, "\n"))) {
			if line.Removed {
				gotRemoved = append(gotRemoved, line.Text)
			} else if line.Added {
				gotAdded = append(gotAdded, line.Text)
			}
		}
		if !slices.Equal(gotRemoved, removed) || !slices.Equal(gotAdded, added) {
			t.Fatalf("removed %q and added %q, want %q and %q", gotRemoved, gotAdded, removed, added)
		}
	}
}
