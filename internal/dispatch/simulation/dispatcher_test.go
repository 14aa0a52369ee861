package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// dispatcher is a real planner with simulated I/O.
type dispatcher struct {
	*process
	planner *planner.Planner
	self    planner.Peer
	born    time.Duration
	skew    time.Duration
	// cut: it cannot reach Nacos.
	cut bool
	// list is the name of its list, and own the tasks of one that is a file.
	list    string
	own     *tasklist.List
	edition int
	wakeAt  time.Duration
}

func (w *world) startDispatcher(p *process) {
	name := p.name
	zone := cmp.Or(w.zones[name], time.UTC)
	d := &dispatcher{process: p, born: w.now, wakeAt: planner.Never,
		self: planner.Peer{ID: name, Zone: planner.ZoneKey(zone), StartedAt: w.instant(), Lists: []string{planner.ListKey("list")}}}
	if d.list, d.own = "list", w.files[name]; d.own != nil {
		d.list, d.self.Lists = planner.FileList+"list", nil
	}
	if name[0] == 'r' {
		d.self.Serves, d.self.ServesOnly, d.self.Tags = "app", true, w.tags[name]
	}
	d.planner = planner.New(planner.Config{Self: d.self, Env: "sim", Lists: []string{d.list}, Zone: zone,
		Seed: w.random.Uint64(), MisfireAfter: w.misfireAfter, Ledger: func(n planner.LedgerNews) { w.news[name+" of "+n.Service] = n },
		Spanned: func(s planner.Span) {
			subject := strings.Replace(s.Subject, planner.OutageSubject(s.Service), "the service "+s.Service, 1)
			w.spans[fmt.Sprintf("%s-%s  %s: %s", stamp(s.From), stamp(s.Until), subject, s.State)] = true
		}})
	w.dispatchers[name] = d
	var poll func()
	poll = func() {
		d.handle(d.hearList)
		d.after(time.Second, poll)
	}
	d.after(time.Millisecond, poll)
}

func (d *dispatcher) clock() time.Duration { return d.w.now - d.born }

// handle gives the planner an event, and carries out its plan.
func (d *dispatcher) handle(event func()) {
	d.do(func() {
		d.planner.SetTime(d.clock(), dawn.Add(d.w.now+d.skew))
		event()
		requests, notices, next := d.planner.Plan()
		if beat := d.planner.Beat(); beat != d.self.Beat && !d.cut {
			d.self.Beat = beat
			d.w.membersChanged()
		}
		if next <= d.clock() {
			d.w.t.Fatalf("%s asks to be woken at once, at %s", d.name, d.w.now)
		}
		for _, n := range notices {
			d.w.trace("%s: %s %v", d.name, n.Message, n.Attrs)
		}
		for _, r := range requests {
			d.send(r)
		}
		if next < d.wakeAt || d.wakeAt <= d.clock() {
			if d.wakeAt = next; next != planner.Never {
				d.after(next-d.clock(), func() {
					if d.wakeAt == next {
						d.handle(func() {})
					}
				})
			}
		}
	})
}

func (d *dispatcher) hearList() {
	latest := cmp.Or(d.w.stale[d.name], len(d.w.editions)-1)
	switch {
	case d.cut || latest == 0:
	case d.edition == latest:
		d.planner.Confirm(d.list, d.clock())
	case d.own != nil:
		d.edition = latest
		d.planner.SetList(d.list, *d.own, d.clock())
		d.hearMembers()
	default:
		d.edition = latest
		list := d.w.editions[latest].list.Keep(d.w.caches[d.name])
		d.w.caches[d.name] = list.Tasks
		d.planner.SetList("list", list, d.clock())
		d.hearMembers()
	}
}

func (d *dispatcher) hearMembers() {
	var peers []planner.Peer
	for _, name := range slices.Sorted(maps.Keys(d.w.dispatchers)) {
		if peer := d.w.dispatchers[name]; d.cut || !peer.cut {
			if peers = append(peers, peer.self); peer.edition != d.edition {
				peers[len(peers)-1].Beat = 0
			}
		}
	}
	for _, id := range slices.Sorted(maps.Keys(d.w.ghosts)) {
		if d.w.dispatchers[id] == nil {
			peers = append(peers, d.w.ghosts[id])
		}
	}
	d.planner.SetPeers(peers, d.cut)
	for _, service := range d.planner.Services() {
		var instances []planner.Instance
		for _, name := range slices.Sorted(maps.Keys(d.w.executors)) {
			if e := d.w.executors[name]; e.service == service && name[0] != 'r' {
				instances = append(instances, planner.Instance{Target: routing.Target{URL: name, Weight: 1}, Level: e.level, Tags: d.w.tags[name]})
			}
		}
		if !d.cut {
			d.planner.SetInstances(service, instances)
		}
	}
}

// request asks for a run outside the schedule.
func (d *dispatcher) request(taskID string, r wire.Request, told func(protocol.BatchID, error)) {
	d.handle(func() {
		d.planner.Offer(taskID, planner.Offer{Request: r, Until: d.clock() + 10*time.Second,
			Done: func(id protocol.BatchID, err error) {
				if told(id, err); err == nil {
					d.w.requested = append(d.w.requested, id)
				}
			}})
	})
}

// call is a request in progress. The first reply, or the timeout, ends it.
type call struct {
	*planner.Request
	from    *dispatcher
	edition int
	ended   bool
}

func (d *dispatcher) send(r *planner.Request) {
	w := d.w
	c := &call{Request: r, from: d, edition: d.edition}
	switch {
	case r.Trigger != nil:
		w.triggers++
		w.trace("%s -> %s: %s %s", d.name, r.URL, r.Trigger.BatchID, text{r.Trigger.Position})
	case r.Sync != nil:
		w.syncs, w.reads = w.syncs+1, w.reads+len(r.Sync.Tasks)
		w.trace("%s -> %s: %s", d.name, r.URL, text{r.Sync})
	}
	w.after(r.Timeout, func() { c.end(planner.Reply{Err: errors.New("timeout")}) })
	carry := c.carry
	if w.skipsTake > 0 && r.Sync != nil && slices.ContainsFunc(r.Sync.Tasks, func(t wire.TaskSync) bool { return t.Skip != nil }) {
		carry = func(deliver func()) { w.after(w.skipsTake, deliver) }
	}
	carry(func() {
		if r.URL == planner.LocalURL {
			if !d.dead {
				w.executors[d.name].accept(c)
			}
		} else if e := w.executors[r.URL]; e != nil {
			e.accept(c)
		} else {
			c.end(planner.Reply{Err: errors.New("connection refused"), Unsent: true})
		}
	})
}

func (c *call) carry(deliver func()) {
	if c.URL == planner.LocalURL {
		c.from.w.after(time.Millisecond, deliver)
	} else {
		c.from.w.carry(deliver)
	}
}

func (c *call) reply(reply planner.Reply) { c.carry(func() { c.end(reply) }) }

func (c *call) end(reply planner.Reply) {
	if !c.ended {
		c.ended = true
		c.from.handle(func() {
			c.from.w.trace("%s <- %s: %s %v", c.from.name, c.URL, text{[]any{reply.Answer, reply.Sync, reply.Refusal}}, reply.Err)
			c.from.planner.Receive(c.Request, reply)
		})
	}
}

// text puts off encoding until a trace is printed.
type text struct{ value any }

func (t text) String() string {
	encoded, err := json.Marshal(t.value)
	if err != nil {
		return fmt.Sprint(err)
	}
	return string(encoded)
}
