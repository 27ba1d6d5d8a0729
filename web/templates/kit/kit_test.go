package kit

import (
	"testing"
	"time"

	"github.com/shopspring/decimal"
)

func TestFormatting(t *testing.T) {
	ctx := WithVisit(t.Context(), Visit{Zone: time.FixedZone("+03", 3*60*60)})
	for got, want := range map[string]string{
		FormatTime(ctx, time.Date(2026, 11, 30, 21, 30, 0, 0, time.UTC)): "2026-12-01 00:30:00 UTC+03",
		FormatCount(-123456):                    "-123,456",
		Plural(1000, "row", "rows"):             "1,000 rows",
		FormatDuration(1400 * time.Microsecond): "1.4 ms",
		FormatDuration(72 * time.Hour):          "3 days",
		Humanize("unknown_order"):               "Unknown order",
		Printable("a\x00\xff"):                  "a\uFFFD\uFFFD",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestChartScalesToRoundNumbers(t *testing.T) {
	for value, top := range map[string]string{"0": "4", "-7": "0", "3": "4", "1100": "1,200", "0.00031": "0.0004", "19.99": "20"} {
		chart := Chart{Series: []ChartSeries{{Label: "Credited"}}, Bars: []ChartBar{{Values: []decimal.Decimal{decimal.RequireFromString(value)}}}}
		if got := chart.ticks()[chartTicks].label; got != top {
			t.Errorf("the axis for %s ends at %s, want %s", value, got, top)
		}
	}
	if bars := (Chart{}).drawnBars(); len(bars) != 0 {
		t.Errorf("an empty chart has %d bars", len(bars))
	}
}

func TestANegativeBarHangsFromTheZeroLine(t *testing.T) {
	chart := Chart{Series: []ChartSeries{{Label: "Net"}}, Bars: []ChartBar{
		{Values: []decimal.Decimal{decimal.NewFromInt(100)}}, {Values: []decimal.Decimal{decimal.NewFromInt(-250)}},
	}}
	if ticks := chart.ticks(); ticks[0].label != "-300" || ticks[3] != (chartTick{"0", "48", true}) {
		t.Errorf("the axis is %v", ticks)
	}
	bars := chart.drawnBars()
	if up, down := bars[0].parts[0], bars[1].parts[0]; up != (chartPart{y: "8.0", height: "40.0"}) || down != (chartPart{y: "48.0", height: "100.0"}) {
		t.Errorf("the bars are %v and %v", up, down)
	}
}
