package monitor

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// serviceWatch watches one service's tasks.
type serviceWatch struct {
	service  string
	services *Services
	endings  *endings
	status   plannerStatus
	// once says that nobody will look again later, so every task is read at each look.
	once   bool
	report atomic.Pointer[report]

	// busy is set during a look, which alone touches the fields below.
	busy      atomic.Bool
	instances []planner.Instance
	executors []api.Executor
	probedAt  time.Time
	fleet     health.Fleet
	// marked and late are the ledger's last word.
	marked []wire.TaskMarks
	late   []lateRequest
	// waiting has since when each task's first request has been seen to wait with none at work.
	waiting map[protocol.BatchID]int64
	// requested has the earliest requests that have no outcome, of the tasks that have a stepWatch.
	requested map[string][]protocol.BatchID
	// progress and steps are by task.
	progress map[string]*progress
	steps    map[string]*stepWatch
	limits   limitWatch
	// orphaned says that the timetable has only the tasks that [serviceWatch.orphans] judges.
	orphaned bool
	timers   timerWatch
	timetable
}

// report is the result of a look.
type report struct {
	concerns  []api.Concern
	gaps      []api.Gap
	instances int
	// cut says that the ledger has more marked tasks than it has told, and hidden that some of their marks may not be over.
	cut, hidden bool
	executors   []api.Executor
	// limited has the names of the limits for which runs wait.
	limited []string
	// timers is nil if the ledger has never told of any. finished says that a service without tasks needs no further look.
	timers   *timerReading
	finished bool
}

func (w *Watcher) newServiceWatch(service string) *serviceWatch {
	return &serviceWatch{service: service, services: w.services, endings: &w.endings, status: w.status, progress: map[string]*progress{}, limits: limitWatch{},
		fleet: health.Fleet{OverdueAfter: w.clock.overdueAfter}, timetable: timetable{clock: w.clock},
		timers: timerWatch{service: service, ledgers: w.ledgers, clock: w.clock}}
}

