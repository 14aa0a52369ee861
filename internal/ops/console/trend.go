package console

import (
	"net/http"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// window is a choice of how far back the charts go.
type window struct {
	Name string
	ms   int64
}

var windows = []window{{"15m", 15 * minute}, {"1h", hour}, {"6h", 6 * hour}, {"24h", day}, {"7d", 7 * day}}

// trend is the three charts of one task, or of all.
type trend struct {
	// Page is the page that it is on.
	Page, Window string
	Windows      []window
	// Charts has none if it is Empty.
	Charts      []chart
	Empty       bool
	CountedFrom int64
	// Error leaves the rest of the page standing.
	Error   string
	missing []api.Gap
}

// Unread says that there may be runs which it does not show.
func (t trend) Unread() bool { return len(t.missing) > 0 }

func (c *console) trend(r *http.Request, v *viewer, page, taskID, usual string) trend {
	named := func(name string) int { return slices.IndexFunc(windows, func(w window) bool { return w.Name == name }) }
	chosen := named(r.URL.Query().Get("window"))
	if chosen < 0 {
		chosen = named(usual)
	}
	t := trend{Page: page, Window: windows[chosen].Name, Windows: windows}
	data, err := c.service.Chart(r.Context(), api.ChartQuery{TaskID: taskID, WindowMs: windows[chosen].ms})
	if err != nil {
		t.Error = err.Error()
		return t
	}
	t.CountedFrom, t.missing = data.CountedFrom, data.Missing
	counts := v.outcomesChart(data)
	if t.Empty = counts.Empty; t.Empty {
		return t
	}
	t.Charts = []chart{
		counts,
		v.spreadChart("lateness", data, func(b wire.Bucket) wire.Spread { return b.Lateness }),
		v.spreadChart("duration", data, func(b wire.Bucket) wire.Spread { return b.Duration }),
	}
	return t
}

// windowFor is the shortest window, from an hour up, that holds a few of a task's runs.
func windowFor(t api.Task) string {
	var interval int64
	if len(t.Next) > 1 {
		interval = (t.Next[len(t.Next)-1] - t.Next[0]) / int64(len(t.Next)-1)
	} else if n := len(t.Recent); n > 1 {
		interval = (t.Recent[0].TriggerTime - t.Recent[n-1].TriggerTime) / int64(n-1)
	}
	for _, w := range windows[1:] {
		if w.ms >= 6*interval {
			return w.Name
		}
	}
	return windows[len(windows)-1].Name
}

// gaps joins what several answers lack, and names each service and cause once.
func gaps(lists ...[]api.Gap) (all []api.Gap) {
	for _, gap := range slices.Concat(lists...) {
		if !slices.ContainsFunc(all, func(g api.Gap) bool { return g.Service == gap.Service && g.Cause == gap.Cause }) {
			all = append(all, gap)
		}
	}
	return all
}
