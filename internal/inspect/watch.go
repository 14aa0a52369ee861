package inspect

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/internal/task"
)

const (
	roundEvery = 3 * time.Second
	// roundPatience is how long a round waits for a service before it goes by what it last knew of it.
	roundPatience = time.Second
	// nudgedAfter lets the planner hear of a change first, and spaces the rounds out.
	nudgedAfter = 250 * time.Millisecond
)

// gravity orders the kinds of concern.
var gravity = []api.Kind{api.Ledger, api.Rejected, api.Nacos, api.Stuck, api.Overdue, api.Failed, api.Waiting, api.Slow}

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

	states map[string]api.State
	// gaps are by service.
	gaps map[string][]api.Gap
}

// watcher is the state of [Inspector.Watch].
type watcher struct {
	nudged chan struct{}
	wanted atomic.Bool
	// begun is closed after the first round.
	begun  chan struct{}
	latest atomic.Pointer[Round]
	// sentries has a *sentry for each service's name.
	sentries sync.Map
}

func newWatcher() watcher { return watcher{nudged: make(chan struct{}, 1), begun: make(chan struct{})} }

func (w *watcher) nudge() {
	select {
	case w.nudged <- struct{}{}:
	default:
	}
}

// Want has the ledgers watched from now on. Until then, Watch sends no request unless a list has alerts.
func (in *Inspector) Want() {
	in.watch.wanted.Store(true)
	in.watch.nudge()
}

// Watch calls fn with each round until ctx ends.
func (in *Inspector) Watch(ctx context.Context, fn func(*Round)) {
	var looking sync.WaitGroup
	defer looking.Wait()
	defer in.watch.latest.Store(nil)
	begin := sync.OnceFunc(func() { close(in.watch.begun) })
	since, children := firstSeen{}, lineage{seen: map[string]int64{}}
	for {
		select {
		case <-ctx.Done():
			return
		case <-in.watch.nudged:
			time.Sleep(nudgedAfter)
		case <-time.After(roundEvery):
		}
		lists := in.Lists()
		for _, restore := range children.follow(in, lists) {
			looking.Go(func() { restore(ctx) })
		}
		if len(lists) == 0 || (!in.watch.wanted.Load() && in.watch.latest.Load() == nil && !slices.ContainsFunc(lists, hasAlerts)) {
			continue
		}
		c := in.tasks()
		round := in.sumUp(c, in.lookRound(ctx, c, &looking))
		if ctx.Err() != nil { // its requests were cut short, which says nothing of the services
			return
		}
		since = since.date(round.Concerns)
		round.order()
		in.watch.latest.Store(round)
		begin()
		fn(round)
	}
}

func hasAlerts(l List) bool { return l.Alerts != nil }

// lookRound has each service looked at that is not being already, and returns their sentries in the catalog's order.
func (in *Inspector) lookRound(ctx context.Context, c *catalog, looking *sync.WaitGroup) []*sentry {
	for name := range in.watch.sentries.Range {
		if c.byService[name.(string)] == nil {
			in.watch.sentries.Delete(name)
		}
	}
	sentries, done, started := make([]*sentry, len(c.services)), make(chan struct{}, len(c.services)), 0
	for i, name := range c.services {
		stored, _ := in.watch.sentries.LoadOrStore(name, &sentry{in: in, service: name})
		s := stored.(*sentry)
		if sentries[i] = s; s.busy.CompareAndSwap(false, true) {
			started++
			looking.Go(func() {
				s.report.Store(s.look(ctx, c))
				s.busy.Store(false)
				done <- struct{}{}
			})
		}
	}
	for enough := time.After(roundPatience); started > 0; started-- {
		select {
		case <-done:
		case <-enough:
			return sentries
		}
	}
	return sentries
}

