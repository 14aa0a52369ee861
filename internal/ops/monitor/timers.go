package monitor

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// TimerCounts implements [api.Service].
func (m *Monitor) TimerCounts(ctx context.Context, q api.TimerCountsQuery) (api.TimerCounts, error) {
	if q.UpTo = cmp.Or(q.UpTo, api.DefaultTimerCount); q.UpTo < 0 || q.UpTo > wire.MaxTimerCount {
		return api.TimerCounts{}, api.Errorf(api.Invalid, "upTo is at most %d", wire.MaxTimerCount)
	}
	if err := task.CheckID(q.TaskID); err != nil && q.TaskID != "" {
		return api.TimerCounts{}, api.Errorf(api.Invalid, "%v", err)
	}
	round, err := m.Watcher.round(ctx)
	if err != nil {
		return api.TimerCounts{}, err
	}
	c := m.Lists.Catalog()
	services := servicesToCount(c, round, q)
	readings, errs := make([]*timerReading, len(services)), make([]error, len(services))
	Each(services, func(i int, service string) {
		var answer wire.TimersAnswer
		if answer, errs[i] = m.TimerLedgers.Ask(ctx, service, wire.Timers{Counts: &wire.TimerCountsQuery{TaskID: q.TaskID, UpTo: q.UpTo}}); errs[i] == nil {
			readings[i] = &timerReading{service: service, TimersAnswer: answer, upTo: q.UpTo}
		}
	})
	counts := api.TimerCounts{Now: m.Clock.Now(), Tasks: []api.TaskTimers{}}
	for i, service := range services {
		// A service that cannot have timers lacks nothing, unless it was asked for or is known to have had some.
		g, _ := errors.AsType[*gap](errs[i])
		if g == nil || g.cause != api.NoTimers || len(services) == 1 && q != (api.TimerCountsQuery{UpTo: q.UpTo}) ||
			slices.ContainsFunc(round.Timers, func(t api.TaskTimers) bool { return t.Service == service }) {
			counts.Missing = append(counts.Missing, gapsOf(service, errs[i])...)
		}
	}
	for _, f := range m.TimerLedgers.place(c, slices.DeleteFunc(readings, func(r *timerReading) bool { return r == nil }), round.Executors) {
		counts.Tasks = append(counts.Tasks, f.TaskTimers)
		counts.Total.Add(f.TimerTally)
	}
	return counts, nil
}

// servicesToCount returns, for a task in force, its own service and those that are known to have some of its timers.
func servicesToCount(c *Catalog, round *Round, q api.TimerCountsQuery) []string {
	e := c.Find(q.TaskID)
	switch {
	case q.Service != "":
		return []string{q.Service}
	case e == nil:
		return slices.Compact(slices.Sorted(slices.Values(slices.Concat(c.services, round.taskless))))
	}
	services := []string{e.ExecutorService}
	for _, t := range round.timersOf(e.ID) {
		if !slices.Contains(services, t.Service) {
			services = append(services, t.Service)
		}
	}
	return services
}

// read asks about one task's timers. It fails only for a fault of the request.
func (t *TimerLedgers) read(ctx context.Context, taskID string, service *string, request wire.Timers) (answer wire.TimersAnswer, gaps []api.Gap, err error) {
	if *service, err = t.ServiceOf(taskID, *service); err != nil {
		return answer, nil, err
	}
	answer, err = t.Ask(ctx, *service, request)
	if _, refused := errors.AsType[*protocol.Refusal](err); refused {
		return answer, nil, Refuse(err)
	}
	answer.Now = cmp.Or(answer.Now, t.services.clock.Now())
	return answer, gapsOf(*service, err), nil
}

// Timers implements [api.Service].
func (m *Monitor) Timers(ctx context.Context, q api.TimerQuery) (api.TimerPage, error) {
	answer, gaps, err := m.TimerLedgers.read(ctx, q.TaskID, &q.Service, wire.Timers{List: &wire.TimerListQuery{TaskID: q.TaskID,
		State: cmp.Or(q.State, wire.TimerWaiting), From: q.From, To: q.To, After: q.After, Limit: cmp.Or(q.Limit, defaultPage)}})
	return api.TimerPage{Now: answer.Now, Service: q.Service, Timers: append([]wire.Timer{}, answer.Timers...), Next: answer.Next, Missing: gaps}, err
}

// FindTimer returns the request that reads a key, with what [TimerLedgers.WaitOf] needs.
func FindTimer(k api.TimerKey) wire.Timers {
	return wire.Timers{Find: &wire.TimerName{TaskID: k.TaskID, Key: k.Key}, Counts: &wire.TimerCountsQuery{TaskID: k.TaskID, UpTo: 1}}
}

