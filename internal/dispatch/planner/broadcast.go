package planner

import (
	"fmt"
	"log/slog"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

// broadcast is the state of a broadcast task. It has no ledger: each instance gets each instant from the first-ranked
// dispatcher and again from the standbys, and itself passes over those up to the last that it has had. So they go to an
// instance one at a time and in order, or it would pass over one that had been overtaken.
type broadcast struct {
	*timetable
	since time.Duration
	// cursor is the last instant that has been added to the backlogs, of which each instance has one.
	cursor   int64
	backlogs map[string]*backlog
}

// backlog holds the instants that one instance has yet to take.
type backlog struct {
	instants []int64
	sent     *Request
	sendAt   time.Duration
	rounds   int
}

func (b *broadcast) follow(table *timetable, now time.Duration) {
	if b.text != table.text {
		b.timetable, b.since = table, now
	}
}

func (b *broadcast) advance(a *assignment) {
	if !a.responsible(false) || b.text == "" {
		clear(b.backlogs)
		return
	}
	var instances []*instance
	if a.svc.pool.reachable() && !a.blocked() {
		instances = a.placement().recipients()
	}
	oldest := a.ago(a.cfg.MisfireAfter)
	var due []int64
	for next := b.next(max(b.cursor, oldest, a.svc.instant(b.since)), 0); next != none && a.past(next, a.delay()); next = b.next(next, 0) {
		b.cursor, due = next, append(due, next)
	}
	backlogs := make(map[string]*backlog, len(instances))
	for _, in := range instances {
		l := b.backlogs[in.URL]
		if l == nil {
			l = &backlog{}
		}
		backlogs[in.URL], l.instants = l, append(l.instants, due...)
		l.sendNext(a, in, oldest)
	}
	b.backlogs = backlogs
}

func (l *backlog) sendNext(a *assignment, in *instance, oldest int64) {
	for ; len(l.instants) > 0 && l.instants[0] < oldest; l.instants = l.instants[1:] {
		a.log(slog.LevelWarn, "missed", "an instance has missed a broadcast", "batchId", a.batchID(l.instants[0], ""), "instance", in.URL)
	}
	if l.sent != nil || len(l.instants) == 0 || !a.due(l.sendAt) {
		return
	}
	l.sent = a.trigger(l.instants[0], probeTimeout)
	if l.sent.URL = in.URL; in.Level == Minimal { // it answers when the handler has returned
		l.sent.Timeout = a.def.Timeout
	}
}

func (b *broadcast) answered(a *assignment, request *Request, reply Reply) {
	l, in := b.backlogs[request.URL], a.svc.pool.instance(request.URL)
	if l == nil || l.sent != request {
		return
	}
	l.sent = nil
	switch answer := reply.Answer; {
	case answer != nil && answer.Status == protocol.StatusBusy, reply.Unsent, reply.Err != nil && in != nil && in.Level == Full:
		l.sendAt, l.rounds = a.now+pause(l.rounds), l.rounds+1
		return
	case answer == nil || answer.Status == protocol.StatusFailure:
		problem := any(reply.problem())
		if answer != nil {
			problem = answer.Error
		}
		request.log(slog.LevelError, "refused", "an instance has not run a broadcast", "error", problem)
		if a.level() == Minimal { // any other tells of its own failures
			request.tellEnding(Ending{Failed: true, Error: fmt.Sprint(problem)})
		}
	case a.level() == Minimal:
		request.tellIfEnded(*answer)
	}
	l.rounds, l.instants = 0, without(l.instants, request.Trigger.TriggerTime)
}
