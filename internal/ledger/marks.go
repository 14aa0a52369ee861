package ledger

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// reviewWait bounds the wait for the reviews of one sync to be written. Its answer does not depend on them.
const reviewWait = 250 * time.Millisecond

// SlowMarker is offered by the [Claimed] of every [Store].
type SlowMarker interface {
	// MarkSlow records that the attempt has outlasted its task's warnAfter.
	MarkSlow(context.Context) error
}

// MarkSlow implements [SlowMarker].
func (a *Attempt) MarkSlow(ctx context.Context) error {
	return a.ledger.write(ctx, &rules.Slow{TaskID: a.trigger.TaskID, Key: a.row.Key})
}

// WatchAbandoned follows an attempt whose transaction has failed, until its handler has returned or the ledger has
// stopped. The run is stuck from when hinders reports that the handler's slot has been missed.
func (a *Attempt) WatchAbandoned(returned <-chan struct{}, hinders func() bool) {
	for told, over := false, false; !over; {
		select {
		case <-a.ledger.stopped:
			return
		case <-returned:
			over = true
		case <-time.After(remindEvery):
			told = hinders()
		}
		if told { // a write that fails is made up for by the next, or by the mark's own end
			ctx, cancel := context.WithTimeout(context.Background(), endTimeout)
			_ = a.ledger.write(ctx, &rules.Abandoned{TaskID: a.trigger.TaskID, Attempt: a.row, Returned: over})
			cancel()
		}
	}
}

func marksColumn(t rules.Marks) any {
	if t == (rules.Marks{}) {
		return nil
	}
	text, _ := json.Marshal(t) // it holds only numbers and strings
	return string(text)
}

// listMarks keeps nacron_trouble in step with the tasks' rows. It sends nothing unless a mark was set or has ended.
func (w *writer) listMarks(ctx context.Context, loaded byTask, before map[string]rules.Task) error {
	var rows [][]any
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		if until := loaded[id].Task.Marks.ListedUntil(); until != before[id].Marks.ListedUntil() {
			rows = append(rows, []any{w.Env, id, until})
		}
	}
	update := w.dialect.onDuplicate("env, task_id", []string{"listed_until"})
	return w.insert(ctx, w.conn, "INSERT INTO nacron_trouble ("+markedColumns+")", update, rows...)
}

// marks reads the rows of the listed tasks, and records only of those that have started a run since their mark.
func (l *Ledger) marks(ctx context.Context, q wire.MarksQuery, m rules.Moment) ([]wire.TaskMarks, error) {
	var ids []string
	const query = "SELECT task_id FROM nacron_trouble WHERE env = ? AND listed_until > ? ORDER BY listed_until DESC LIMIT ?"
	err := l.eachRow(ctx, l.pool, query, []any{l.Env, min(q.Since, m.Now), wire.MaxMarkedTasks}, func(scan scanner) error {
		ids = append(ids, "")
		return scan(&ids[len(ids)-1])
	})
	if err != nil || len(ids) == 0 {
		return nil, err
	}
	loaded := byTask{}
	for some := range slices.Chunk(ids, chunk) {
		more, err := l.loadTasks(ctx, l.pool, some, "")
		if err != nil {
			return nil, err
		}
		maps.Copy(loaded, more)
	}
	listed := slices.Collect(maps.Values(loaded))
	due := rules.ToReview(listed, m)
	var ranges []wanted
	for _, b := range due {
		for _, r := range new(rules.Review).Reads(b.Task) {
			ranges = append(ranges, wanted{b.TaskID, r})
		}
	}
	if len(ranges) > 0 {
		if m, err = l.loadRecords(ctx, l.pool, loaded, ranges, ""); err != nil {
			return nil, err
		}
	}
	Review(ctx, due, m, l.write)
	return rules.ListMarks(listed, q, m), nil
}

// Review brings the marks of books that have their records up to date, and tries to write what has changed. What it
// cannot write in time, the next sync finds again.
func Review(ctx context.Context, loaded []*rules.Records, m rules.Moment, write func(context.Context, rules.Op) error) {
	ctx, cancel := context.WithTimeout(ctx, reviewWait)
	defer cancel()
	var writes sync.WaitGroup
	for _, b := range loaded {
		op, before := &rules.Review{TaskID: b.TaskID}, b.Task.Marks
		if op.Apply(b, m); b.Task.Marks != before {
			writes.Go(func() { _ = write(ctx, op) })
		}
	}
	_ = supervise(ctx, func() error { writes.Wait(); return nil })
}
