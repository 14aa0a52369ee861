package alert

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/time/rate"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist"
)

// router keeps an outbox for each channel in force, and gives each event to those that should have it.
type router struct {
	*Notifier
	running sync.WaitGroup
	alerts  map[string]*tasklist.Alerts
	// routes has the outboxes of each list's channels, in their order.
	routes map[*tasklist.Alerts][]*outbox
	// outboxes is by all that shapes a message, so lists with an equal channel share one.
	outboxes map[string]*outbox
	// bots is by variable, since a chat's limit holds for a bot however many channels use it.
	bots map[string]*rate.Limiter
}

func newRouter(n *Notifier) *router { return &router{Notifier: n} }

// configure opens and closes outboxes after an edit. What a closed one had yet to send goes to those that it
// is now meant for and was not before, so mending a channel delivers its backlog.
func (r *router) configure(ctx context.Context, alerts map[string]*tasklist.Alerts) {
	if maps.Equal(alerts, r.alerts) {
		return
	}
	before, bots, old := r.outboxes, r.bots, &router{alerts: r.alerts, routes: r.routes}
	r.alerts, r.routes = alerts, map[*tasklist.Alerts][]*outbox{}
	r.outboxes, r.bots = map[string]*outbox{}, map[string]*rate.Limiter{}
	for _, a := range alerts {
		if a == nil || r.routes[a] != nil {
			continue
		}
		for _, c := range a.Channels {
			id := fmt.Sprintf("%q", []any{a.Language, a.Console, c.Name, c.Type, c.Env, c.Mention, c.To})
			pace := r.pace(c, bots)
			if r.outboxes[id] = cmp.Or(r.outboxes[id], before[id]); r.outboxes[id] == nil {
				r.outboxes[id] = r.start(ctx, a, c, pace)
			}
			r.routes[a] = append(r.routes[a], r.outboxes[id])
		}
	}

	backlog := map[key]*event{}
	for id, o := range before {
		if r.outboxes[id] == nil {
			maps.Copy(backlog, o.close().events)
		}
	}
	unsent := slices.Collect(maps.Values(backlog))
	had := old.sort(unsent)
	for o, events := range r.sort(unsent) {
		o.post(slices.DeleteFunc(events, func(e *event) bool { return slices.Contains(had[o], e) }))
	}
}

// pace returns the limiter for a channel's messages. before has the bots' limiters from before the edit.
func (r *router) pace(c tasklist.Channel, before map[string]*rate.Limiter) *rate.Limiter {
	service := services[c.Type]
	fresh := rate.NewLimiter(rate.Every(service.gap), 1)
	if !service.bot {
		return fresh
	}
	r.bots[c.Env] = cmp.Or(r.bots[c.Env], before[c.Env], fresh)
	return r.bots[c.Env]
}

func (r *router) start(ctx context.Context, a *tasklist.Alerts, c tasklist.Channel, pace *rate.Limiter) *outbox {
	ctx, stop := context.WithCancelCause(ctx)
	o := &outbox{Notifier: r.Notifier, alerts: a, channel: c, pace: pace, stop: stop,
		log: r.cfg.Logger.With("channel", c.Name, "type", c.Type), waiting: newBatch(), wake: make(chan struct{}, 1)}
	r.running.Go(func() { o.run(ctx) })
	return o
}

func (r *router) post(events []*event) {
	for o, events := range r.sort(events) {
		o.post(events)
	}
}

// sort returns the events that each outbox should have, in their order.
func (r *router) sort(events []*event) map[*outbox][]*event {
	type audience struct {
		list, owner string
		kind        api.Kind
	}
	known, sorted := map[audience][]int{}, map[*outbox][]*event{}
	for _, e := range events {
		a := r.alerts[e.List]
		if a == nil {
			continue
		}
		who := audience{e.List, e.Owner, e.Kind}
		if _, ok := known[who]; !ok {
			known[who] = channelsFor(a, &e.Concern)
		}
		for _, i := range known[who] {
			o := r.routes[a][i]
			sorted[o] = append(sorted[o], e)
		}
	}
	return sorted
}

// channelsFor returns the places in a.Channels of those that get a concern.
func channelsFor(a *tasklist.Alerts, c *api.Concern) []int {
	var everything, owners, others, fallbacks []int
	for i, channel := range a.Channels {
		switch {
		case channel.Kinds != nil && !slices.Contains(channel.Kinds, string(c.Kind)):
		case channel.Owners == nil:
			fallbacks = append(fallbacks, i)
		case slices.Contains(channel.Owners, c.Owner):
			owners = append(owners, i)
		case slices.Contains(channel.Owners, "*"):
			everything = append(everything, i)
		default:
			others = append(others, i)
		}
	}
	switch {
	case owners != nil:
		return append(everything, owners...)
	case fallbacks == nil && everything == nil && (c.Kind.OfList() || c.Kind == api.Ledger) && c.Owner == "":
		return others // A ledger's fault, a list's own or a new entry's may be any owner's.
	}
	return append(everything, fallbacks...)
}
