package dispatcher

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/ops/alert"
	"github.com/nacron/nacron/internal/ops/console"
	"github.com/nacron/nacron/internal/ops/metrics"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/ops/operator"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// service is all that the API can ask and do.
type service struct {
	*monitor.Monitor
	*operator.Operator
}

func (d *Dispatcher) newService() (*monitor.Monitor, *operator.Operator) {
	m := monitor.New(monitor.Config{Env: d.cfg.Env, Self: d.self, Fixed: slices.Sorted(maps.Keys(d.fixed)), Zone: d.cfg.Zone, Executor: d.executorAt, Status: d.plan,
		Now: d.wall, MisfireAfter: timing.Of(&d.cfg).MisfireAfter,
		Registry: monitor.Registry{Services: d.servicesBeside, Instances: d.instancesNow}})
	edits := edit.Config{Nacos: d.cfg.Nacos, Zone: d.cfg.Zone, Misspelt: m.Names.Misspelt, InForce: func() []tasklist.List {
		lists := make([]tasklist.List, len(d.sources))
		for i, l := range m.Lists.All() {
			lists[i] = l.List
		}
		return lists
	}}
	for _, s := range d.sources {
		edits.Sources = append(edits.Sources, s.Place)
	}
	return m, operator.New(operator.Config{Monitor: m, Editor: edit.New(edits), Logger: d.log, Offer: d.offer, Spool: d.spool(),
		FollowAgain: func(ctx context.Context, run protocol.BatchID, finishedAt int64) {
			d.post(ctx, func() { d.planner.FollowAgain(run, finishedAt) })
		},
		Request: func(key string, params json.RawMessage) (wire.Request, error) {
			return Request{Key: key, Params: params}.encode(time.Time{})
		}})
}

// operate feeds the alerts and the gauges until ctx ends.
func (d *Dispatcher) operate(ctx context.Context) {
	notifier := alert.New(alert.Config{Env: d.cfg.Env, Zone: d.cfg.Zone, Logger: d.log, Tried: d.meter.Alerted, Chinese: console.Chinese})
	d.watchers.Go(func() { notifier.Run(ctx) })
	if d.cfg.Metrics != nil {
		d.monitor.Watcher.Want()
	}
	d.monitor.Watcher.Run(ctx, func() { d.operator.LostChildren.Look(ctx, d.watchers.Go) }, func(r *monitor.Round) {
		d.meter.Observe(metrics.State{Concerns: r.Concerns, Instances: r.Instances, Tasks: r.Tasks, Faults: d.Status().Faults,
			Timers: r.Timers, Executors: r.Executors})
		alerts := map[string]*tasklist.Alerts{}
		for _, l := range r.Lists {
			alerts[l.Name] = cmp.Or(l.Alerts, r.Lists[0].Alerts)
		}
		notifier.Observe(alert.Snapshot{Now: d.wall(), Alerts: alerts, Concerns: r.Concerns, Speaks: r.Speaks, Unsure: r.Unsure})
	})
}
