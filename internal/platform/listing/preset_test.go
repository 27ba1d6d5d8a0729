package listing_test

import (
	"net/url"
	"testing"
	"time"

	"tallyhook/internal/platform/fault"
	"tallyhook/internal/platform/listing"
)

func TestPresetsFollowTheCalendarOfTheZone(t *testing.T) {
	// It is still February in UTC.
	now := time.Date(2028, time.March, 1, 1, 30, 0, 0, time.FixedZone("", 3*60*60))
	for preset, want := range map[listing.Preset]string{
		listing.LastHour:    "paid_from=2028-02-29T21%3A30%3A00Z",
		listing.Last24Hours: "paid_from=2028-02-28T22%3A30%3A00Z",
		listing.Today:       "paid_from=2028-03-01&paid_to=2028-03-02",
		listing.Yesterday:   "paid_from=2028-02-29&paid_to=2028-03-01",
		listing.Last7Days:   "paid_from=2028-02-24&paid_to=2028-03-02",
		listing.Last30Days:  "paid_from=2028-02-01&paid_to=2028-03-02",
		listing.ThisMonth:   "paid_from=2028-03-01&paid_to=2028-04-01",
		listing.LastMonth:   "paid_from=2028-02-01&paid_to=2028-03-01",
		listing.ThisYear:    "paid_from=2028-01-01&paid_to=2029-01-01",
		listing.LastYear:    "paid_from=2027-01-01&paid_to=2028-01-01",
	} {
		if got, err := listing.ExpandPresets(url.Values{"paid_period": {string(preset)}}, now); err != nil || got.Encode() != want {
			t.Errorf("%s: %s, %v", preset, got.Encode(), err)
		}
	}
	if _, err := listing.ExpandPresets(url.Values{"period": {"soon"}}, now); fault.FieldOf(err) != "period" {
		t.Errorf("an unknown preset: %v", err)
	}
}

func TestASubmittedFormMeansWhatItShows(t *testing.T) {
	for sent, want := range map[string]string{
		"q=&source=a&id=1&id=2":                           "id=1&id=2&source=a",
		"from=2028-01-01":                                 "from=2028-01-01",
		"period=custom&from=2028-01-01&to=":               "from=2028-01-01",
		"period=&from=2028-01-01&to=2028-02-01":           "",
		"period=today&from=2028-01-01&paid_to=2028-02-01": "paid_to=2028-02-01&period=today",
	} {
		query, err := url.ParseQuery(sent)
		if got := listing.Submitted(query).Encode(); err != nil || got != want {
			t.Errorf("%s: %s, %v", sent, got, err)
		}
	}
}
