package rules

import (
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Viewed returns the records and the stored requests that [Sync.View] needs, given the task's row and, if the sync
// asks for them, its earliest pending entries. Of a run with one shard and an outcome, it needs no attempt, except
// in a range for any part.
func (s *Sync) Viewed(rec *Records) (ranges []Range, parts []string) {
	parts = s.Parts()
	seen := map[Key]bool{}
	read := func(k Key) {
		if !seen[k] && (k.Part != "" || k.Time <= s.After || k.Time > s.Through) {
			seen[k], ranges = true, append(ranges, k.Range())
		}
	}
	for _, instant := range s.Runs {
		read(Key{Time: instant})
	}
	for _, r := range s.retried() {
		read(Key{Time: r.From, Part: r.Part})
	}
	for _, k := range s.pending(rec) {
		if read(Key{Time: k.TriggerTime, Part: k.Part}); k.Child == "" {
			parts = append(parts, k.Part)
		}
	}
	if s.Through > s.After {
		ranges = append(ranges, Range{From: s.After + 1, Through: s.Through})
	}
	ranges = slices.DeleteFunc(ranges, func(r Range) bool { return r.Part == "" && r.From > rec.Task.Latest })
	for _, instant := range s.Instants {
		ranges = append(ranges, Range{From: instant, Through: instant, AnyPart: true})
	}
	return ranges, parts
}

// pending adds the request that holds the task to the earliest entries, which could otherwise wait for it for ever.
func (s *Sync) pending(rec *Records) []wire.PendingKey {
	holder := wire.PendingKey{TriggerTime: rec.Task.Holder.Time, Part: rec.Task.Holder.Part}
	if len(rec.Pending) == 0 || holder.Part == "" || slices.Contains(rec.Pending, holder) {
		return rec.Pending
	}
	return append(slices.Clone(rec.Pending), holder)
}

// View answers the sync's reads.
func (s *Sync) View(rec *Records, m Moment) wire.TaskState {
	t := rec.Task
	state := wire.TaskState{TaskID: rec.TaskID, Revision: t.Revision, Definition: t.Definition, ConfirmedAt: t.ConfirmedAt,
		List: t.List, StoredAt: t.StoredAt, Periods: t.Periods, Settled: t.Settled, Reached: t.Reached, Latest: t.Latest, Next: t.Next,
		NoEntry: t.EntryOf != t.Definition, AtInstants: s.atInstants(rec), Limit: t.Places.state(m)}
	runs := rec.byRun()
	for k, records := range runs {
		if k.Part == "" {
			if run := records.run(k).state(m); s.asksFor(run) {
				state.Runs = append(state.Runs, run)
			}
		}
	}
	slices.SortFunc(state.Runs, func(x, y wire.RunState) int { return int(x.TriggerTime - y.TriggerTime) })
	for _, asked := range s.Requests {
		if r := storedFor(rec, asked.Part); r != nil {
			state.Stored = with(state.Stored, r.Part, r.TriggerTime)
		} else if why := rec.whyNoRetry(asked); why != "" {
			state.Refused = with(state.Refused, asked.Part, why)
		}
	}
	for i, k := range s.pending(rec) {
		p := wire.Pending{PendingKey: k}
		if key := (Key{Time: k.TriggerTime, Part: k.Part}); runs[key] != nil {
			r := runs[key].run(key)
			p.BatchID = r.timerID()
			if p.Run = new(r.state(m)); k.Child != "" && p.Run.Outcome == protocol.Succeeded {
				p.Results = r.results()
			}
		}
		if i >= len(rec.Pending) && (p.Run == nil || p.Run.Outcome != "") {
			continue
		}
		if k.Child == "" {
			if p.Request = rec.stored(k.Part); p.Request == nil {
				continue // it is being pruned
			}
		}
		state.Pending = append(state.Pending, p)
	}
	return state
}

func with[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}

func (s *Sync) asksFor(run wire.RunState) bool {
	return (s.Through > s.After && run.Through > s.After && run.TriggerTime <= s.Through) ||
		slices.ContainsFunc(s.Runs, func(instant int64) bool { return run.TriggerTime <= instant && instant <= run.Through })
}

// byRun parts the records, so that reading many runs is not quadratic.
func (rec *Records) byRun() map[Key]*Records {
	runs := map[Key]*Records{}
	of := func(k Key) *Records {
		if runs[k.whole()] == nil {
			runs[k.whole()] = &Records{}
		}
		return runs[k.whole()]
	}
	for _, a := range rec.Attempts {
		of(a.Key).Attempts = append(of(a.Key).Attempts, a)
	}
	for _, o := range rec.Outcomes {
		of(o.Key).Outcomes = append(of(o.Key).Outcomes, o)
	}
	return runs
}