// Timer implements [api.Service].
func (m *Monitor) Timer(ctx context.Context, k api.TimerKey) (api.TimerDetail, error) {
	answer, gaps, err := m.TimerLedgers.read(ctx, k.TaskID, &k.Service, FindTimer(k))
	d := api.TimerDetail{TimerKey: k, Now: answer.Now, Timer: answer.Found, Runs: append([]wire.RunSummary{}, answer.Runs...), Missing: gaps}
	if d.Timer != nil {
		d.Wait = m.TimerLedgers.WaitOf(k.Service, answer)
	}
	return d, err
}

// timerRun reads a timer's run in one ledger. Its time says nothing of whether it is due or pruned: the row does.
func (m *Monitor) timerRun(ctx context.Context, e Record, id protocol.BatchID) api.RunDetail {
	answer, err := e.History(ctx, wire.History{Run: id.String(), Notes: &wire.NotesQuery{TaskID: e.ID, BatchID: id.String(), Limit: wire.MaxNotes}})
	r := api.RunDetail{TaskID: e.ID, Now: cmp.Or(answer.Now, m.Clock.Now()), Notes: answer.Notes, Missing: gapsOf(e.ExecutorService, err)}
	r.BatchID, r.TriggerTime, r.DueAt = id.String(), id.TriggerTime, id.TriggerTime
	if answer.Run != nil {
		r.RunDetail = *answer.Run
	}
	var key api.TimerDetail
	if err == nil {
		if r.Key = m.keyOf(ctx, e, id, &r); r.Key != "" {
			key, _ = m.Timer(ctx, api.TimerKey{TaskID: e.ID, Service: e.ExecutorService, Key: r.Key}) // the key is one that the ledger has given
			r.Missing = key.Missing
		}
	}
	later := key.Runs
	if t := key.Timer; t != nil && t.BatchID == r.BatchID {
		r.Timer = t
	} else if t != nil {
		later = append(later, wire.RunSummary{BatchID: t.BatchID})
	}
	// A timer that has fired between the two reads is in neither, and whoever waits for it would be told that it is gone.
	if r.Timer == nil && r.Outcome == "" && r.Missing == nil {
		answer, err = e.History(ctx, wire.History{Run: r.BatchID})
		if r.Missing = gapsOf(e.ExecutorService, err); answer.Run != nil {
			r.RunDetail = *answer.Run
		}
	}
	if i := slices.IndexFunc(later, func(x wire.RunSummary) bool { return strings.HasSuffix(x.BatchID, wire.NextTimerPart(id.Part)) }); i >= 0 {
		r.RetriedAs = later[i].BatchID
	}
	switch t := r.Timer; {
	case r.Outcome != "" || r.Running:
	case r.Missing != nil:
		r.Wait = &api.Wait{Cause: r.Missing[0].Cause, Detail: r.Missing[0].Error}
	case t == nil:
		r.Wait = &api.Wait{Cause: api.TimerGone}
	case t.State == wire.TimerFailed: // it has outlasted its records
		r.Outcome, r.Reason, r.Error, r.FinishedAt = protocol.Failed, t.Reason, t.Error, t.Due
	case key.Wait != nil:
		r.Wait = key.Wait
	case t.Due > r.Now && t.Started:
		r.Wait = &api.Wait{Cause: api.Backoff, Until: t.Due}
	case t.Due > r.Now:
		r.Wait = &api.Wait{Cause: api.NotDue, Until: t.Due}
	default:
		r.Wait = &api.Wait{Cause: api.Undelivered}
	}
	// A child is named by the time of its parent's records, which nobody knows before the first attempt.
	if answer.Run != nil && (r.Outcome == "" || r.Outcome == protocol.Succeeded) {
		m.addChildren(ctx, e, &r)
	}
	return r
}

// keyOf returns "" if nothing tells the key of a timer's run. The batch ID has only its digest, by which a guess is checked.
func (m *Monitor) keyOf(ctx context.Context, e Record, id protocol.BatchID, r *api.RunDetail) string {
	keys := []string{r.Key}
	for _, n := range r.Notes {
		key, _, _ := api.ParseTimerNote(n)
		keys = append(keys, key)
	}
	if i := slices.IndexFunc(keys, func(key string) bool { return strings.HasPrefix(id.Part, wire.TimerParts(key)) }); i >= 0 {
		return keys[i]
	}
	// No row is due, or has failed, before its instant, and most are the first that are from then on.
	for _, state := range []wire.TimerState{wire.TimerWaiting, wire.TimerFailed} {
		page, _ := m.TimerLedgers.Ask(ctx, e.ExecutorService, wire.Timers{List: &wire.TimerListQuery{TaskID: e.ID, State: state, From: id.TriggerTime, Limit: wire.MaxListedTimers}})
		if i := slices.IndexFunc(page.Timers, func(t wire.Timer) bool { return t.BatchID == r.BatchID }); i >= 0 {
			return page.Timers[i].Key
		}
	}
	return ""
}
