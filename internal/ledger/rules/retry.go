package rules

import (
	"fmt"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// A run has at most one retry, because the retry's part follows from its batch ID. So a run and its retries are a
// chain, of which only the last can be at work or succeed.

// original returns the run that a request retries, or the zero Key.
func original(r wire.Request) Key {
	if r.Retries == "" {
		return Key{}
	}
	id, _ := protocol.ParseBatchID(r.Retries) // whyNoRetry tells of one that is malformed
	return KeyOf(id)
}

// retried returns the records of the runs that the sync's requests retry.
func (s *Sync) retried() []Range {
	var ranges []Range
	for _, r := range s.Requests {
		if r.Retries != "" {
			ranges = append(ranges, original(r).Range())
		}
	}
	return ranges
}

// retryParts returns the part if it is a retry's, whose stored request has the run's shard total.
func retryParts(part string) []string {
	if wire.KindOf(part) == wire.KindRetry {
		return []string{part}
	}
	return nil
}

// whyNoRetry returns what keeps a request for a retry from being stored. It is empty if nothing does. Only a run that has
// ended without success is retried, or its work could be committed under two batch IDs.
func (rec *Records) whyNoRetry(r wire.Request) string {
	if r.Retries == "" {
		return ""
	}
	if err := r.Check(); err != nil {
		return err.Error()
	}
	old := rec.run(original(r))
	switch o, _ := old.overall(); {
	case rec.batchID(old.Key) != r.Retries:
		return "it is a run of another task"
	case old.total == 0:
		return "it has not started, or the ledger has no record of it"
	case o == nil:
		return "it has no outcome yet"
	case o.Outcome != protocol.Failed && o.Outcome != protocol.Cancelled:
		return fmt.Sprintf("its outcome is %s, and not failed or cancelled", o.Outcome)
	}
	return ""
}

// carry gives a retry the outcomes of the shards that have succeeded, and returns its shard total. That is 0 if no
// run of the chain has started, since none has divided the work.
// With another total, the shards would not cover the same rows.
func (rec *Records) carry(r wire.Request, m Moment) (total int) {
	old := rec.run(original(r))
	if old.started() {
		total = old.total
	} else if earlier := rec.stored(old.Part); earlier != nil {
		total = earlier.ShardTotal
	}
	for shard := range total {
		if o := old.outcome(shard); o.Outcome == protocol.Succeeded {
			id := protocol.BatchID{TaskID: rec.TaskID, TriggerTime: r.TriggerTime, Part: r.Part, Shard: shard, Sharded: true}
			rec.decide(Outcome{Key: KeyOf(id), ShardTotal: total, BatchID: id.String(), Outcome: protocol.Succeeded,
				Reason: protocol.ReasonCarried, Result: o.Result}, m)
		}
	}
	return total
}

// strayRetry refuses a record under the part of a retry that is not stored. It would repeat the shards that have
// succeeded, and stand in the way of the real retry.
func (rec *Records) strayRetry(k Key) *protocol.Refusal {
	if wire.KindOf(k.Part) == wire.KindRetry && rec.requested(k) == nil {
		return &protocol.Refusal{Code: protocol.CodeUnknownRun, Message: "nobody has requested this retry"}
	}
	return nil
}

// passOver gives up a run that has not started and has no outcome. A retry is cancelled where another run would be
// skipped, so that it keeps the shards which it has carried and can be retried in its turn.
func (rec *Records) passOver(r run, reason protocol.Reason, m Moment) (o *Outcome) {
	if wire.KindOf(r.Part) != wire.KindRetry {
		return rec.skipRun(r.Key, r.Time, reason, m)
	}
	r.total = max(r.total, 1)
	for _, shard := range r.unfinished() {
		o = rec.cancel(r, shard, reason, m)
	}
	return o
}