func (s *serviceWatch) look(ctx context.Context, c *Catalog) *report {
	if c.byService[s.service] == nil {
		s.progress, s.marked, s.late, s.timetable = map[string]*progress{}, nil, nil, timetable{clock: s.clock}
		return s.timers.lookAlone(ctx, c)
	}
	if s.services.peers.beyondReach(s.service) {
		return &report{concerns: s.orphans(c), gaps: gapsOf(s.service, errBeyondReach(s.service)), instances: len(s.services.executors(ctx, s.service))}
	}
	if s.orphaned {
		s.timetable, s.orphaned = timetable{clock: s.clock}, false
	}
	s.follow(c.byService[s.service])
	err := s.read(ctx, c)
	g, _ := errors.AsType[*gap](err)
	ledgerless := g != nil && g.cause == api.NoLedger
	s.probe(ctx, err != nil && !ledgerless)
	r := &report{instances: len(s.executors), cut: len(s.marked) >= wire.MaxMarkedTasks}
	r.hidden = r.cut && !slices.ContainsFunc(s.marked, isOver)
	for i := range s.executors {
		s.executors[i].BroadcastOnly = ledgerless
	}
	var unread *api.Wait
	if !ledgerless && err != nil {
		r.gaps = gapsOf(s.service, err)
		if unread = health.DatabaseFault(r.gaps[0].Error); unread.Cause == api.Unreachable {
			unread = api.Because(api.Unreachable, phrase.New("its ledger cannot be read: %w", health.Recognize(r.gaps[0].Error)))
		}
	}
	r.executors = slices.Clone(s.executors)
	if timersErr := s.timers.look(ctx, c, s.executors, err); err == nil {
		r.gaps = gapsOf(s.service, timersErr)
	}
	r.timers, r.limited = s.timers.reading, slices.Collect(maps.Keys(s.limits))

	marks, requests := s.marks(c, err == nil), map[string]*health.Late{}
	for _, l := range slices.Backward(s.late) {
		late := &health.Late{BatchID: l.id.String(), Due: l.since}
		if l.child {
			late.Wait = api.Because(api.Unreachable, phrase.New("its parent has succeeded, and no dispatcher could store the run in its own ledger"))
		}
		if e := c.Find(l.id.TaskID); e != nil && (l.child || e.ExecutorService == s.service) && !s.steps[e.ID].excuses(late.BatchID, s.now()-s.clock.overdueAfter) {
			requests[e.ID] = late
		}
	}
	for i := range s.watched {
		w := &s.watched[i]
		f := health.Facts{Obstacle: health.Obstacle(w.Def, s.executors), Marks: marks[w.ID], Limit: s.limits[w.Limit].wait}
		switch {
		case ledgerless || w.Mode == task.ModeBroadcast:
			s.presume(w, f.Obstacle == nil)
		case err != nil:
			f.Obstacle = cmp.Or(f.Obstacle, unread)
			s.presume(w, false)
		}
		f.Late = cmp.Or(s.lateRun(w, f.Obstacle), requests[w.ID])
		if p := s.progress[w.ID]; p != nil && !ledgerless {
			if f.Progress.Recent = p.recent; err == nil { // with no answer, it may have ended
				f.Progress.Working = *p.oldest()
			}
		}
		if len(w.After) > 0 || w.ExpectWithin > 0 {
			s.stepFacts(ctx, c, w, &f, unread)
		}
		delete(requests, w.ID)
		r.concerns = append(r.concerns, s.judge(w.Entry, &f)...)
	}
	for _, id := range slices.Sorted(maps.Keys(requests)) { // the children that are other services' tasks
		for _, concern := range s.judge(c.Find(id), &health.Facts{Late: requests[id]}) {
			if concern.SeenOn = s.service; concern.Kind == api.Overdue { // the rest is for its own service's watch to tell
				r.concerns = append(r.concerns, concern)
			}
		}
	}
	scheduled := slices.ContainsFunc(c.byService[s.service], func(e *Entry) bool { return e.Enabled && e.Scheduled() })
	for _, concern := range append(s.fleet.Judge(s.executors, s.clock.Now()), s.fleet.Rival(s.executors, scheduled, s.clock.Now())...) {
		concern.List, concern.Service = c.byService[s.service][0].list.Name, s.service
		r.concerns = append(r.concerns, concern)
	}
	return r
}

func isOver(t wire.TaskMarks) bool {
	return !slices.ContainsFunc([]*wire.Mark{t.Failed, t.Slow, t.Stuck}, func(m *wire.Mark) bool { return m != nil && !m.Over })
}

// judge returns a task's concerns, given what has been read of it.
func (s *serviceWatch) judge(e *Entry, f *health.Facts) []api.Concern {
	f.Task, f.Now, f.Zone, f.OverdueAfter, f.Inherits = e.Def, s.now(), e.Zone(), s.clock.overdueAfter, e.source != nil
	concerns := health.Of(f)
	for i := range concerns {
		c := &concerns[i]
		e.attribute(c)
		// A replica alone can ask the executor in its process.
		c.Own = c.Kind == api.Failed && e.Mode == task.ModeBroadcast && s.service == s.services.peers.self.Serves
	}
	return concerns
}

// lateRun returns the task's scheduled run that is overdue, or nil.
func (s *serviceWatch) lateRun(w *watched, obstacle *api.Wait) *health.Late {
	late := func(instant int64, wait *api.Wait) *health.Late {
		return &health.Late{BatchID: protocol.BatchID{TaskID: w.ID, TriggerTime: instant}.String(), Due: w.dueAt(instant), Wait: wait}
	}
	switch stuck := w.latest.stuck(s.now()-s.clock.overdueAfter, obstacle); {
	case stuck != nil && (!w.overdue || stuck.Cause != api.Missed):
		return late(w.latest.instant, stuck)
	case w.overdue && !s.steps[w.ID].excuses(w.dueID(), s.now()-s.clock.overdueAfter):
		return late(w.due, nil)
	}
	return nil
}

