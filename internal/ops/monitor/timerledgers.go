package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

// TimerLedgers finds the ledgers that have timers, and asks them. A timer stays where it was set, so unlike a run it
// cannot be found by its task's entry alone.
type TimerLedgers struct {
	lists    *Lists
	services *Services
	names    *Names
	round    *atomic.Pointer[Round]
}

// ServiceOf returns the service that a request about a task's timers means, given the one that it names, if any.
func (t *TimerLedgers) ServiceOf(taskID, named string) (string, error) {
	if err := task.CheckID(taskID); err != nil {
		return "", api.Errorf(api.Invalid, "%v", err)
	}
	if named != "" {
		return named, nil
	}
	if e := t.lists.Catalog().Find(taskID); e != nil {
		return e.ExecutorService, nil
	}
	switch known := t.latest().timersOf(taskID); len(known) {
	case 0:
		return "", api.Errorf(api.NotFound, "task %q is in none of this dispatcher's lists, and no ledger is known to have timers of it: name the service", taskID)
	case 1:
		return known[0].Service, nil
	default:
		return "", api.Errorf(api.Invalid, "task %q has timers in the ledgers of several services, such as %q and %q: name one", taskID, known[0].Service, known[1].Service)
	}
}

// latest returns an empty round until the watcher has made one.
func (t *TimerLedgers) latest() *Round { return cmp.Or(t.round.Load(), &Round{}) }

// lookUp finds the instances of a service that no list names, and that the dispatcher therefore does not follow.
func (t *TimerLedgers) lookUp(ctx context.Context, service string) error {
	if t.lists.Catalog().byService[service] != nil || service == t.services.peers.self.Serves {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookUpPatience)
	defer cancel()
	switch instances, embedded, err := t.names.instancesOf(ctx, service, t.names.serviceNames(ctx, service)); {
	case embedded:
		return errBeyondReach(service)
	case err != nil:
		return &gap{service, api.Unreachable, err.Error()}
	case len(instances) == 0: // nothing is kept of a name that may be mistyped
		return &gap{service, api.NoInstance, "it has no instance"}
	default:
		s := t.services.service(service)
		s.mu.Lock()
		defer s.mu.Unlock()
		if !s.followed {
			s.instances = instances
		}
		return nil
	}
}

// Ask reads or changes the timers in a service's ledger.
func (t *TimerLedgers) Ask(ctx context.Context, service string, request wire.Timers) (wire.TimersAnswer, error) {
	if err := t.lookUp(ctx, service); err != nil {
		return wire.TimersAnswer{}, err
	}
	return t.ask(ctx, service, request)
}

func (t *TimerLedgers) ask(ctx context.Context, service string, request wire.Timers) (wire.TimersAnswer, error) {
	request.Env = t.services.env
	writes := request.Change != nil || request.Retry != nil
	answer, err := askAs(ctx, t.services, service, manner{timers: true, once: writes}, wire.Executor.Timers, request)
	s := t.services.service(service)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ledgerID = cmp.Or(answer.Ledger, s.ledgerID); writes {
		s.changes++
		t.services.changed.raise()
	}
	return answer, err
}

// seen returns the ID of a service's ledger, if that has told of timers, and how often operators have changed them.
func (t *TimerLedgers) seen(service string) (ledgerID string, changes int) {
	s := t.services.service(service)
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.ledgerID, s.changes
}

// WaitOf says why a task's timers cannot fire in the ledger that has given an answer with their counts, or returns nil.
func (t *TimerLedgers) WaitOf(service string, answer wire.TimersAnswer) *api.Wait {
	for _, f := range t.place(t.lists.Catalog(), []*timerReading{{service: service, TimersAnswer: answer}}, t.latest().Executors) {
		return f.Wait
	}
	return nil
}

// timerReading is what a ledger has told of its timers through one service. It never changes.
type timerReading struct {
	service string
	wire.TimersAnswer
	// upTo is where its counts have stopped. latest has each task's last failed timer, where that was read.
	upTo   int
	latest map[string]*wire.Timer
	// unreadFor is how long the ledger has not answered since, in milliseconds.
	unreadFor int64
}

