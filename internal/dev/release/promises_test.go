package release_test

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"tallyhook/internal/dev/apptest"
	"tallyhook/internal/dev/dashboardtest"
	"tallyhook/internal/dev/release"
	"tallyhook/internal/ledger/rules"
	"tallyhook/internal/provider"
	"tallyhook/internal/provider/catalog"
	"tallyhook/migrations"
)

func TestEveryReleasesPromisesAreKept(t *testing.T) {
	t.Parallel()
	present := release.Next(t, archive)
	record(t, present)
	for _, earlier := range release.Recorded(t, archive) {
		broken := release.Missing(earlier.Promises(t, "promises.txt"), present.Promises(t, "promises.txt"))
		for _, promise := range append(broken, apiBreaks(earlier.Read(t, "openapi.json"), present.Read(t, "openapi.json"))...) {
			t.Errorf("%s promised: %s", earlier.Name(), promise)
		}
	}
}

func TestTheCompatibilityTestFindsBreaks(t *testing.T) {
	t.Parallel()
	released := release.Recorded(t, archive)[0].Read(t, "openapi.json")
	for _, change := range []struct{ before, after, broken string }{
		{`"/alerts"`, `"/alarms"`, "GET /alerts is listAlerts"},
		{`"name":"event_id"`, `"name":"event"`, "GET /deliveries takes query event_id as string"},
		{`"latency_ms":{"type":"number"}`, `"latency_ms":{"type":"string"}`, "GET /deliveries/{id} answers 200 .latency_ms as number"},
		{`"tx_hash":{"type":"string"}`, `"tx_hash":{"type":["string","null"]}`, "GET /payments answers 200 .data[].tx_hash as string"},
		{`"underpaid",`, ``, `GET /payments takes query state of "underpaid"`},
		{`"default":24`, `"default":12`, "PUT /sources/{name} takes body .reconcile_every_hours by default 24"},
		{`"required":["url"]`, `"required":["url","secret"]`, "it was not so that PUT /destinations/{name} requires body .secret"},
	} {
		changed := strings.ReplaceAll(string(released), change.before, change.after)
		if broken := apiBreaks(released, []byte(changed)); !slices.Contains(broken, change.broken) {
			t.Errorf("%s in place of %s breaks only %q", change.after, change.before, broken)
		}
	}
	added := strings.ReplaceAll(string(released), `"tx_hash":`, `"paid_at":{"type":"string"},"tx_hash":`)
	if broken := apiBreaks(released, []byte(added)); len(broken) > 0 {
		t.Errorf("a new field breaks %q", broken)
	}

	sent := func(body string) []string { return notificationPromises([]provider.Request{{Body: []byte(body)}}) }
	if broken := release.Missing(sent(`{"data":{"amount":"5"}}`), sent(`{"data":{"amount":5}}`)); !slices.Equal(broken, []string{"notification has .data.amount as String"}) {
		t.Errorf("an amount that becomes a number breaks %q", broken)
	}
	exported := func(body string) []string { return exportPromises(t, reply{"/exports/credits.csv", body}) }
	if broken := release.Missing(exported("id,amount\n1,2.50"), exported("id,kind,amount\n1,credit,2.50")); len(broken) != 2 {
		t.Errorf("a column that moves breaks %q", broken)
	}
}

// notificationPromises are the headers, fields and types of what the shop was sent.
func notificationPromises(sent []provider.Request) (promises []string) {
	var addFields func(at string, value gjson.Result)
	addFields = func(at string, value gjson.Result) {
		if !value.IsObject() {
			promises = append(promises, fmt.Sprintf("notification has %s as %s", at, strings.NewReplacer("True", "Boolean", "False", "Boolean").Replace(value.Type.String())))
			return
		}
		for name, field := range value.Map() {
			addFields(at+"."+name, field)
		}
	}
	for _, request := range sent {
		kind := "forwarded event"
		if request.Header.Get("Tallyhook-Source") == "" {
			kind = "notification"
			addFields("", gjson.ParseBytes(request.Body))
		}
		for name := range request.Header {
			promises = append(promises, kind+" has the header "+name)
		}
	}
	for _, name := range rules.MessageTypes() {
		promises = append(promises, "notification may be "+name)
	}
	return promises
}

// metricPromises are the names, types and labels of the product's own metrics.
func metricPromises(t *testing.T, siteURL string) (promises []string) {
	header := http.Header{"Authorization": {"Bearer " + apptest.AdminToken}}
	page := dashboardtest.NewVisitor(t, siteURL).Send(http.MethodGet, "/metrics", header, nil).Expect(http.StatusOK).Body
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (tallyhook_\w+) (\w+)`).FindAllStringSubmatch(page, -1) {
		promises = append(promises, "metric "+match[1]+" is a "+match[2])
	}
	for _, series := range regexp.MustCompile(`(?m)^(tallyhook_\w+)\{(.*)\}`).FindAllStringSubmatch(page, -1) {
		for _, label := range regexp.MustCompile(`(\w+)="`).FindAllStringSubmatch(series[2], -1) {
			promises = append(promises, "metric "+series[1]+" has the label "+label[1])
		}
	}
	return promises
}

// storedPromises are the export columns, the providers' settings, and the text of each migration.
func storedPromises(t *testing.T, replies []reply) (promises []string) {
	for _, file := range replies {
		if file.isCSV() {
			promises = append(promises, exportPromises(t, file)...)
		}
	}
	for _, definition := range catalog.All() {
		promises = append(promises, "provider "+definition.Name)
		for _, setting := range definition.Settings {
			promises = append(promises, fmt.Sprintf("provider %s has the setting %s, by default %q", definition.Name, setting.Name, setting.Default))
			for _, choice := range setting.Choices {
				promises = append(promises, fmt.Sprintf("provider %s takes %s of %q", definition.Name, setting.Name, choice))
			}
		}
	}
	for _, name := range apptest.Must(fs.Glob(migrations.Files, "*.sql"))(t) {
		promises = append(promises, fmt.Sprintf("migration %s has the SHA-256 %x", name, sha256.Sum256(apptest.Must(fs.ReadFile(migrations.Files, name))(t))))
	}
	return promises
}

// exportPromises include each column's position, since scripts read CSV by position too.
func exportPromises(t *testing.T, file reply) (promises []string) {
	name, _, _ := strings.Cut(strings.TrimPrefix(file.Path, "/exports/"), "?")
	types := map[string]*regexp.Regexp{
		"numbers": regexp.MustCompile(`^-?\d+(\.\d+)?$`), "booleans": regexp.MustCompile(`^(true|false)$`),
		"times": regexp.MustCompile(`^\d{4}-\d\d-\d\d[T ]\d\d:`),
	}
	rows := readCSV(t, file)
	for i, heading := range rows[0] {
		column := fmt.Sprintf("export %s column %02d is %s", name, i+1, heading)
		promises = append(promises, column)
		for kind, pattern := range types {
			if slices.ContainsFunc(rows[1:], func(row []string) bool { return pattern.MatchString(row[i]) }) {
				promises = append(promises, column+", and holds "+kind)
			}
		}
	}
	return promises
}
