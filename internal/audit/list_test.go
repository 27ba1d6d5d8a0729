package audit_test

import (
	"net/url"
	"slices"
	"strconv"
	"testing"
	"time"

	"tallyhook/internal/audit"
	"tallyhook/internal/dev/pgtest"
	"tallyhook/internal/platform/listing"
)

func TestListFiltersAndPages(t *testing.T) {
	pool := pgtest.New(t)
	for i, actor := range []audit.Actor{"b", "a", "b", "b"} {
		if err := audit.Record(t.Context(), pool, audit.Action{Actor: actor, Name: "note.add", Subject: strconv.Itoa(i)}); err != nil {
			t.Fatal(err)
		}
	}
	filter, err := listing.Parse(url.Values{"actor": {" b "}, "from": {"2020-01-01"}}, time.UTC, audit.ReadFilter)
	if err != nil {
		t.Fatal(err)
	}
	var subjects []string
	request := listing.Request{Limit: 2}
	for range 2 {
		page, err := audit.List(t.Context(), pool, filter, request)
		if err != nil {
			t.Fatal(err)
		}
		for _, entry := range page.Rows {
			subjects = append(subjects, entry.Subject)
		}
		request.After = page.Next
	}
	if !slices.Equal(subjects, []string{"3", "2", "0"}) || !request.After.IsZero() {
		t.Errorf("listed %v, then %v", subjects, request.After)
	}
	choices, err := audit.FilterChoices(t.Context(), pool)
	if err != nil || !slices.Equal(choices.Actors, []string{"a", "b"}) || !slices.Equal(choices.Actions, []string{"note.add"}) {
		t.Errorf("choices: %+v, %v", choices, err)
	}
}

func TestEntriesCannotBeChanged(t *testing.T) {
	pool := pgtest.New(t)
	for _, statement := range []string{`UPDATE audit_entries SET actor = ''`, `DELETE FROM audit_entries`, `TRUNCATE audit_entries`} {
		if _, err := pool.Exec(t.Context(), statement); err == nil {
			t.Errorf("%s was allowed", statement)
		}
	}
}

func TestChangesKeepEveryDigit(t *testing.T) {
	entry := audit.Entry{Before: `{"price":{"amount":"1.50"},"gone":null}`, After: `{"price":{"amount":"2"},"id":9007199254740993}`}
	want := []audit.Change{{Field: "id", After: "9007199254740993"}, {Field: "price.amount", Before: "1.50", After: "2"}}
	if got := entry.Changes(); !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
}
