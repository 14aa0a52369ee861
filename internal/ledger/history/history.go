// Package history owns the answers to questions about the past: which of a ledger's records to read, how many at most,
// and what to make of them. A store only fetches records, as a [Source]. Of this module it imports only pkg/protocol,
// internal/wire and package rules.
package history

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Source fetches a ledger's records. It takes no lock, and has one statement under way at a time.
type Source interface {
	// ID returns what tells this ledger from others, and makes it if there is none.
	ID(context.Context) (string, error)
	Moment(context.Context) (rules.Moment, error)
	// List returns a listing for each window.
	List(context.Context, []Window) ([]Listing, error)
	// Load returns, by task, at least what [rules.Records.Summary] needs of the runs, which come newest first.
	Load(context.Context, map[string][]rules.Key) (map[string]*rules.Records, error)
	// Run returns a run's records, with the logs and the latest [wire.MaxAttempts] attempts of the shard in k. It
	// finds a timer's by the part alone.
	Run(ctx context.Context, taskID string, k rules.Key) (RunRecords, error)
	// Samples returns the outcomes of a task, or with no ID of all, from one instant through another. If there are too
	// many, it has all of them only from the later instant that it returns.
	Samples(ctx context.Context, taskID string, from, through int64) ([]Sample, int64, error)
	// Stretches returns those of a task, or with no ID of all, that reach into the same span, in any order.
	Stretches(ctx context.Context, taskID string, from, through int64) ([]wire.Stretch, error)
	// Notes returns them in the order that the query asks for.
	Notes(context.Context, wire.NotesQuery) ([]wire.Note, error)
}

// Read answers a query that [wire.ParseHistory] has checked.
func Read(ctx context.Context, source Source, h wire.History) (wire.HistoryAnswer, error) {
	r := &reader{Source: source, query: h}
	// Leases are judged by the time before the records are read, or a slow read would find that they have run out.
	// The horizon is read again after them, so that a run which was pruned meanwhile is behind it.
	for _, step := range []func(context.Context) error{r.readClock, r.readRuns, r.readRecent, r.readRun, r.readChart, r.readNotes, r.readClock} {
		if err := step(ctx); err != nil {
			return wire.HistoryAnswer{}, err
		}
	}
	var err error
	r.answer.Ledger, err = r.ID(ctx)
	return r.answer, err
}

type reader struct {
	Source
	query  wire.History
	moment rules.Moment
	answer wire.HistoryAnswer
}

func (r *reader) readClock(ctx context.Context) (err error) {
	r.moment, err = r.Moment(ctx)
	r.answer.Now, r.answer.PrunedBefore = r.moment.Now, r.moment.PrunedBefore
	return err
}

// readRuns uses a batch ID for the place where a page ends. It need not be that of a run.
func (r *reader) readRuns(ctx context.Context) error {
	q := r.query.Runs
	if q == nil {
		return nil
	}
	w := newWalk(q.TaskID, q.Limit)
	w.From, w.Outcome, w.Timers = q.From, q.Outcome, q.Timers
	if q.To != 0 {
		w.Before = rules.Key{Time: q.To + 1}
	}
	if id, err := protocol.ParseBatchID(q.Before); err == nil && compare(rules.KeyOf(id), w.Before) < 0 {
		w.Before = rules.KeyOf(id)
	}
	runs, err := r.summaries(ctx, []*walk{w})
	r.answer.Runs = slices.DeleteFunc(runs[q.TaskID], func(s wire.RunSummary) bool { return q.Outcome != "" && s.Outcome != q.Outcome })
	if !w.done {
		r.answer.Next = protocol.BatchID{TaskID: q.TaskID, TriggerTime: w.Before.Time, Part: w.Before.Part}.String()
	}
	return err
}

func (r *reader) readRecent(ctx context.Context) (err error) {
	q := r.query.Recent
	if q == nil {
		return nil
	}
	var walks []*walk
	for _, id := range slices.Compact(slices.Sorted(slices.Values(q.TaskIDs))) {
		w := newWalk(id, q.Count)
		w.Timers, w.Rough, walks = q.Timers, q.Timers, append(walks, w)
	}
	r.answer.Recent, err = r.summaries(ctx, walks)
	return err
}

func (r *reader) readNotes(ctx context.Context) (err error) {
	if r.query.Notes == nil {
		return nil
	}
	r.answer.Notes, err = r.Notes(ctx, *r.query.Notes)
	for i := range r.answer.Notes {
		n := &r.answer.Notes[i]
		mend(&n.Key, &n.User, &n.Detail)
	}
	return err
}
