package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// lasting is after every instant, and still exact as a float.
	lasting           = 1e15
	maxMarkErrorBytes = 512
)

// Marks is the part of a task's row that says what has gone wrong with its runs.
//
// A success is committed by the handler's transaction, which must not touch that row. So each mark that is not over
// names a run that started after it, its trial, and whoever next has the row in hand looks at how that has ended:
// the claim of the next run, or a sync that asks for the marks.
type Marks struct {
	Failed, Slow Mark `json:",omitzero"`
	// The trial of Stuck is the very run that is stuck.
	Stuck Mark `json:",omitzero"`
}

// Mark is what the ledger keeps of a [wire.Mark].
type Mark struct {
	Count      int64
	At, OverAt int64           `json:",omitzero"`
	BatchID    string          `json:",omitzero"`
	Reason     protocol.Reason `json:",omitzero"`
	Error      string          `json:",omitzero"`
	Trial      Key             `json:",omitzero"`
	// Shards and WarnAfterMs are those of the run that started last, while there is a trial.
	Shards      int   `json:",omitzero"`
	WarnAfterMs int64 `json:",omitzero"`
	// Until is how long an executor's word keeps Stuck from being over, whatever the records of its run say.
	Until int64 `json:",omitzero"`
}

func (k *Mark) open() bool    { return k.At != 0 && k.OverAt == 0 }
func (k *Mark) onTrial() bool { return k.Trial != Key{} }

func (k *Mark) listedUntil() int64 {
	if k.open() {
		return lasting + k.At
	}
	return k.OverAt
}

func (t *Marks) all() [3]*Mark { return [3]*Mark{&t.Failed, &t.Slow, &t.Stuck} }

// ListedUntil is the task's place in a store's index of marked tasks, or 0 if it has none. A [wire.MarksQuery] is
// answered from the highest places after its Since: first what lasts, newest first, and then what has ended.
func (t Marks) ListedUntil() int64 {
	return max(t.Failed.listedUntil(), t.Slow.listedUntil(), t.Stuck.listedUntil())
}

// markFailed is called before the outcome of a's shard is recorded. Only a run's first failed shard counts.
func (rec *Records) markFailed(a *Attempt, reason protocol.Reason, m Moment) {
	for _, o := range rec.Outcomes {
		if o.whole() == a.whole() && o.Outcome == protocol.Failed {
			return
		}
	}
	k := &rec.Task.Marks.Failed
	*k = Mark{Count: k.Count + 1, At: m.Now, BatchID: rec.batchID(a.Key), Reason: reason, Error: wire.Abridge(a.Error, maxMarkErrorBytes)}
}

// markedID names an attempt's run without its shard. A timer's batch ID does not follow from the key of its records.
func (k Key) markedID(rec *Records, batchID string) string {
	if wire.KindOf(k.Part) == wire.KindTimer {
		return batchID
	}
	return rec.batchID(k)
}

// Slow says that an attempt at a run has outlasted warnAfter. The run counts once, unless another is slow in between.
type Slow struct {
	TaskID string
	Key    Key
	// BatchID is the attempt's.
	BatchID string
}

// Task implements [Op].
func (s *Slow) Task() string { return s.TaskID }

// Reads implements [Op].
func (s *Slow) Reads(Task) []Range { return nil }

// Apply only sets the mark. It may be written after its run has ended, so [Review] goes by the records.
func (s *Slow) Apply(rec *Records, m Moment) {
	k, id := &rec.Task.Marks.Slow, s.Key.markedID(rec, s.BatchID)
	if k.BatchID != id {
		k.Count++
	}
	*k = Mark{Count: k.Count, At: m.Now, BatchID: id}
}

// ListMarks answers a query from the tasks' rows, newest first.
func ListMarks(loaded []*Records, q wire.MarksQuery, m Moment) []wire.TaskMarks {
	show := func(k Mark) *wire.Mark {
		if k.At == 0 || k.At < m.PrunedBefore || (!k.open() && k.OverAt <= q.Since) {
			return nil
		}
		return &wire.Mark{Count: k.Count, At: k.At, BatchID: k.BatchID, Reason: k.Reason, Error: k.Error, Over: !k.open()}
	}
	at := func(t wire.TaskMarks) int64 {
		none := &wire.Mark{}
		return max(cmp.Or(t.Failed, none).At, cmp.Or(t.Slow, none).At, cmp.Or(t.Stuck, none).At)
	}
	var marks []wire.TaskMarks
	for _, rec := range loaded {
		t := wire.TaskMarks{TaskID: rec.TaskID, Failed: show(rec.Task.Marks.Failed), Slow: show(rec.Task.Marks.Slow), Stuck: show(rec.Task.Marks.Stuck)}
		if at(t) != 0 {
			marks = append(marks, t)
		}
	}
	slices.SortFunc(marks, func(x, y wire.TaskMarks) int {
		return cmp.Or(cmp.Compare(at(y), at(x)), cmp.Compare(x.TaskID, y.TaskID))
	})
	return marks
}
