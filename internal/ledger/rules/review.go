package rules

import (
	"cmp"
	"slices"

	"github.com/nacron/nacron/pkg/protocol"
)

// One sync reviews this many tasks, or fewer if their runs have this many shards.
const maxReviews, maxReviewedShards = 200, 5000

// beginTrial is called when a run starts, before it becomes the holder.
func (rec *Records) beginTrial(run Key, t protocol.Trigger, m Moment) {
	rec.review(m)
	for _, k := range []*Mark{&rec.Task.Marks.Failed, &rec.Task.Marks.Slow} {
		if k.open() {
			k.Trial, k.Shards = cmp.Or(k.Trial, run), t.ShardTotal
		}
	}
	if k := &rec.Task.Marks.Slow; k.open() {
		k.WarnAfterMs = t.WarnAfterMs
	}
}

// trials returns the records that review needs.
func (t Task) trials() []Range {
	var ranges []Range
	for _, k := range t.Marks.all() {
		if k.onTrial() {
			ranges = append(ranges, k.Trial.Range(), t.Holder.Range())
		}
	}
	return ranges
}

// review ends the marks whose trial has gone well, and forgets those behind the horizon. The holder counts too, since
// it started no earlier than the trial, which may hang. A run that began before the mark never ends it: an old success
// would hide a new failure.
func (rec *Records) review(m Moment) {
	for _, k := range rec.Task.Marks.all() {
		if k.At < m.PrunedBefore {
			*k = Mark{Count: k.Count}
		}
		if !k.onTrial() {
			continue
		}
		trial, holder := rec.run(k.Trial), rec.run(rec.Task.Holder)
		switch stuckMark := k == &rec.Task.Marks.Stuck; {
		case stuckMark && (trial.stuck(m) || m.Now < k.Until):
		case stuckMark || trial.wentWell(k.WarnAfterMs) || holder.wentWell(k.WarnAfterMs):
			k.OverAt, k.Trial, k.Shards, k.WarnAfterMs, k.Until = m.Now, Key{}, 0, 0, 0
		case len(trial.unfinished()) > 0:
		case len(holder.unfinished()) > 0:
			k.Trial = holder.Key
		default:
			k.Trial = Key{}
		}
	}
}

// wentWell reports whether the run has succeeded, with no shard's last attempt longer than limitMs if that is set.
// It goes by the records because a [Slow] may be written late.
func (r run) wentWell(limitMs int64) bool {
	if o, _ := r.overall(); o == nil || o.Outcome != protocol.Succeeded {
		return false
	}
	for shard := range r.attempts {
		if limitMs > 0 && r.outcome(shard).FinishedAt-r.last(shard).StartedAt > limitMs {
			return false
		}
	}
	return true
}

// Review brings a task's marks up to date. A sync applies it to what it has read, and has it written if that changed
// anything, so that later syncs need not read the same again.
type Review struct{ TaskID string }

// Task implements [Op].
func (r *Review) Task() string { return r.TaskID }

// Reads implements [Op].
func (r *Review) Reads(t Task) []Range { return t.trials() }

// Apply implements [Op].
func (r *Review) Apply(rec *Records, m Moment) { rec.review(m) }

// ToReview returns as many of the tasks that a [Review] may change as one sync has time for. It starts elsewhere each
// time, so that runs which take long keep no others out.
func ToReview(loaded []*Records, m Moment) (chosen []*Records) {
	due := slices.DeleteFunc(slices.Clone(loaded), func(rec *Records) bool {
		marks := rec.Task.Marks.all()
		return !slices.ContainsFunc(marks[:], func(k *Mark) bool { return k.onTrial() || (k.open() && k.At < m.PrunedBefore) })
	})
	for i, shards := 0, 0; i < min(len(due), maxReviews) && shards < maxReviewedShards; i++ {
		rec := due[(m.Now*7919+int64(i))%int64(len(due))]
		chosen, shards = append(chosen, rec), shards+max(rec.Task.Marks.Failed.Shards, rec.Task.Marks.Slow.Shards, rec.Task.Marks.Stuck.Shards)
	}
	return chosen
}
