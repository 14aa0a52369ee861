package monitor

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
)

const (
	defaultPage = 50
	maxPage     = 200
	maxConcerns = 200
	maxChoices  = 200
	nextCount   = 5
	recentCount = 12
	notesCount  = 20
)

// Overview implements [api.Service].
func (m *Monitor) Overview(ctx context.Context) (api.Overview, error) {
	round, err := m.Watcher.round(ctx)
	if err != nil {
		return api.Overview{}, err
	}
	c := m.Lists.Catalog()
	o := api.Overview{Env: m.Services.env, Now: m.Clock.Now(), Concerns: []api.Concern{}, Counts: map[api.Kind]int{},
		Tasks: len(c.entries), Paused: c.paused, Timers: sumOf(round.Timers), Notes: []wire.Note{}}
	for _, concern := range round.Concerns {
		if concern.Over {
			continue
		}
		if o.Counts[concern.Kind]++; o.Counts[concern.Kind] <= maxConcerns { // so many of one kind do not crowd the others out
			o.Concerns = append(o.Concerns, concern)
		}
	}
	answers, gaps := m.Services.histories(ctx, c.services, func(string) wire.History {
		return wire.History{Notes: &wire.NotesQuery{Limit: notesCount}}
	})
	for _, answer := range distinct(answers) {
		o.Notes = append(o.Notes, answer.Notes...)
	}
	slices.SortStableFunc(o.Notes, func(x, y wire.Note) int { return cmp.Compare(y.At, x.At) })
	o.Notes, o.Missing = o.Notes[:min(len(o.Notes), notesCount)], slices.Concat(m.nacosGaps(c), gaps, round.untold())
	return o, nil
}

// Tasks implements [api.Service].
func (m *Monitor) Tasks(ctx context.Context, q api.TaskQuery) (api.TaskPage, error) {
	switch {
	case q.Offset < 0 || q.Limit < 0 || q.Limit > maxPage:
		return api.TaskPage{}, api.Errorf(api.Invalid, "the offset cannot be negative, and the limit is at most %d", maxPage)
	case q.State != "" && q.State != api.StateOK && q.State != api.StatePaused && q.State != api.StateUnknown && !slices.Contains(health.Gravity, api.Kind(q.State)):
		return api.TaskPage{}, api.Errorf(api.Invalid, "the state %.40q is not one of ok, paused, unknown, rejected, stuck, overdue, failed, held, late, waiting, calendar and slow", q.State)
	}
	round, err := m.Watcher.round(ctx)
	if err != nil {
		return api.TaskPage{}, err
	}
	c, search := m.Lists.Catalog(), strings.ToLower(strings.TrimSpace(q.Search))
	page := api.TaskPage{Now: m.Clock.Now(), Tasks: []api.Task{},
		Services: append([]string{}, c.services[:min(len(c.services), maxChoices)]...), Owners: append([]string{}, c.owners[:min(len(c.owners), maxChoices)]...)}
	byService := map[string][]string{}
	for _, e := range c.entries {
		if (q.Service != "" && e.ExecutorService != q.Service) || (q.Owner != "" && e.Owner != q.Owner) ||
			(q.State != "" && !round.standing(e.Def).Is(q.State)) || !e.matches(search) {
			continue
		}
		if page.Total++; page.Total > q.Offset && len(page.Tasks) < cmp.Or(q.Limit, defaultPage) {
			page.Tasks, byService[e.ExecutorService] = append(page.Tasks, m.describe(ctx, e, round)), append(byService[e.ExecutorService], e.ID)
		}
	}
	services := slices.Sorted(maps.Keys(byService))
	answers, gaps := m.Services.histories(ctx, services, func(service string) wire.History {
		return wire.History{Recent: &wire.RecentQuery{TaskIDs: byService[service], Count: recentCount, Timers: true}}
	})
	for i := range page.Tasks {
		if t := &page.Tasks[i]; answers[slices.Index(services, t.Service)] != nil {
			t.Recent = append(t.Recent, c.Find(t.ID).shift(answers[slices.Index(services, t.Service)].Recent[t.ID])...)
		}
	}
	page.Missing = slices.Concat(gaps, round.untold())
	for _, service := range c.services { // any of their tasks may be in that state
		if q.State != "" && q.State != api.StatePaused && byService[service] == nil && cmp.Or(q.Service, service) == service {
			page.Missing = append(page.Missing, round.gaps[service]...)
		}
	}
	return page, nil
}

// describe leaves Recent empty.
func (m *Monitor) describe(ctx context.Context, e *Entry, round *Round) api.Task {
	t := api.Task{ID: e.ID, Name: e.Name, Owner: e.Owner, List: e.list.Name, Service: e.ExecutorService, Method: e.ExecutorMethod,
		Enabled: e.Enabled, State: round.standing(e.Def).State(), Kinds: round.kinds[e.ID],
		Schedule: task.ScheduleOf(e.Task()), Needs: e.needs(), Next: []int64{}, Recent: []wire.RunSummary{}, Timers: sumOf(round.timersOf(e.ID))}
	switch {
	case !e.Enabled:
	case e.FixedDelay == 0:
		t.Next = task.FireTimes(e.Task(), e.Zone(), m.Clock.Now(), nextCount)
	default:
		if status, _ := m.status(ctx, e.ID); !status.Next.IsZero() { // with an error there is none to show
			t.Next = append(t.Next, status.Next.UnixMilli())
		}
	}
	return t
}

// Task implements [api.Service].
func (m *Monitor) Task(ctx context.Context, id string) (api.TaskDetail, error) {
	round, err := m.Watcher.round(ctx)
	if err != nil {
		return api.TaskDetail{}, err
	}
	c := m.Lists.Catalog()
	entry, err := c.entry(id)
	if err != nil {
		return api.TaskDetail{}, err
	}
	e := m.RecordOf(entry)
	t := api.TaskDetail{Task: m.describe(ctx, e.Entry, round), Now: m.Clock.Now(), Concerns: []api.Concern{},
		Parents: append([]string{}, c.parents[id]...), Children: append([]string{}, e.Children...),
		Downstream: c.graph.Downstream(id), Follows: c.graph.Follows(id)}
	t.Definition, _ = json.Marshal(c.written(entry)) // a parsed task always encodes
	for _, concern := range round.Concerns {
		if concern.TaskID == id && !concern.Over {
			t.Concerns = append(t.Concerns, concern)
		}
	}
	answer, err := e.History(ctx, wire.History{
		Recent: &wire.RecentQuery{TaskIDs: []string{id}, Count: wire.MaxRecentRuns, Timers: true}, Notes: &wire.NotesQuery{TaskID: id, Limit: notesCount}})
	t.Recent, t.Notes, t.Missing = append(t.Recent, answer.Recent[id]...), append([]wire.Note{}, answer.Notes...), gapsOf(e.ExecutorService, err)
	return t, nil
}
