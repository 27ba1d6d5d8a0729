//go:build external

package export

import (
	"fmt"
	"math/rand/v2"
	"time"
)

// timesInZones is a workbook's worth of moments in each zone, with the text that a spreadsheet must show for each.
// They are every quarter of an hour around a change of the clocks, and random seconds of 60 years, all with fractions of a second.
func timesInZones() (documents map[string]Document, shown map[string][]string, err error) {
	random := rand.New(rand.NewPCG(1, 2))
	documents, shown = map[string]Document{}, map[string][]string{}
	for i, name := range []string{"UTC", "America/New_York", "Asia/Kathmandu"} {
		zone, err := time.LoadLocation(name)
		if err != nil {
			return nil, nil, err
		}
		file := fmt.Sprint("times", i)
		var rows []Row
		for n := range 400 {
			moment := time.Date(2026, time.November, 1, 0, 15*n, 0, 0, time.UTC)
			if n >= 100 {
				moment = time.Unix(random.Int64N(60*365*secondsPerDay), 0)
			}
			moment = moment.Add([]time.Duration{0, time.Microsecond, 500 * time.Millisecond, time.Second - 1}[random.IntN(4)])
			rows, shown[file] = append(rows, Row{Time(moment)}), append(shown[file], moment.In(zone).Format(time.DateTime))
		}
		documents[file] = Document{Zone: zone, Columns: []Column{{Name: "time", Kind: KindTime}}, Rows: stream(len(rows), func(i int) Row { return rows[i] })}
	}
	return documents, shown, nil
}
