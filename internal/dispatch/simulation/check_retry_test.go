package simulation

import (
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func batchID(b *rules.Records, run rules.Key) string {
	return protocol.BatchID{TaskID: b.TaskID, TriggerTime: run.Time, Part: run.Part}.String()
}

// requestOf returns the zero request for a scheduled run.
func requestOf(b *rules.Records, run rules.Key) wire.Request {
	if i := slices.IndexFunc(b.Requests, func(r wire.Request) bool { return r.Part == run.Part }); i >= 0 {
		return b.Requests[i]
	}
	return wire.Request{}
}

func retryOf(b *rules.Records, run rules.Key) wire.Request {
	id, old := batchID(b, run), requestOf(b, run)
	return wire.Request{Part: wire.RetryPart(id), TriggerTime: run.Time, Retries: id, Params: old.Params, Parent: old.Parent}
}

// chain returns the parts of a run and of those that it retries, the first run's last.
func chain(b *rules.Records, run rules.Key) []string {
	id, err := protocol.ParseBatchID(requestOf(b, run).Retries)
	if err != nil {
		return []string{run.Part}
	}
	return append([]string{run.Part}, chain(b, rules.KeyOf(id))...)
}

func lastOfChain(b *rules.Records, run rules.Key) rules.Key {
	if next := (rules.Key{Time: run.Time, Part: wire.RetryPart(batchID(b, run))}); requestOf(b, next).Part != "" {
		return lastOfChain(b, next)
	}
	return run
}

// checkRetries demands that a run and its retries divide the work alike, do each shard's once if the last says that
// it has succeeded and otherwise never, and request each child once at most.
func (c checker) checkRetries(t task.Task) {
	for _, r := range c.records.Requests {
		run := rules.Key{Time: r.TriggerTime, Part: r.Part}
		if r.Retries == "" || lastOfChain(c.records, run) != run {
			continue
		}
		parts := chain(c.records, run)
		inChain := func(k rules.Key) bool { return k.Time == run.Time && slices.Contains(parts, k.Part) }
		for _, a := range c.records.Attempts {
			if inChain(a.Key) && a.ShardTotal != c.total(run) {
				c.fault(run.Time, "%v has %d shards, and its retry %d", a.Key, a.ShardTotal, c.total(run))
			}
		}
		for run.Shard = range c.total(run) {
			want := count(c.records.Outcomes, func(o *rules.Outcome) bool { return o.Key == run && o.Outcome == protocol.Succeeded })
			done := count(c.w.commits, func(x commit) bool { return x.taskID == t.ID && inChain(x.Key) && x.Shard == run.Shard })
			if done != want {
				c.fault(run.Time, "the work of %v was done %d times, and it has %d successes", run, done, want)
			}
		}
		for _, child := range t.Children {
			if b := c.w.ledger.Tasks[child]; b != nil && count(b.Requests, func(x wire.Request) bool {
				return x.Retries == "" && x.Parent != nil && slices.ContainsFunc(parts, func(part string) bool {
					return x.Parent.BatchID == batchID(c.records, rules.Key{Time: run.Time, Part: part})
				})
			}) > 1 {
				c.fault(run.Time, "%v and the runs that it retries have requested %s more than once", run, child)
			}
		}
	}
}

// checkTrouble demands that the mark counts the runs that have failed, and is over just if a later one has succeeded.
func (c checker) checkTrouble() {
	failed, mark := map[rules.Key]bool{}, wire.Mark{}
	for _, o := range c.records.Outcomes {
		if o.Outcome == protocol.Failed {
			failed[rules.Key{Time: o.Time, Part: o.Part}] = true
		}
	}
	for _, marks := range c.w.ledger.Sync(wire.Sync{Marks: &wire.MarksQuery{}}, rules.Moment{Now: c.w.instant()}).Marks {
		if marks.TaskID == c.records.TaskID {
			mark = *marks.Failed
		}
	}
	if int(mark.Count) != len(failed) {
		c.fault(mark.At, "%d runs have failed, and the mark counts %d", len(failed), mark.Count)
	}
	if mark.Count == 0 {
		return
	}
	succeededAfter := func(instant int64) bool {
		seen := map[rules.Key]bool{}
		return slices.ContainsFunc(c.records.Attempts, func(a *rules.Attempt) bool {
			run := rules.Key{Time: a.Time, Part: a.Part}
			defer func() { seen[run] = true }()
			return !seen[run] && a.StartedAt > instant &&
				count(c.records.Outcomes, func(o *rules.Outcome) bool { return sameRun(o.Key, run) && o.Outcome == protocol.Succeeded }) == a.ShardTotal
		})
	}
	if mark.Over != succeededAfter(mark.At) && mark.Over != succeededAfter(mark.At-1) {
		c.fault(mark.At, "the mark is %+v, and later runs say otherwise", mark)
	}
}

func count[T any](all []T, matches func(T) bool) (n int) {
	for _, x := range all {
		if matches(x) {
			n++
		}
	}
	return n
}
