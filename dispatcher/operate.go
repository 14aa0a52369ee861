package dispatcher

import (
	"cmp"
	"context"
	"encoding/json"
	"time"

	"github.com/nacron/nacron/internal/base/testknob"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/alert"
	"github.com/nacron/nacron/internal/ops/console"
	"github.com/nacron/nacron/internal/ops/inspect"
	"github.com/nacron/nacron/internal/ops/metrics"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
)

func (d *Dispatcher) newInspector() *inspect.Inspector {
	edits := edit.Config{Nacos: d.cfg.Nacos, Zone: d.cfg.Zone, InForce: func() []tasklist.List {
		lists := make([]tasklist.List, len(d.sources))
		for i, l := range d.inspector.Lists() {
			lists[i] = l.List
		}
		return lists
	}}
	edits.Misspelt = func(ctx context.Context, tasks []*task.Task) map[string]error {
		return d.inspector.Misspelt(ctx, tasks)
	}
	for _, s := range d.sources {
		edits.Sources = append(edits.Sources, s.place)
	}
	return inspect.New(inspect.Config{Env: d.cfg.Env, Self: d.self, Zone: d.cfg.Zone, Logger: d.log, Editor: edit.New(edits),
		Executor: d.executorAt, Offer: d.offer, Status: d.plan, Spool: d.spool(), Services: d.servicesBeside, Instances: d.instancesNow,
		Request: func(key string, params json.RawMessage) (wire.Request, error) {
			return Request{Key: key, Params: params}.encode(time.Time{})
		}})
}

// operate feeds the alerts and the gauges until ctx ends.
func (d *Dispatcher) operate(ctx context.Context) {
	notifier := alert.New(alert.Config{Env: d.cfg.Env, Zone: d.cfg.Zone, Logger: d.log, Tried: d.meter.Alerted, Chinese: console.Chinese})
	d.watchers.Go(func() { notifier.Run(ctx) })
	if d.cfg.Metrics != nil {
		d.inspector.Want()
	}
	d.inspector.Watch(ctx, func(r *inspect.Round) {
		d.meter.Observe(metrics.State{Concerns: r.Concerns, Instances: r.Instances, Tasks: r.Tasks, Faults: d.Status().Faults})
		alerts := map[string]*tasklist.Alerts{}
		for _, l := range r.Lists {
			alerts[l.Name] = cmp.Or(l.Alerts, r.Lists[0].Alerts)
		}
		notifier.Observe(alert.Snapshot{Now: testknob.Wall(time.Now()), Alerts: alerts, Concerns: r.Concerns, Speaks: r.Speaks, Unsure: r.Unsure})
	})
}

// share tells the inspector of the lists. It needs k.mu.
func (k *keeper) share(checksum string) {
	var lists []inspect.List
	for _, l := range k.lists {
		lists = append(lists, inspect.List{List: l.running, Name: l.label, Key: planner.ListKey(l.name), Editable: l.place.App == "",
			Trouble: l.trouble, Fault: l.fault, Why: l.problem, Worry: l.worry})
	}
	k.inspector.SetLists(lists, checksum)
}