func (in *Inspector) sumUp(c *catalog, sentries []*sentry) *Round {
	r := &Round{Lists: c.lists, Concerns: rejections(c), Speaks: in.speaks(c), Tasks: map[string]int{}, Instances: map[string]int{}}
	r.gaps = map[string][]api.Gap{}
	cut := map[string]bool{}
	for _, s := range sentries {
		r.Tasks[s.service] = len(c.byService[s.service])
		report := cmp.Or(s.report.Load(), &report{gaps: gapsOf(s.service, errors.New("it has yet to answer"))})
		r.Concerns, r.gaps[s.service], cut[s.service] = append(r.Concerns, report.concerns...), report.gaps, report.cut
		r.Concerns = append(r.Concerns, in.ledgerConcerns(c, s.service)...)
		if s.report.Load() != nil {
			r.Instances[s.service] = report.instances
		}
	}
	// A task that waits for an executor may be overdue as a child, which another service's ledger tells.
	overdue := map[string]bool{}
	for _, concern := range r.Concerns {
		overdue[concern.TaskID] = overdue[concern.TaskID] || concern.Kind == api.Overdue
	}
	r.Concerns = slices.DeleteFunc(r.Concerns, func(x api.Concern) bool { return x.Kind == api.Waiting && overdue[x.TaskID] })
	r.Unsure = func(concern api.Concern) bool {
		service := cmp.Or(concern.SeenOn, concern.Service)
		return !concern.Kind.OfList() && concern.Kind != api.Ledger && (r.gaps[service] != nil || (cut[service] && concern.Kind != api.Overdue))
	}
	return r
}

// rejections has one concern for each bad entry, one for a list's other faults, and one for what is wrong with Nacos.
func rejections(c *catalog) (concerns []api.Concern) {
	for _, l := range c.lists {
		if l.Worry != "" {
			concerns = append(concerns, api.Concern{Kind: api.Nacos, List: l.Name, Detail: l.Worry})
		}
		if l.Fault != "" && l.Fault != l.Worry {
			concerns = append(concerns, api.Concern{Kind: api.Rejected, List: l.Name, Detail: l.Fault})
			continue
		}
		told := map[string]bool{}
		for _, p := range l.Problems {
			if p.Warning || told[p.TaskID] {
				continue
			}
			concern := api.Concern{Kind: api.Rejected, TaskID: p.TaskID}
			if e := c.find(p.TaskID); e != nil {
				concern = e.concern(api.Rejected)
			}
			concern.List, concern.Detail = l.Name, p.Error()
			concerns, told[p.TaskID] = append(concerns, concern), true
		}
	}
	return concerns
}

func (e *entry) concern(kind api.Kind) api.Concern {
	return api.Concern{Kind: kind, List: e.list.Name, TaskID: e.ID, Name: e.Name, Owner: e.Owner, Service: e.ExecutorService}
}

type concernKey struct {
	kind          api.Kind
	list, subject string
}

// firstSeen dates the concerns that have no instant of their own.
type firstSeen map[concernKey]int64

func (f firstSeen) date(concerns []api.Concern) firstSeen {
	next, at := firstSeen{}, now()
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
		return cmp.Or(cmp.Compare(slices.Index(gravity, x.Kind), slices.Index(gravity, y.Kind)), cmp.Compare(y.At, x.At))
	})
	r.states = map[string]api.State{}
	for _, c := range slices.Backward(r.Concerns) {
		if !c.Over {
			r.states[c.TaskID] = api.State(c.Kind)
		}
	}
}

func (r *Round) state(t *task.Task) api.State {
	if !t.Enabled {
		return api.StatePaused
	}
	if r.gaps[t.ExecutorService] != nil {
		return cmp.Or(r.states[t.ID], api.StateUnknown)
	}
	return cmp.Or(r.states[t.ID], api.StateOK)
}

// stuck returns the task's concern of that kind in the latest round, if it has one.
func (in *Inspector) stuck(taskID string) *api.Concern {
	if r := in.watch.latest.Load(); r != nil {
		if i := slices.IndexFunc(r.Concerns, func(c api.Concern) bool { return c.Kind == api.Stuck && c.TaskID == taskID }); i >= 0 {
			return &r.Concerns[i]
		}
	}
	return nil
}

// round returns the latest round. Just after the start it waits for the first.
func (in *Inspector) round(ctx context.Context) (*Round, error) {
	select {
	case <-in.watch.begun:
		if round := in.watch.latest.Load(); round != nil {
			return round, nil
		}
	case <-ctx.Done():
	case <-time.After(callPatience):
	}
	return nil, refuse(api.Unavailable, "the dispatcher is not running, or has not read its lists yet")
}
