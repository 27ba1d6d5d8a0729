package sheet

import (
	"strings"
	"testing"
	"time"

	"github.com/xuri/excelize/v2"

	"tallyhook/internal/platform/fault"
)

func joinedTimeOf(t *testing.T, content, chosenZone string) (time.Time, error) {
	t.Helper()
	file, err := Spool(strings.NewReader(content))
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	zone, err := time.LoadLocation(chosenZone)
	if err != nil {
		t.Fatal(err)
	}
	table, err := file.Table([]Column{{Name: "date", Aliases: []string{"created utc"}}, {Name: "time"}, {Name: "zone"}}, Options{Zone: zone})
	if err != nil {
		t.Fatal(err)
	}
	for row, err := range table.Rows() {
		if err != nil {
			t.Fatal(err)
		}
		return row.JoinedTime("date", "time", "zone")
	}
	t.Fatal("the file has no row")
	return time.Time{}, nil
}

func TestATimeIsJoinedFromItsColumns(t *testing.T) {
	workbook := excelize.NewFile()
	for cell, value := range map[string]any{"A1": "date", "B1": "time", "A2": time.Date(2026, 7, 20, 0, 0, 0, 0, time.UTC), "B2": 0.75} {
		if err := workbook.SetCellValue("Sheet1", cell, value); err != nil {
			t.Fatal(err)
		}
	}
	saved, err := workbook.WriteToBuffer()
	if err != nil {
		t.Fatal(err)
	}
	const header = "date,time,zone\n"
	for _, c := range []struct{ content, chosen, want string }{
		{header + "20/07/2026,9:05:00,PDT", "UTC", "2026-07-20 16:05:00"},
		{header + "20/07/2026,9:05 PM,Europe/Madrid", "UTC", "2026-07-20 19:05:00"},
		{header + "20/07/2026,09:05:00,GMT+03:00", "UTC", "2026-07-20 06:05:00"},
		{header + "2026-07-20 09:05:00,,cest.", "Asia/Tokyo", "2026-07-20 07:05:00"},
		{header + "2026-01-20,09:05:00,CST", "America/Chicago", "2026-01-20 15:05:00"},
		{header + "2026-07-20,09:05:00,", "Europe/Istanbul", "2026-07-20 06:05:00"},
		{"Created (UTC),zone\n2026-07-20 09:05,", "Europe/Istanbul", "2026-07-20 09:05:00"},
		{saved.String(), "UTC", "2026-07-20 18:00:00"},
	} {
		if at, err := joinedTimeOf(t, c.content, c.chosen); err != nil || at.UTC().Format(time.DateTime) != c.want {
			t.Errorf("%.60q is %v (%v), want %s", c.content, at.UTC(), err, c.want)
		}
	}
	_, err = joinedTimeOf(t, header+"2026-01-20,09:05:00,CST", "UTC")
	wantFault(t, err, fault.Invalid, "does not name one time zone")
	_, err = joinedTimeOf(t, header+"2026-01-20,25:05,UTC", "UTC")
	wantFault(t, err, fault.Invalid, "is not a time of day")
}
