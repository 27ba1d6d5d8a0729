package bench

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/expect"
	"tallyhook/internal/platform/listing"
)

func TestEveryListAndFilterIsTimed(t *testing.T) {
	addresses := apptest.Must(pageAddresses())(t)
	filtered, found := regexp.MustCompile(`"GET (\S+)".* Filtered\(`), 0
	for _, file := range apptest.Must(filepath.Glob("../../dashboard/*.go"))(t) {
		if strings.HasSuffix(file, "_test.go") {
			continue
		}
		for _, route := range filtered.FindAllStringSubmatch(string(apptest.Must(os.ReadFile(file))(t)), -1) {
			if found++; !slices.Contains(addresses, route[1]) {
				t.Errorf("the benchmark does not time the list %s", route[1])
			}
		}
	}
	if found == 0 {
		t.Error("no list was found among the dashboard's routes")
	}

	_, err := list{"/payments", []listing.Parameter{{Name: "id"}}, "order_id=1"}.addresses()
	expect.Error(t, err, "its filter id")
}
