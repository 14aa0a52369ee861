package console

import (
	"fmt"
	"math"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// chart is drawn in percentages of its plot, so that it fills any width while its text keeps its size.
type chart struct {
	Name    string
	Empty   bool
	Figures []figure
	Legend  []figure
	X, Y    []tick
	// Slots are the buckets, with what to say under the pointer.
	Slots []shape
	Bars  []shape
	// Mean, Max and Area are paths in a box of 100 by 100. Dots mark the values where there are few.
	Mean, Max, Area string
	Dots            []shape
}

type figure struct{ Class, Label, Value string }

type tick struct {
	At    percent
	Label string
}

type shape struct {
	X, Y, Width, Height percent
	Class, Tip          string
}

type percent float64

func (p percent) String() string { return fmt.Sprintf("%.2f%%", float64(p)) }

// newChart returns the frame of a chart: its time axis, and a slot for each bucket.
func (v *viewer) newChart(name string, data api.Chart) chart {
	c := chart{Name: name, X: v.timeAxis(data)}
	width := 100 / percent(len(data.Buckets))
	for i, b := range data.Buckets {
		until := v.local(b.From + data.StepMs).Format("15:04:05")
		c.Slots = append(c.Slots, shape{X: percent(i) * width, Width: width, Tip: v.clock(b.From) + " – " + until + " " + v.offset(b.From)})
	}
	return c
}

var stacked = []protocol.Outcome{protocol.Failed, protocol.Cancelled, protocol.Skipped, protocol.Succeeded}

func (v *viewer) outcomesChart(data api.Chart) chart {
	c := v.newChart("outcomes", data)
	totals, all, highest := map[protocol.Outcome]int{}, 0, 0
	for _, b := range data.Buckets {
		highest = max(highest, b.Succeeded+b.Failed+b.Skipped+b.Cancelled)
	}
	var top float64
	c.Y, top = valueAxis(int64(highest), nil, func(n int64) string { return number(int(n)) })
	for i, b := range data.Buckets {
		slot, y := &c.Slots[i], percent(100)
		counts := map[protocol.Outcome]int{
			protocol.Succeeded: b.Succeeded, protocol.Failed: b.Failed, protocol.Skipped: b.Skipped, protocol.Cancelled: b.Cancelled}
		for _, outcome := range stacked {
			n := counts[outcome]
			if n == 0 {
				continue
			}
			// One failure among thousands of runs must still be seen.
			height := min(max(percent(100*float64(n)/top), 2.5), y)
			y -= height
			c.Bars = append(c.Bars, shape{X: slot.X + slot.Width*.14, Y: y, Width: slot.Width * .72, Height: height, Class: string(outcome)})
			slot.Tip += "\n" + v.name("status", outcome) + "\t" + number(n)
			totals[outcome] += n
			all += n
		}
		if y == 100 {
			slot.Tip += "\n" + v.say("chart.none")
		}
	}
	c.Empty = all == 0
	c.Figures = []figure{{Label: v.say("chart.runs"), Value: number(all)}}
	if all > 0 {
		// A run that was skipped or cancelled has not done its work either. Rounded down, so that only a clean record reads 100%.
		rate := float64(1000*totals[protocol.Succeeded]/all) / 10
		c.Figures = append(c.Figures, figure{Label: v.say("chart.rate"), Value: fmt.Sprint(rate, "%")})
	}
	for _, outcome := range outcomes {
		c.Legend = append(c.Legend, figure{string(outcome), v.name("status", outcome), number(totals[outcome])})
	}
	return c
}

func (v *viewer) spreadChart(name string, data api.Chart, of func(wire.Bucket) wire.Spread) chart {
	c := v.newChart(name, data)
	var all wire.Spread
	for _, b := range data.Buckets {
		all.Add(of(b))
	}
	if c.Empty = all.Count == 0; c.Empty {
		return c
	}
	var top float64
	c.Y, top = valueAxis(all.MaxMs, timeSteps, v.duration)
	height := func(ms int64) percent { return percent(100 - 100*float64(max(ms, 0))/top) }
	var means, peaks []string
	for i, b := range data.Buckets {
		s, slot := of(b), &c.Slots[i]
		if s.Count == 0 {
			slot.Tip += "\n" + v.say("chart.none")
			continue
		}
		x, mean := slot.X+slot.Width/2, s.SumMs/int64(s.Count)
		means = append(means, fmt.Sprintf("%.2f %.2f", x, height(mean)))
		peaks = append(peaks, fmt.Sprintf("%.2f %.2f", x, height(s.MaxMs)))
		c.Dots = append(c.Dots, shape{X: x, Y: height(s.MaxMs), Class: "max"}, shape{X: x, Y: height(mean), Class: "mean"})
		slot.Tip += fmt.Sprintf("\n%s\t%s\n%s\t%s", v.say("chart.mean"), v.duration(mean), v.say("chart.max"), v.duration(s.MaxMs))
	}
	c.Mean, c.Max = "M"+strings.Join(means, "L"), "M"+strings.Join(peaks, "L")
	c.Area = fmt.Sprintf("%sV100H%.2fZ", c.Mean, c.Dots[0].X)
	if len(means) > len(data.Buckets)/2 {
		c.Dots = nil
	}
	c.Figures = []figure{{"mean", v.say("chart.mean"), v.duration(all.SumMs / int64(all.Count))}, {"max", v.say("chart.max"), v.duration(all.MaxMs)}}
	return c
}

// timeSteps are the round lengths of time.
var timeSteps = []int64{1, 2, 5, 10, 20, 50, 100, 200, 500, second, 2 * second, 5 * second, 10 * second, 20 * second,
	minute, 2 * minute, 5 * minute, 10 * minute, 20 * minute, hour, 2 * hour, 4 * hour, 12 * hour, day}

// roundStep returns the first of steps that is at least least, or else the like among 1, 2, 5, 10, 20… times the last.
func roundStep(least float64, steps []int64) int64 {
	unit := int64(1)
	for _, unit = range steps {
		if float64(unit) >= least {
			return unit
		}
	}
	for ; ; unit *= 10 {
		for _, factor := range []int64{1, 2, 5} {
			if float64(unit*factor) >= least {
				return unit * factor
			}
		}
	}
}

// valueAxis returns up to five round ticks from 0 to top, which is at least highest.
func valueAxis(highest int64, steps []int64, label func(int64) string) (ticks []tick, top float64) {
	step := roundStep(float64(highest)/4, steps)
	top = float64(step) * max(math.Ceil(float64(highest)/float64(step)), 1)
	ticks = []tick{{100, "0"}}
	for value := step; float64(value) <= top; value += step {
		ticks = append(ticks, tick{percent(100 - 100*float64(value)/top), label(value)})
	}
	return ticks, top
}

// timeAxis has its ticks at times that are round in the viewer's zone.
func (v *viewer) timeAxis(data api.Chart) (ticks []tick) {
	if len(data.Buckets) == 0 || data.StepMs <= 0 {
		return nil
	}
	from, span := data.Buckets[0].From, data.StepMs*int64(len(data.Buckets))
	step, layout := roundStep(float64(span)/7, timeSteps), "15:04"
	if step >= day {
		layout = "01-02"
	}
	_, offset := v.local(from).Zone()
	for at := from - (from+int64(offset)*second)%step; at <= from+span; at += step {
		// A label at the very edge would be cut off.
		if x := percent(100 * float64(at-from) / float64(span)); x > 2 && x < 98 {
			ticks = append(ticks, tick{x, v.local(at).Format(layout)})
		}
	}
	return ticks
}
