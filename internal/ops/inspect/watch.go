package inspect

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
)

const (
	roundEvery = 3 * time.Second
	// roundPatience is how long a round waits for a service before it goes by what it last knew of it.
	roundPatience = time.Second
	// nudgedAfter lets the planner hear of a change first, and spaces the rounds out.
	nudgedAfter = 250 * time.Millisecond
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

	// kinds are by task, the gravest first. gaps are by service, and so is hidden, which is as in a [report].
	kinds  map[string][]api.Kind
	gaps   map[string][]api.Gap
	hidden map[string]bool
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

// Survey returns one round, for a caller that does not watch. It cannot tell what only shows over time, such as an
// instance that has left.
func (in *Inspector) Survey(ctx context.Context) *Round {
	c := in.tasks()
	sentries := make([]*sentry, len(c.services))
	each(c.services, func(i int, name string) {
		s := newSentry(in, name)
		s.once = true
		s.look(ctx, c) // this finds out which runs the next is to read
		s.report.Store(s.look(ctx, c))
		sentries[i] = s
	})
	round := in.sumUp(c, sentries)
	round.order()
	return round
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
		stored, _ := in.watch.sentries.LoadOrStore(name, newSentry(in, name))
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
	r := &Round{Lists: c.lists, Concerns: in.rejections(c), Speaks: in.speaks(c), Tasks: map[string]int{}, Instances: map[string]int{}}
	r.gaps, r.hidden = map[string][]api.Gap{}, map[string]bool{}
	cut := map[string]bool{}
	for _, s := range sentries {
		r.Tasks[s.service] = len(c.byService[s.service])
		report := cmp.Or(s.report.Load(), &report{gaps: gapsOf(s.service, errors.New("it has yet to answer"))})
		r.Concerns, r.gaps[s.service], cut[s.service] = append(r.Concerns, report.concerns...), report.gaps, report.cut
		r.hidden[s.service] = report.hidden
		r.Concerns = append(r.Concerns, in.ledgerConcerns(c, s.service)...)
		if s.report.Load() != nil {
			r.Instances[s.service] = report.instances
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
	r.Unsure = func(concern api.Concern) bool {
		service := cmp.Or(concern.SeenOn, concern.Service)
		fromLedger := !concern.Kind.OfList() && !concern.Kind.OfService() && concern.Kind != api.Calendar
		return fromLedger && (r.gaps[service] != nil || (cut[service] && concern.Kind != api.Overdue))
	}
	return r
}

// rejections has one concern for each bad entry, one for a list's other faults, and one for what is wrong with Nacos.
func (in *Inspector) rejections(c *catalog) (concerns []api.Concern) {
	for _, l := range c.lists {
		if l.Worry != "" {
			concerns = append(concerns, api.Concern{Kind: api.Nacos, List: l.Name, Detail: l.Worry, Own: true})
		}
		if l.Fault != "" && l.Fault != l.Worry {
			concerns = append(concerns, api.Concern{Kind: api.Rejected, List: l.Name, Detail: l.Fault, Why: l.Why})
			continue
		}
		told := map[string]bool{}
		for _, p := range l.Problems {
			if p.Warning || told[p.TaskID] {
				continue
			}
			concern := api.Concern{Kind: api.Rejected, TaskID: p.TaskID}
			if e := c.find(p.TaskID); e != nil {
				in.attribute(&concern, e)
			}
			concern.List, concern.Detail, concern.Why = l.Name, p.Error(), p
			concerns, told[p.TaskID] = append(concerns, concern), true
		}
	}
	return concerns
}

// attribute says whose a concern is.
func (in *Inspector) attribute(c *api.Concern, e *entry) {
	c.List, c.TaskID, c.Name, c.Owner, c.Service, c.Zone = e.list.Name, e.ID, e.Name, e.Owner, e.ExecutorService, task.ZoneOf(e.Task, in.zoneOf(e))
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
		return cmp.Or(cmp.Compare(slices.Index(health.Gravity, x.Kind), slices.Index(health.Gravity, y.Kind)), cmp.Compare(y.At, x.At))
	})
	r.kinds = map[string][]api.Kind{}
	for _, c := range r.Concerns {
		if !c.Over && c.TaskID != "" {
			r.kinds[c.TaskID] = append(r.kinds[c.TaskID], c.Kind)
		}
	}
}

func (r *Round) standing(t *task.Task) health.Standing {
	return health.Standing{Kinds: r.kinds[t.ID], Paused: !t.Enabled, Unread: r.gaps[t.ExecutorService] != nil || r.hidden[t.ExecutorService]}
}

// untold has a gap for each service whose ledger may have more tasks in trouble than the round has.
func (r *Round) untold() (gaps []api.Gap) {
	for _, service := range slices.Sorted(maps.Keys(r.hidden)) {
		if r.hidden[service] {
			gaps = append(gaps, api.Gap{Service: service, Cause: api.TooMany})
		}
	}
	return gaps
}

// stuck returns the concern about the run that holds a task up in the latest round, if it has one.
func (in *Inspector) stuck(taskID string) *api.Concern {
	if r := in.watch.latest.Load(); r != nil {
		if i := slices.IndexFunc(r.Concerns, func(c api.Concern) bool { return c.Kind == api.Stuck && c.TaskID == taskID && c.Cause != api.Replaced }); i >= 0 {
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
