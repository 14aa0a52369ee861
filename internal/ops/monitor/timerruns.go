package monitor

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// TimerRunID returns the whole run that a batch ID names, if that is a timer's.
func TimerRunID(batchID string) (protocol.BatchID, bool) {
	id, err := protocol.ParseBatchID(batchID)
	return Whole(id), err == nil && wire.KindOf(id.Part) == wire.KindTimer
}

// RecordIn reads a task's runs in the ledger of any service, whether or not a list has the task there.
func (t *TimerLedgers) RecordIn(taskID, service string) Record {
	if e := t.lists.Catalog().Find(taskID); e != nil && e.ExecutorService == service {
		return Record{e, t.services}
	}
	return Record{&Entry{Def: task.DefOf(task.Task{ID: taskID, ExecutorService: service}), list: &List{}}, t.services}
}

// placesOf returns the services whose ledgers may have a task's timers and their runs, in the order in which to look: its
// own, those that are known to have some, and all the rest.
func (t *TimerLedgers) placesOf(taskID string) (own, known, rest []string) {
	c := t.lists.Catalog()
	if e := c.Find(taskID); e != nil {
		own = []string{e.ExecutorService}
	}
	for _, timers := range t.latest().timersOf(taskID) {
		if !slices.Contains(own, timers.Service) {
			known = append(known, timers.Service)
		}
	}
	t.services.mu.Lock()
	for name := range t.services.byName {
		rest = append(rest, name)
	}
	t.services.mu.Unlock()
	slices.Sort(rest)
	return own, known, slices.DeleteFunc(rest, func(service string) bool {
		ledgerID, _ := t.seen(service)
		return slices.Contains(own, service) || slices.Contains(known, service) || (ledgerID == "" && c.byService[service] == nil)
	})
}

// findTimerRun is [Monitor.Run] for a timer's batch ID. A timer and its runs stay in the ledger where it was set, also
// when its task has left the lists or moved to another service.
func (m *Monitor) findTimerRun(ctx context.Context, id protocol.BatchID) (api.RunDetail, error) {
	own, known, rest := m.TimerLedgers.placesOf(id.TaskID)
	var asked []api.RunDetail
	for _, services := range [][]string{own, known, rest} {
		runs := make([]api.RunDetail, len(services))
		Each(services, func(i int, service string) {
			runs[i] = m.timerRun(ctx, m.TimerLedgers.RecordIn(id.TaskID, service), id)
			runs[i].Service = service
		})
		if i := slices.IndexFunc(runs, func(r api.RunDetail) bool { return r.Timer != nil || r.Attempts > 0 || r.Outcome != "" }); i >= 0 {
			return runs[i], nil
		}
		asked = append(asked, runs...)
	}
	likely := asked[:len(own)+len(known)]
	if len(likely) == 0 {
		return api.RunDetail{}, api.Errorf(api.NotFound, "task %q is in none of this dispatcher's lists, and no ledger that it can read has this timer's run", id.TaskID)
	}
	// While a ledger that may well have it cannot be read, nobody must be told that the timer is gone.
	return likely[max(0, slices.IndexFunc(likely, func(r api.RunDetail) bool { return r.Missing != nil }))], nil
}
