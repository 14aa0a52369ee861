package monitor

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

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
	// maxForFailure bounds the steps whose skipped runs a chart leaves out, since each takes a query.
	maxForFailure = 200
)

// Chart implements [api.Service].
func (m *Monitor) Chart(ctx context.Context, q api.ChartQuery) (api.Chart, error) {
	window := cmp.Or(q.WindowMs, time.Hour.Milliseconds())
	if window < minWindow.Milliseconds() || window > maxWindow.Milliseconds() {
		return api.Chart{}, api.Errorf(api.Invalid, "a chart's window is from a minute to 31 days")
	}
	services := m.Lists.Catalog().services
	if q.TaskID != "" {
		e, err := m.Record(q.TaskID)
		if err != nil {
			return api.Chart{}, err
		}
		services = []string{e.ExecutorService}
	}
	chart, _, _ := m.charts.Do(q.TaskID+"@"+strconv.FormatInt(window, 10), func() (any, error) {
		step := window / chartBuckets
		query := wire.ChartQuery{TaskID: q.TaskID, From: (m.Clock.Now()/step + 1 - chartBuckets) * step, StepMs: step, Buckets: chartBuckets, Stretches: true}
		return m.chart(context.WithoutCancel(ctx), services, query), nil
	})
	return chart.(api.Chart), nil
}

func (m *Monitor) chart(ctx context.Context, services []string, q wire.ChartQuery) api.Chart {
	answers, gaps := m.Services.histories(ctx, services, func(string) wire.History { return wire.History{Chart: &q} })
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
			sum.Lateness.Add(b.Lateness)
			sum.Duration.Add(b.Duration)
		}
		m.addSkipped(&chart, answer)
	}
	m.Services.dropNotNeeded(ctx, m.Lists.Catalog(), &chart, q)
	return chart
}

// dropNotNeeded takes out the skipped runs of the steps that are for a failure, or each day on which all went well
// would lower the success rate. A ledger does not tell them from other skips.
func (ss *Services) dropNotNeeded(ctx context.Context, c *Catalog, chart *api.Chart, q wire.ChartQuery) {
	var steps []*Entry
	for _, id := range c.graph.Order() {
		e := c.Find(id)
		unread := slices.ContainsFunc(chart.Missing, func(g api.Gap) bool { return g.Service == e.ExecutorService })
		if e.forFailure && cmp.Or(q.TaskID, id) == id && !unread && len(steps) < maxForFailure {
			steps = append(steps, e)
		}
	}
	answers := make([]wire.HistoryAnswer, len(steps))
	Each(steps, func(i int, e *Entry) {
		own := q
		own.TaskID, own.Stretches = e.ID, false
		answers[i], _ = ss.history(ctx, e.ExecutorService, wire.History{Chart: &own}) // with an error they stay in
	})
	for _, answer := range answers {
		for _, b := range answer.Chart {
			if i := (b.From - q.From) / q.StepMs; i >= 0 && i < int64(q.Buckets) && b.From >= chart.CountedFrom {
				chart.Buckets[i].Skipped = max(0, chart.Buckets[i].Skipped-b.Skipped)
			}
		}
	}
}

// addSkipped adds the instants of each stretch after its first, which the ledger has counted, each in its own bucket.
func (m *Monitor) addSkipped(chart *api.Chart, answer *wire.HistoryAnswer) {
	c, walk := m.Lists.Catalog(), max(2, maxWalked/chartBuckets/max(1, len(answer.Stretches)))
	for _, s := range answer.Stretches {
		e := c.Find(s.TaskID)
		for i := range chart.Buckets {
			if b := &chart.Buckets[i]; e != nil && !e.forFailure {
				within := health.Span{After: max(b.From, answer.ChartFrom) - 1, Through: b.From + chart.StepMs - 1}
				b.Skipped += int(health.FurtherSkipped(e.Def, e.Zone(), s, within, walk))
			}
		}
	}
}
