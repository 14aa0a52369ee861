package inspect

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
)

const (
	chartBuckets = 60
	minWindow    = time.Minute
	maxWindow    = 31 * 24 * time.Hour
	// maxWalked is about how many skipped instants a chart counts one by one.
	maxWalked = 500_000
)

// charts lets the people who look at the same chart share its queries.
type charts = singleflight.Group

// Chart implements [api.Service].
func (in *Inspector) Chart(ctx context.Context, q api.ChartQuery) (api.Chart, error) {
	window := cmp.Or(q.WindowMs, time.Hour.Milliseconds())
	if window < minWindow.Milliseconds() || window > maxWindow.Milliseconds() {
		return api.Chart{}, refuse(api.Invalid, "a chart's window is from a minute to 31 days")
	}
	services := in.tasks().services
	if q.TaskID != "" {
		e, err := in.task(q.TaskID)
		if err != nil {
			return api.Chart{}, err
		}
		services = []string{e.ExecutorService}
	}
	chart, _, _ := in.charts.Do(q.TaskID+"@"+strconv.FormatInt(window, 10), func() (any, error) {
		step := window / chartBuckets
		query := wire.ChartQuery{TaskID: q.TaskID, From: (now()/step + 1 - chartBuckets) * step, StepMs: step, Buckets: chartBuckets, Stretches: true}
		return in.chart(context.WithoutCancel(ctx), services, query), nil
	})
	return chart.(api.Chart), nil
}

func (in *Inspector) chart(ctx context.Context, services []string, q wire.ChartQuery) api.Chart {
	answers, gaps := in.histories(ctx, services, func(string) wire.History { return wire.History{Chart: &q} })
	chart := api.Chart{StepMs: q.StepMs, Buckets: make([]wire.Bucket, q.Buckets), Missing: gaps}
	for i := range chart.Buckets {
		chart.Buckets[i].From = q.From + int64(i)*q.StepMs
	}
	for _, answer := range distinct(answers) {
		chart.CountedFrom = max(chart.CountedFrom, answer.ChartFrom)
		for _, b := range answer.Chart {
			i := (b.From - q.From) / q.StepMs
			if i < 0 || i >= int64(q.Buckets) {
				continue
			}
			sum := &chart.Buckets[i]
			sum.Succeeded, sum.Failed = sum.Succeeded+b.Succeeded, sum.Failed+b.Failed
			sum.Skipped, sum.Cancelled = sum.Skipped+b.Skipped, sum.Cancelled+b.Cancelled
			sum.Lateness, sum.Duration = add(sum.Lateness, b.Lateness), add(sum.Duration, b.Duration)
		}
		in.addSkipped(&chart, answer)
	}
	return chart
}

// addSkipped adds the instants of each stretch after its first, which the ledger has counted, each in its own bucket.
func (in *Inspector) addSkipped(chart *api.Chart, answer *wire.HistoryAnswer) {
	c, walk := in.tasks(), max(2, maxWalked/chartBuckets/max(1, len(answer.Stretches)))
	for _, s := range answer.Stretches {
		e := c.find(s.TaskID)
		for i := range chart.Buckets {
			if b := &chart.Buckets[i]; e != nil {
				within := health.Span{After: max(b.From, answer.ChartFrom) - 1, Through: b.From + chart.StepMs - 1}
				b.Skipped += int(health.FurtherSkipped(e.Task, in.zoneOf(e), s, within, walk))
			}
		}
	}
}

func add(x, y wire.Spread) wire.Spread {
	return wire.Spread{Count: x.Count + y.Count, SumMs: x.SumMs + y.SumMs, MaxMs: max(x.MaxMs, y.MaxMs)}
}