// orphans returns the concerns about an embedded service's tasks that are in lists which none of its replicas reads.
func (s *serviceWatch) orphans(c *Catalog) (concerns []api.Concern) {
	if !s.orphaned {
		s.timetable, s.orphaned = timetable{clock: s.clock}, true
	}
	var entries []*Entry
	if peers, _ := s.services.peers.everyone(); !s.services.peers.self.ServesOnly && len(s.services.service(s.service).listed()) == 0 {
		entries = slices.DeleteFunc(slices.Clone(c.byService[s.service]), func(e *Entry) bool {
			return !e.Enabled || slices.ContainsFunc(peers, func(p Peer) bool { return p.Serves == s.service && slices.Contains(p.Lists, e.list.Key) })
		})
	}
	s.follow(entries)
	wait := api.Because(api.Blocked, phrase.New("its service is embedded, and none of the replicas reads this list"))
	for i := range s.watched {
		w := &s.watched[i]
		s.presume(w, false)
		concerns = append(concerns, s.judge(w.Entry, &health.Facts{Obstacle: wait, Late: s.lateRun(w, wait)})...)
	}
	return concerns
}

// read asks the ledger for what has failed, been slow or not started.
func (s *serviceWatch) read(ctx context.Context, c *Catalog) error {
	since := s.now() - health.KeptFor.Milliseconds()
	answer, err := s.services.Sync(ctx, s.service, wire.Sync{Tasks: []wire.TaskSync{}, Pending: true, Marks: &wire.MarksQuery{Since: since}})
	if err != nil {
		return err
	}
	s.marked, s.offset = answer.Marks, answer.Now-s.clock.Now()
	if err := errors.Join(s.readRequests(ctx, c, answer.Pending), s.readSchedules(ctx), s.measure(ctx, c), s.readLimits(ctx, c)); err != nil {
		return err
	}
	s.readSteps(ctx, c)
	s.readAt = answer.Now
	return nil
}

// probe asks the instances how they are: at each look while anything is amiss, and otherwise every 10 s.
func (s *serviceWatch) probe(ctx context.Context, unread bool) {
	instances := s.services.service(s.service).listed()
	well := !unread && !slices.ContainsFunc(s.executors, func(x api.Executor) bool { return x.State != api.Ready && x.State != api.Minimal })
	if r := s.report.Load(); r != nil && slices.ContainsFunc(r.concerns, func(c api.Concern) bool { return c.Cause != "" }) {
		well = false
	}
	due := time.Since(s.probedAt).Milliseconds() > s.clock.overdueAfter/6
	if !well || due || s.service == s.services.peers.self.Serves || !reflect.DeepEqual(instances, s.instances) {
		s.instances, s.executors, s.probedAt = instances, s.services.executors(ctx, s.service), time.Now()
	}
}

// marks returns what each task's runs have left: in the ledger, in the answers of executors that have none, and for a
// broadcast on each instance.
func (s *serviceWatch) marks(c *Catalog, hasLedger bool) map[string]wire.TaskMarks {
	marks := map[string]wire.TaskMarks{}
	for _, t := range append(s.endings.marks(s.service, c, hasLedger), s.marked...) {
		marks[t.TaskID] = t
	}
	for _, x := range s.executors {
		for _, t := range x.Broadcasts {
			if e := c.Find(t.TaskID); e != nil && e.Mode == task.ModeBroadcast && t.Failed != nil {
				marks[t.TaskID] = wire.TaskMarks{TaskID: t.TaskID, Failed: worse(marks[t.TaskID].Failed, *t.Failed)}
			}
		}
	}
	return marks
}

// worse returns one mark for two instances' copies of a broadcast. It is over only if both are.
func worse(x *wire.Mark, y wire.Mark) *wire.Mark {
	if x != nil {
		count := max(x.Count, y.Count)
		if (y.Over && !x.Over) || (y.Over == x.Over && x.At > y.At) {
			y = *x
		}
		y.Count = count
	}
	return &y
}