// place returns the facts of each task in each ledger, in the order of the tasks' IDs. Services may share a ledger.
func (t *TimerLedgers) place(c *Catalog, readings []*timerReading, executors map[string][]api.Executor) (all []health.TimerFacts) {
	byLedger := map[string][]*timerReading{}
	for _, r := range readings {
		byLedger[r.Ledger] = append(byLedger[r.Ledger], r)
	}
	for _, ledger := range slices.Sorted(maps.Keys(byLedger)) {
		// A service that answers is the way to the ledger, and always the same one, so that a concern keeps its list.
		ways := byLedger[ledger]
		way := slices.MinFunc(ways, func(x, y *timerReading) int {
			return cmp.Or(cmp.Compare(x.unreadFor, y.unreadFor), strings.Compare(x.service, y.service))
		})
		newest := slices.MaxFunc(ways, func(x, y *timerReading) int { return cmp.Compare(x.Now, y.Now) })
		for _, counts := range newest.Counts {
			f := health.TimerFacts{Ledger: ledger, Unread: way.unreadFor > 0, Latest: newest.latest[counts.TaskID], FirstRunning: counts.FirstRunning}
			f.TaskID, f.Service, f.TimerTally = counts.TaskID, way.service, newest.tally(counts, f.Unread)
			p := health.TimerPlace{Service: way.service, Entered: counts.Service != ""}
			if e := c.Find(counts.TaskID); e != nil {
				own, _ := t.seen(e.ExecutorService)
				// Until the task's service has told which ledger it has, the entry that a dispatcher has put here shows it.
				p.Elsewhere = own != ledger && (own != "" || counts.Service != strings.TrimPrefix(e.ExecutorService, "DEFAULT_GROUP@@"))
				p.Task, p.Executors, f.Listed, f.Name, f.Owner = e.Def, executors[e.ExecutorService], true, e.Name, e.Owner
				f.TimeoutMs = e.Timeout.Milliseconds()
				if slices.ContainsFunc(ways, func(r *timerReading) bool { return r.service == e.ExecutorService && r.unreadFor == 0 }) {
					f.Service, p.Elsewhere = e.ExecutorService, false
				}
			}
			f.Wait, f.Foreign = p.Obstacle(), p.Task == nil && p.Entered
			all = append(all, f)
		}
	}
	slices.SortStableFunc(all, func(x, y health.TimerFacts) int { return strings.Compare(x.TaskID, y.TaskID) })
	return all
}

func (r *timerReading) tally(c wire.TimerCounts, unread bool) api.TimerTally {
	count := func(n int) api.Count { return api.Count{N: n, Capped: n >= r.upTo} }
	t := api.TimerTally{Waiting: count(c.Waiting), Overdue: count(c.Due), Running: count(c.Running), Failed: count(c.Failed),
		FirstDue: c.FirstDue, LastFailed: c.LastFailed}
	now := r.Now
	if unread {
		now += r.unreadFor
	}
	if c.Waiting > 0 && c.FirstDue <= now {
		if t.OverdueMs = now - c.FirstDue; c.Due == 0 { // it has come due since, and others may have
			t.Overdue = api.Count{N: 1, Capped: c.Waiting > 1}
		}
	}
	return t
}

// addTimers takes in all the timers that the readings have.
func (r *Round) addTimers(c *Catalog, all []health.TimerFacts, readings []*timerReading, judge *health.TimerJudge, now int64) {
	var ledgers []string
	for _, reading := range readings {
		ledgers = append(ledgers, reading.Ledger)
	}
	for i := range all {
		r.Timers = append(r.Timers, all[i].TaskTimers)
	}
	r.Concerns = append(r.Concerns, judge.Judge(all, ledgers, now, func(concern *api.Concern) {
		service := concern.Service
		if e := c.Find(concern.TaskID); e != nil {
			e.attribute(concern)
		} else if others := c.byService[service]; others != nil {
			concern.List = others[0].list.Name
		} else {
			concern.List = c.lists[0].Name
		}
		concern.Service = service
	})...)
}

// timersOf returns a task's entries of r.Timers.
func (r *Round) timersOf(taskID string) []api.TaskTimers {
	from, _ := slices.BinarySearchFunc(r.Timers, taskID, func(t api.TaskTimers, id string) int { return strings.Compare(t.TaskID, id) })
	to := from
	for to < len(r.Timers) && r.Timers[to].TaskID == taskID {
		to++
	}
	return r.Timers[from:to]
}

// sumOf returns nil for no timers.
func sumOf(timers []api.TaskTimers) *api.TimerTally {
	if len(timers) == 0 {
		return nil
	}
	var sum api.TimerTally
	for i := range timers {
		sum.Add(timers[i].TimerTally)
	}
	return &sum
}
