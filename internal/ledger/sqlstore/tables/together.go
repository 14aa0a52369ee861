package tables

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/pkg/protocol"
)

// The kinds of row that [Reader.together] reads. They share the columns that have the same type.
const (
	attemptRows = "SELECT 1, task_id, trigger_time, part, shard, shard_total, batch_id, attempt, error, started_at, failed_at, " +
		"retry_at, " + LeaseUntil + ", followed, executor_id, instance, caller, failure, '', '' FROM nacron_attempt r"
	outcomeRows = " UNION ALL SELECT 2, task_id, trigger_time, part, shard, shard_total, batch_id, attempt, error, finished_at, through_time, " +
		"0, 0, FALSE, '', '', result, '', outcome, reason FROM nacron_batch"
	momentRow = ", '', 0, 0, '', 0, '', COALESCE(MAX(pruned_before), 0), 0, 0, 0, FALSE, '', '', '', '', '', '' FROM nacron_env WHERE env = ?"
)

// together is [Reader.Records] in one round trip. One statement reads from one snapshot, in which no outcome can have
// been committed or pruned between the parts, so their order does not matter.
func (rd *Reader) together(ctx context.Context, q Querier, loaded ByTask, s Selection, attemptFilter string) (m rules.Moment, err error) {
	query := attemptRows + rd.hint("nacron_attempt", s) + " WHERE " + s.Where + s.filter(attemptFilter) +
		outcomeRows + rd.hint("nacron_batch", s) + " WHERE " + s.Where +
		" UNION ALL SELECT 3, '', " + rd.db.Dialect.Now + momentRow
	err = rd.db.EachRow(ctx, q, query, slices.Concat(s.Args, s.Args, []any{rd.db.Env}), func(scan Scanner) error {
		var kind int
		var taskID string
		var a rules.Attempt
		var outcome protocol.Outcome
		var reason protocol.Reason
		if err := scan(&kind, &taskID, &a.Time, &a.Part, &a.Shard, &a.ShardTotal, &a.BatchID, &a.Number, &a.Error, &a.StartedAt, &a.FailedAt,
			&a.RetryAt, &a.LeaseUntil, &a.Followed, &a.Executor, &a.Instance, &a.Caller, &a.Failure, &outcome, &reason); err != nil {
			return err
		}
		switch rec := loaded[taskID]; kind {
		case 1:
			rec.Attempts = append(rec.Attempts, &a)
		case 2:
			rec.Outcomes = append(rec.Outcomes, &rules.Outcome{Key: a.Key, ShardTotal: a.ShardTotal, Attempt: a.Number, BatchID: a.BatchID,
				Through: a.FailedAt, FinishedAt: a.StartedAt, Outcome: outcome, Reason: reason, Error: a.Error, Result: a.Caller})
		default:
			m.Now, m.PrunedBefore = a.Time, a.StartedAt
		}
		return nil
	})
	return m, err
}
