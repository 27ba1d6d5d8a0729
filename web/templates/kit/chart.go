package kit

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/shopspring/decimal"

	"tallyhook/internal/platform/plural"
)

// Chart is a stacked bar chart. Values are decimals, so that amounts stay exact; negative ones stack downwards from zero.
type Chart struct {
	// Label says what the chart shows.
	Label string
	// Unit follows each value, such as "USD". It may be empty.
	Unit   string
	Series []ChartSeries
	Bars   []ChartBar
}

// ChartSeries is one layer of the bars. Give each a different tone.
type ChartSeries struct {
	Label string
	Tone  Tone
}

// ChartBar is one bar, with a value for each series. Keep its label short. URL, if set, opens its rows.
type ChartBar struct {
	Label, URL string
	Values     []decimal.Decimal
}

// The plot's geometry. Heights are pixels and widths are percentages, so that text keeps its size on a phone.
const (
	plotTop      = 8
	plotHeight   = 160
	chartTicks   = 4
	tickHeight   = plotHeight / chartTicks
	chartLabels  = 8
	barFill      = 0.72
	thinnestPart = 1.5
)

type chartTick struct {
	label, y string
	zero     bool
}

type chartPart struct {
	tone      Tone
	y, height string
}

type drawnBar struct {
	ChartBar
	summary                            string
	slotX, slotWidth, x, width, middle string
	parts                              []chartPart
	// labelled bars have their label on the axis; a phone leaves out the minor ones.
	labelled, minor bool
}

// chartScale is the step between two ticks, and how many of the chartTicks steps lie below zero.
type chartScale struct {
	step  decimal.Decimal
	below int
}

// scale has the smallest round step with which every bar fits.
func (c Chart) scale() chartScale {
	highest, deepest, whole := decimal.Zero, decimal.Zero, true
	for _, bar := range c.Bars {
		up, down := decimal.Zero, decimal.Zero
		for _, value := range bar.Values {
			up, down, whole = up.Add(decimal.Max(value, decimal.Zero)), down.Sub(decimal.Min(value, decimal.Zero)), whole && value.IsInteger()
		}
		highest, deepest = decimal.Max(highest, up), decimal.Max(deepest, down)
	}
	exponent := int32(0)
	if !whole {
		exponent = min(highest.Exponent(), deepest.Exponent())
	}
	for ; ; exponent++ {
		for _, digit := range []int64{1, 2, 3, 5} {
			reaches := func(steps int, value decimal.Decimal) bool {
				return decimal.New(digit*int64(steps), exponent).GreaterThanOrEqual(value)
			}
			for below := range chartTicks + 1 {
				if reaches(below, deepest) && reaches(chartTicks-below, highest) {
					return chartScale{decimal.New(digit, exponent), below}
				}
			}
		}
	}
}

func (c Chart) ticks() []chartTick {
	scale := c.scale()
	ticks := make([]chartTick, chartTicks+1)
	for i := range ticks {
		ticks[i] = chartTick{
			label: plural.GroupThousands(scale.step.Mul(decimal.NewFromInt(int64(i - scale.below))).String()),
			y:     strconv.Itoa(plotTop + plotHeight - i*tickHeight),
			zero:  i == scale.below,
		}
	}
	return ticks
}

func (c Chart) axisWidth() string {
	const digitWidth, gap = 7, 8
	longest := 0
	for _, tick := range c.ticks() {
		longest = max(longest, len(tick.label))
	}
	return strconv.Itoa(longest*digitWidth + gap)
}

func (c Chart) drawnBars() []drawnBar {
	scale := c.scale()
	slot := 100 / float64(len(c.Bars))
	every := (len(c.Bars) + chartLabels - 1) / chartLabels
	percent := func(slots float64) string { return fmt.Sprintf("%.3f%%", slots*slot) }
	bars := make([]drawnBar, len(c.Bars))
	for i, bar := range c.Bars {
		left := float64(i)
		bars[i] = drawnBar{
			ChartBar: bar, summary: c.summary(bar), parts: c.parts(bar, scale),
			slotX: percent(left), slotWidth: percent(1), x: percent(left + (1-barFill)/2), width: percent(barFill), middle: percent(left + 0.5),
			labelled: i%every == every/2, minor: i/every%2 == 1,
		}
	}
	return bars
}

func (c Chart) parts(bar ChartBar, scale chartScale) []chartPart {
	var parts []chartPart
	top := float64(plotTop + plotHeight - scale.below*tickHeight)
	bottom := top
	for i, value := range bar.Values[:min(len(bar.Values), len(c.Series))] {
		if value.IsZero() {
			continue
		}
		height, y := max(value.Abs().Div(scale.step).InexactFloat64()*tickHeight, thinnestPart), bottom
		if value.IsPositive() {
			top -= height
			y = top
		} else {
			bottom += height
		}
		parts = append(parts, chartPart{tone: c.Series[i].Tone, y: fmt.Sprintf("%.1f", y), height: fmt.Sprintf("%.1f", height)})
	}
	return parts
}

func (c Chart) summary(bar ChartBar) string {
	var values []string
	for i, value := range bar.Values[:min(len(bar.Values), len(c.Series))] {
		if !value.IsZero() {
			written := plural.GroupThousands(value.StringFixed(max(0, -value.Exponent())))
			values = append(values, strings.TrimSpace(c.Series[i].Label+" "+written+" "+c.Unit))
		}
	}
	if len(values) == 0 {
		return bar.Label + ": none"
	}
	return bar.Label + ": " + strings.Join(values, "; ")
}
