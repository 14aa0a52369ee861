package monitor

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// notesSpread is how far apart the notes that one backfill leaves on its steps may be dated.
const notesSpread = 5 * time.Minute

// workflowBackfills returns the backfills of a task's whole workflow that are under way, and the last if it is recent.
// Each step that one has run has the same note of it, so it is found from any step.
func (ss *Services) workflowBackfills(ctx context.Context, c *Catalog, taskID string, now int64) (all []api.Progress, gaps []api.Gap) {
	ids := c.Workflow(taskID)
	if len(ids) > api.MaxSteps || c.Find(taskID) == nil {
		return nil, nil
	}
	byService := map[string][]string{}
	for _, id := range ids {
		byService[c.Find(id).ExecutorService] = append(byService[c.Find(id).ExecutorService], id)
	}
	services := slices.Sorted(maps.Keys(byService))
	answers, gaps := ss.histories(ctx, services, func(string) wire.History { return wire.History{Notes: &wire.NotesQuery{Limit: wire.MaxNotes}} })
	var notes []wire.Note
	for _, answer := range distinct(answers) {
		notes = append(notes, answer.Notes...)
	}
	notes = slices.DeleteFunc(notes, func(n wire.Note) bool { return !ofWorkflow(n) || !slices.Contains(ids, n.TaskID) })
	if len(notes) == 0 {
		return nil, gaps
	}
	slices.SortStableFunc(notes, func(x, y wire.Note) int { return cmp.Compare(y.At, x.At) })
	head := never
	for _, service := range services {
		head = min(head, ss.earliestMadeUp(ctx, service, byService[service]))
	}
	for read := 0; len(notes) > 0 && read < maxBackfillsRead; read++ {
		latest := notes[0]
		same := func(n wire.Note) bool {
			return n.Action == latest.Action && n.Detail == latest.Detail && n.User == latest.User && n.At <= latest.At && n.At > latest.At-notesSpread.Milliseconds()
		}
		span, _ := api.ParseSpan(latest.Detail)
		if last := read == 0 && latest.At > now-lastShownFor.Milliseconds(); last || span.To >= head {
			if p := ss.workflowProgress(ctx, c, ids, span, notes, same); last || p.Left > 0 {
				p.User = latest.User
				all = append(all, p)
			}
		}
		notes = slices.DeleteFunc(notes, same)
	}
	return all, gaps
}

func ofWorkflow(n wire.Note) bool {
	span, _ := api.ParseSpan(n.Detail)
	return n.Action == "backfill" && span.Workflow
}

// earliestMadeUp returns the least trigger time of the tasks' backfills and retries that have no outcome, as far as
// they can be read.
func (ss *Services) earliestMadeUp(ctx context.Context, service string, taskIDs []string) int64 {
	earliest := never
	for some := range slices.Chunk(taskIDs, wire.MaxSyncTasks) {
		var request wire.Sync
		for _, id := range some {
			request.Tasks = append(request.Tasks, wire.TaskSync{TaskID: id, Pending: true})
		}
		answer, _ := ss.Sync(ctx, service, request) // the notes' read has told of its gap
		for _, state := range answer.Tasks {
			for _, p := range state.Pending {
				if p.Child == "" && wire.KindOf(p.Part).MakesUp() && (p.Run == nil || p.Run.Outcome == "") {
					earliest = min(earliest, p.TriggerTime)
				}
			}
		}
	}
	return earliest
}

// workflowProgress adds up the steps. What cannot be read counts as left.
func (ss *Services) workflowProgress(ctx context.Context, c *Catalog, ids []string, span api.Span, notes []wire.Note, same func(wire.Note) bool) api.Progress {
	steps, errs := make([]api.Progress, len(ids)), make([]error, len(ids))
	Each(ids, func(i int, id string) {
		e, own := Record{c.Find(id), ss}, notes
		is := func(n wire.Note) bool { return n.TaskID == id && same(n) }
		if !slices.ContainsFunc(own, is) { // a service's latest notes may not reach back to it
			var answer wire.HistoryAnswer
			answer, errs[i] = e.History(ctx, wire.History{Notes: &wire.NotesQuery{TaskID: id, Limit: defaultPage}})
			own = answer.Notes
		}
		if j := slices.IndexFunc(own, is); j >= 0 {
			steps[i], errs[i] = e.progress(ctx, own[j], span, false)
		}
	})
	sum := api.Progress{Span: span}
	for _, p := range steps {
		sum.Succeeded, sum.Failed, sum.Cancelled = sum.Succeeded+p.Succeeded, sum.Failed+p.Failed, sum.Cancelled+p.Cancelled
		sum.Left, sum.Current = sum.Left+p.Left, cmp.Or(sum.Current, p.Current)
	}
	if cmp.Or(errs...) != nil {
		sum.Left = max(sum.Left, span.Total-sum.Ended())
	}
	return sum
}
