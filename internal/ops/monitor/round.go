package monitor

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
)

// Round is what needs attention at one time.
type Round struct {
	// Concerns are the gravest and latest first, and include those that have just ended.
	Concerns []api.Concern
	// Lists are those that they are about.
	Lists []List
	// Speaks is true of a concern on one dispatcher. Unsure says that it would not be seen now, if it still held.
	Speaks, Unsure func(api.Concern) bool
	// Tasks and Instances count them by service.
	Tasks, Instances map[string]int
	// Executors are by service, as they last answered. Timers are as in [api.TimerCounts].
	Executors map[string][]api.Executor
	Timers    []api.TaskTimers

	// kinds are by task, the gravest first. gaps are by service, and so is hidden, which is as in a [report].
	kinds  map[string][]api.Kind
	gaps   map[string][]api.Gap
	hidden map[string]bool
	// taskless are the services that are watched only for their timers.
	taskless []string
}

func (w *Watcher) sumUp(c *Catalog, watches []*serviceWatch, timers *health.TimerJudge) *Round {
	r := &Round{Lists: c.lists, Concerns: c.rejections(), Speaks: w.peers.speaks(c, w.endings.firsts()), Tasks: map[string]int{}, Instances: map[string]int{}}
	r.gaps, r.hidden, r.Executors = map[string][]api.Gap{}, map[string]bool{}, map[string][]api.Executor{}
	cut, limited := map[string]bool{}, map[string][]string{}
	var readings []*timerReading
	for _, s := range watches {
		last := s.report.Load()
		counted := last != nil && last.timers != nil
		if counted {
			readings = append(readings, last.timers)
		}
		if c.byService[s.service] == nil {
			if counted || s.service == w.peers.self.Serves {
				r.taskless = append(r.taskless, s.service)
			}
			continue
		}
		r.Tasks[s.service] = len(c.byService[s.service])
		report := cmp.Or(s.report.Load(), &report{gaps: gapsOf(s.service, errors.New("it has yet to answer"))})
		r.Concerns, r.gaps[s.service], cut[s.service] = append(r.Concerns, report.concerns...), report.gaps, report.cut
		r.hidden[s.service], limited[s.service] = report.hidden, report.limited
		r.Concerns = append(r.Concerns, w.services.ledgerConcerns(c, s.service)...)
		if s.report.Load() != nil {
			r.Instances[s.service] = report.instances
		}
		if report.executors != nil {
			r.Executors[s.service] = report.executors
		}
	}
	// A task may be overdue as a child, which another service's ledger tells. It is then not also waiting, or overdue twice.
	overdue := map[string]bool{}
	r.Concerns = slices.DeleteFunc(r.Concerns, func(x api.Concern) (again bool) {
		if x.Kind == api.Overdue {
			again, overdue[x.TaskID] = overdue[x.TaskID], true
		}
		return again
	})
	r.Concerns = slices.DeleteFunc(r.Concerns, func(x api.Concern) bool { return x.Kind == api.Waiting && overdue[x.TaskID] })
	// A step that cannot read its upstream ledger is no news beside an upstream task that is overdue for the same cause.
	r.Concerns = slices.DeleteFunc(r.Concerns, func(x api.Concern) bool {
		return x.Kind == api.Held && x.Cause.HidesOutcome() && slices.ContainsFunc(c.graph.Upstream(x.TaskID), func(id string) bool { return overdue[id] })
	})
	r.addTimers(c, w.ledgers.place(c, readings, r.Executors), readings, timers, w.clock.Now())
	r.Concerns = slices.DeleteFunc(r.Concerns, func(x api.Concern) bool { // timers, too, may wait for a place
		e := c.Find(x.TaskID)
		return x.Timers && x.Kind == api.Overdue && x.Cause == api.Undelivered && e != nil && slices.Contains(limited[x.Service], e.Limit)
	})
	for i := range r.Concerns {
		if x := &r.Concerns[i]; c.graph != nil && !x.Over && !x.Timers && x.Kind != api.Slow {
			x.HeldUp = c.heldUp(x.BatchID)
		}
	}
	r.Unsure = func(concern api.Concern) bool {
		service := cmp.Or(concern.SeenOn, concern.Service)
		fromLedger := !concern.Kind.OfList() && !concern.Kind.OfService() && concern.Kind != api.Calendar
		return fromLedger && (r.gaps[service] != nil || (cut[service] && concern.Kind != api.Overdue))
	}
	return r
}

// rejections has one concern for each bad entry, one for a list's other faults, and one for what is wrong with Nacos.
func (c *Catalog) rejections() (concerns []api.Concern) {
	for _, l := range c.lists {
		if l.NacosFault != "" {
			concerns = append(concerns, api.Concern{Kind: api.Nacos, List: l.Name, Detail: l.NacosFault, Own: true})
		}
		if l.Fault != "" && l.Fault != l.NacosFault {
			concerns = append(concerns, api.Concern{Kind: api.Rejected, List: l.Name, Detail: l.Fault, Why: l.Why})
			continue
		}
		told := map[string]bool{}
		for _, p := range l.Problems {
			if p.Warning || told[p.TaskID] {
				continue
			}
			concern := api.Concern{Kind: api.Rejected, TaskID: p.TaskID}
			if e := c.Find(p.TaskID); e != nil {
				e.attribute(&concern)
			}
			concern.List, concern.Detail, concern.Why = l.Name, p.Error(), p
			concerns, told[p.TaskID] = append(concerns, concern), true
		}
	}
	return concerns
}

type concernKey struct {
	kind          api.Kind
	list, subject string
}

// firstSeen dates the concerns that have no instant of their own.
type firstSeen map[concernKey]int64

func (f firstSeen) date(concerns []api.Concern, at int64) firstSeen {
	next := firstSeen{}
	for i := range concerns {
		if c := &concerns[i]; c.At == 0 {
			key := concernKey{c.Kind, c.List, c.Subject()}
			c.At = cmp.Or(f[key], at)
			next[key] = c.At
		}
	}
	return next
}

func (r *Round) order() {
	slices.SortStableFunc(r.Concerns, func(x, y api.Concern) int {
		return cmp.Or(cmp.Compare(slices.Index(health.Gravity, x.Kind), slices.Index(health.Gravity, y.Kind)), cmp.Compare(y.At, x.At))
	})
	r.kinds = map[string][]api.Kind{}
	for _, c := range r.Concerns {
		if !c.Over && c.TaskID != "" && !slices.Contains(r.kinds[c.TaskID], c.Kind) {
			r.kinds[c.TaskID] = append(r.kinds[c.TaskID], c.Kind)
		}
	}
}

func (r *Round) standing(t *task.Def) health.Standing {
	return health.Standing{Kinds: r.kinds[t.ID], Paused: !t.Enabled, Unread: r.gaps[t.ExecutorService] != nil || r.hidden[t.ExecutorService]}
}

// untold has a gap for each service whose ledger may have more tasks with concerns than the round has.
func (r *Round) untold() (gaps []api.Gap) {
	for _, service := range slices.Sorted(maps.Keys(r.hidden)) {
		if r.hidden[service] {
			gaps = append(gaps, api.Gap{Service: service, Cause: api.TooMany})
		}
	}
	return gaps
}
