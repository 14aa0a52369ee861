package dispatcher

import (
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source"
)

// followLists returns nil when ctx ends, or why it cannot go on.
func (d *Dispatcher) followLists(ctx context.Context) error {
	l := &listener{d: d, adverts: make(chan monitor.Peer, 1)}
	if d.cfg.Nacos != nil {
		known := make(chan struct{})
		d.watchers.Go(func() { d.watchPeers(ctx, known) })
		d.watchers.Go(func() { d.announce(ctx, l.adverts) })
		<-known
	}
	cfg := source.KeeperConfig{Sources: d.sources, Nacos: d.cfg.Nacos, Listener: l, Logger: d.log, Zone: d.cfg.Zone, Now: d.now, Wall: d.wall}
	if d.self.ServesOnly {
		cfg.OnlyService = d.self.Serves
	}
	return source.Keep(ctx, cfg)
}

// listener passes the lists in force on to the planner, the metrics, the monitor and the other dispatchers.
type listener struct {
	d *Dispatcher
	// adverts takes what the other dispatchers are to know of this one, whenever that changes, and advert is the last.
	adverts chan monitor.Peer
	advert  monitor.Peer
}

func (l *listener) Reloaded(good bool) { l.d.meter.Reloaded(good) }

func (l *listener) Confirmed(ctx context.Context, name string, at time.Duration) {
	l.d.post(ctx, func() { l.d.planner.Confirm(name, at) })
}

func (l *listener) Changed(ctx context.Context, changes []source.Change, inForce []tasklist.List) {
	l.d.meter.Listed(inForce)
	l.d.post(ctx, func() {
		for _, c := range changes {
			l.d.planner.SetList(c.Source.Name, c.List, c.Confirmed)
		}
		for _, c := range changes {
			l.logTasks("a task is added", c, c.Added)
			l.logTasks("a task is changed", c, c.Changed)
			l.logTasks("a task is removed", c, c.Removed)
		}
	})
}

// logTasks runs in the loop.
func (l *listener) logTasks(message string, c source.Change, ids []string) {
	for _, id := range ids[:min(len(ids), source.MaxLogged)] {
		next := "never"
		if status, _ := l.d.planner.Task(id); !status.Next.IsZero() {
			next = status.Next.In(l.d.cfg.Zone).Format(time.RFC3339)
		}
		l.d.log.Info(message, "source", c.Source.Label, "taskId", id, "next", next)
	}
}

func (l *listener) Stand(states []source.State) {
	status := statusOf(states)
	// The other dispatchers may count on this one only for the lists that it holds.
	self := monitor.Peer{Peer: l.d.self, Checksum: status.Checksum}
	self.Lists = nil
	var lists []monitor.List
	for _, s := range states {
		key := planner.ListKey(s.Source.Name)
		lists = append(lists, monitor.List{List: s.List, Name: s.Source.Label, Key: key, Editable: s.Source.Place.App == "",
			Error: s.LastError, Fault: s.Fault, Why: s.Problem, NacosFault: s.NacosWarning})
		if s.InForce && s.List.Checksum != "" {
			self.Lists = append(self.Lists, key)
		}
	}
	l.d.status.Store(&status)
	l.d.monitor.SetLists(lists, status.Checksum)
	if slices.ContainsFunc(states, func(s source.State) bool { return s.InForce }) {
		l.d.markListed() // only now, so that whoever has had an answer about a task finds it in the status too
	}
	if self.Checksum == l.advert.Checksum && slices.Equal(self.Lists, l.advert.Lists) {
		return
	}
	select {
	case <-l.adverts: // out of date before it was read
	default:
	}
	l.advert = self
	l.adverts <- self
}
