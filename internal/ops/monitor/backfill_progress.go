package monitor

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// lastShownFor is how long after it was asked for a task's last backfill is shown although it has ended.
	lastShownFor = time.Hour
	// maxBackfillsRead is enough for the longest that the command line makes, which has a note for each page.
	maxBackfillsRead = 24
)

// Backfills implements [api.Service]. The ledger knows only runs, so a backfill is its note and the runs that this names.
// The head of the task's queue tells which are worth reading.
func (m *Monitor) Backfills(ctx context.Context, taskID string) (api.Backfills, error) {
	e, err := m.Record(taskID)
	if err != nil {
		return api.Backfills{}, err
	}
	var (
		ledger wire.SyncAnswer
		past   wire.HistoryAnswer
	)
	result := api.Backfills{Backfills: []api.Progress{}}
	if ledger, err = m.Services.Sync(ctx, e.ExecutorService, wire.Sync{Tasks: []wire.TaskSync{{TaskID: e.ID, Pending: true}}}); err == nil {
		past, err = e.History(ctx, wire.History{Notes: &wire.NotesQuery{TaskID: e.ID, Limit: wire.MaxNotes}})
	}
	if err == nil {
		result.Backfills, err = e.backfills(ctx, ledger, past.Notes)
	}
	result.Now, result.Missing = cmp.Or(ledger.Now, m.Clock.Now()), gapsOf(e.ExecutorService, err)
	if c := m.Lists.Catalog(); err == nil && (c.graph.Task(e.ID) != nil || slices.ContainsFunc(past.Notes, ofWorkflow)) {
		var whole []api.Progress
		whole, result.Missing = m.Services.workflowBackfills(ctx, c, e.ID, result.Now)
		result.Backfills = append(slices.DeleteFunc(result.Backfills, func(p api.Progress) bool { // the runs that no note of its own tells of
			return p.User == "" && slices.ContainsFunc(whole, func(w api.Progress) bool { return w.Left > 0 })
		}), whole...)
		slices.SortStableFunc(result.Backfills, func(x, y api.Progress) int { return cmp.Compare(x.From, y.From) })
	}
	return result, nil
}

func (e Record) backfills(ctx context.Context, ledger wire.SyncAnswer, notes []wire.Note) ([]api.Progress, error) {
	head := slices.DeleteFunc(ledger.Tasks[0].Pending, func(p wire.Pending) bool { return p.Child != "" })
	slices.SortFunc(head, func(x, y wire.Pending) int { return cmp.Compare(x.TriggerTime, y.TriggerTime) })
	all, read := []api.Progress{}, 0
	for _, n := range notes {
		span, ok := api.ParseSpan(n.Detail)
		if n.Action != "backfill" || !ok || span.Total < 2 || span.Workflow || read == maxBackfillsRead {
			continue
		}
		last := read == 0 && n.At > ledger.Now-lastShownFor.Milliseconds()
		if !last && (len(head) == 0 || span.To < head[0].TriggerTime) {
			continue
		}
		read++
		p, err := e.progress(ctx, n, span, !last && span.From > head[len(head)-1].TriggerTime)
		if err != nil {
			return all, err
		}
		if last || p.Left > 0 {
			all = append(all, p)
		}
	}
	if p := unnoted(e.Entry, head, all); p.Left > 1 {
		all = append(all, p)
	}
	slices.SortFunc(all, func(x, y api.Progress) int { return cmp.Compare(x.From, y.From) })
	return all, nil
}

// progress counts a backfill's runs. They go in order, so of one that is behind the head of the queue the first and the
// last may tell all: a long backfill from the command line is twenty of these.
func (e Record) progress(ctx context.Context, n wire.Note, span api.Span, behind bool) (api.Progress, error) {
	p := api.Progress{Span: span, User: n.User}
	if behind {
		firsts, err := e.RunsBetween(ctx, span.From, span.From)
		if err != nil || slices.ContainsFunc(firsts, func(r wire.RunSummary) bool { return r.BatchID == n.BatchID && r.Outcome == "" }) {
			p.Left, p.Current = span.Total, n.BatchID
			return p, err
		}
		lasts, err := e.RunsBetween(ctx, span.To, span.To)
		if err != nil || !slices.ContainsFunc(lasts, func(r wire.RunSummary) bool { return r.Kind().MakesUp() && r.Outcome == "" }) {
			return p, err
		}
	}
	runs, err := e.RunsBetween(ctx, span.From, span.To)
	first := slices.IndexFunc(runs, func(r wire.RunSummary) bool { return r.BatchID == n.BatchID })
	if err != nil || first < 0 {
		return p, err
	}
	askedAt := runs[first].DueAt
	runs = slices.DeleteFunc(runs, func(r wire.RunSummary) bool { return !r.Kind().MakesUp() || r.DueAt < askedAt })
	slices.SortFunc(runs, func(x, y wire.RunSummary) int {
		return cmp.Or(cmp.Compare(x.TriggerTime, y.TriggerTime), cmp.Compare(x.DueAt, y.DueAt))
	})
	// A later run of the same instant is another backfill's.
	for _, r := range slices.CompactFunc(runs, func(x, y wire.RunSummary) bool { return x.TriggerTime == y.TriggerTime }) {
		switch health.StateOf(r) {
		case api.StepPending, api.StepRunning:
			p.Left, p.Current = p.Left+1, cmp.Or(p.Current, r.BatchID)
		case api.StepSucceeded, api.StepNotNeeded:
			p.Succeeded++
		case api.StepFailed:
			p.Failed++
		default:
			p.Cancelled++
		}
	}
	return p, nil
}

// unnoted keeps a backfill whose note is lost in sight, so that it can be stopped.
func unnoted(e *Entry, head []wire.Pending, noted []api.Progress) (p api.Progress) {
	for _, x := range head {
		covered := slices.ContainsFunc(noted, func(n api.Progress) bool { return n.Left > 0 && n.From <= x.TriggerTime && x.TriggerTime <= n.To })
		if !covered && wire.KindOf(x.Part) == wire.KindRerun && (x.Run == nil || x.Run.Outcome == "") {
			p.From, p.To, p.Total, p.Left = cmp.Or(p.From, x.TriggerTime), x.TriggerTime, p.Total+1, p.Left+1
			p.Current = cmp.Or(p.Current, protocol.BatchID{TaskID: e.ID, TriggerTime: x.TriggerTime, Part: x.Part}.String())
		}
	}
	return p
}
