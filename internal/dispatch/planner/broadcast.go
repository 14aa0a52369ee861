package planner

import (
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// cast is the state of a broadcast task. It has no ledger: each instance gets each instant, in order, from the
// first-ranked dispatcher and again from the standbys, and itself passes over those that it has had.
type cast struct {
	*timetable
	since time.Duration
	// cursor is the last instant that has been dealt to the outlets.
	cursor  int64
	outlets map[string]*outlet
}

// outlet holds the instants that one instance has yet to take.
type outlet struct {
	instants []int64
	flight   *Request
	sendAt   time.Duration
	rounds   int
}

func (c *cast) follow(table *timetable, now time.Duration) {
	if c.text != table.text {
		c.timetable, c.since = table, now
	}
}

func (t *track) broadcast() {
	c := t.cast
	if t.retired() {
		t.end()
		return
	}
	if !t.responsible() || c.text == "" {
		clear(c.outlets)
		return
	}
	var instances []*instance
	if t.svc.reachable() && !t.blocked() {
		instances = t.audience()
	}
	oldest := t.svc.instant(t.p.now - t.p.cfg.MisfireAfter)
	var due []int64
	for next := c.next(max(c.cursor, oldest, t.svc.instant(c.since))); next != none && t.due(t.svc.when(next)+t.delay()); next = c.next(next) {
		c.cursor, due = next, append(due, next)
	}
	outlets := make(map[string]*outlet, len(instances))
	for _, in := range instances {
		o := c.outlets[in.URL]
		if o == nil {
			o = &outlet{}
		}
		outlets[in.URL], o.instants = o, append(o.instants, due...)
		t.pour(in, o, oldest)
	}
	c.outlets = outlets
}

// audience returns the instances that are to run a broadcast.
func (t *track) audience() []*instance {
	if t.svc.local && !slices.ContainsFunc(t.preferredReplicas(), func(x Peer) bool { return x.ID == t.p.cfg.Self.ID }) {
		return nil
	}
	return t.preferredOf(slices.DeleteFunc(slices.Clone(t.svc.instances), func(in *instance) bool {
		return in.Level == Unknown || in.other != nil || !matches(in.Tags, t.def.Tags)
	}))
}

func (t *track) pour(in *instance, o *outlet, oldest int64) {
	for len(o.instants) > 0 && o.instants[0] < oldest {
		t.p.notice(slog.LevelWarn, "missed "+t.job.id, "an instance has missed a broadcast", "taskId", t.job.id,
			"batchId", t.batchID(&run{time: o.instants[0]}), "instance", in.URL)
		o.instants = o.instants[1:]
	}
	if o.flight != nil || len(o.instants) == 0 || !t.due(o.sendAt) {
		return
	}
	o.flight = &Request{URL: in.URL, Trigger: t.trigger(o.instants[0]), Timeout: probeTimeout, svc: t.svc, sentAt: t.p.now, tracks: []*track{t}}
	if in.Level == Minimal { // it answers when the handler has returned
		o.flight.Timeout = t.def.Timeout
	}
	t.p.requests = append(t.p.requests, o.flight)
}

func (t *track) answeredBroadcast(request *Request, reply Reply) {
	o, in := t.cast.outlets[request.URL], t.svc.instance(request.URL)
	if o == nil || o.flight != request {
		return
	}
	o.flight = nil
	switch a := reply.Answer; {
	case a != nil && a.Status == protocol.StatusBusy, reply.Unsent, reply.Err != nil && in != nil && in.Level == Full:
		o.sendAt = t.p.now + pause(o.rounds)
		o.rounds++
		return
	case a == nil || a.Status == protocol.StatusFailure:
		problem := any(reply.problem())
		if a != nil {
			problem = a.Error
		}
		t.tell(slog.LevelError, "refused", "an instance has not run a broadcast", request, "error", problem)
		if t.svc.level == Minimal { // any other tells of its own failures
			t.tellEnding(request, Ending{Failed: true, Error: fmt.Sprint(problem)})
		}
	case t.svc.level == Minimal:
		t.ended(request, *a)
	}
	o.rounds = 0
	o.instants = slices.DeleteFunc(o.instants, func(instant int64) bool { return instant == request.Trigger.TriggerTime })
}
