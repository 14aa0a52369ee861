package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.OutcomeRow;
import java.sql.SQLException;
import java.util.function.UnaryOperator;

/**
 * Reads attempts, outcomes and the moment in one round trip. One statement reads from one snapshot, in which no outcome
 * can have been committed or pruned between the parts, so their order does not matter.
 */
final class OneRead {
    private static final int ATTEMPT = 1, OUTCOME = 2, MOMENT = 3;

    // The kinds of row share the columns that have the same type.
    private static final String SHARED =
            ", task_id, trigger_time, part, shard, shard_total, batch_id, attempt, error, ";
    private static final String ATTEMPTS = "SELECT " + ATTEMPT + SHARED
            + "started_at, failed_at, caller, '', '', failure, retry_at, " + Loader.LEASE_UNTIL
            + ", followed, executor_id, instance FROM nacron_attempt r";
    private static final String OUTCOMES = " UNION ALL SELECT " + OUTCOME + SHARED
            + "finished_at, through_time, result, outcome, reason, '', 0, 0, FALSE, '', '' FROM nacron_batch";

    private final Session s;
    private final Loader into;
    private Moment moment;

    private OneRead(Session s, Loader into) {
        this.s = s;
        this.into = into;
    }

    /** The filter is a further condition on attempts, or empty. The hint gives a table its index. */
    static Moment load(Session s, Loader into, Sql where, String attemptFilter, UnaryOperator<String> hint)
            throws SQLException {
        Dialect dialect = s.db.dialect;
        OneRead read = new OneRead(s, into);
        s.list(
                new Sql(ATTEMPTS + hint.apply("nacron_attempt") + " WHERE ")
                        .add(where)
                        .add(attemptFilter + OUTCOMES + hint.apply("nacron_batch") + " WHERE ")
                        .add(where)
                        .add(
                                " UNION ALL SELECT " + MOMENT + ", '', " + dialect.now
                                        + ", '', 0, 0, '', 0, '', MAX(pruned_before), 0, '', '', '', '', 0, 0, FALSE, '', '' FROM nacron_env WHERE env = ?"
                                        + Session.BOUND,
                                s.db.env),
                read::take);
        return read.moment;
    }

    private Void take(Row row) throws SQLException {
        int kind = row.count();
        String taskId = row.text();
        AttemptRow a = new AttemptRow();
        a.key = new Key(row.number(), row.text(), row.count());
        a.shardTotal = row.count();
        a.batchId = row.text();
        a.number = row.count();
        a.error = row.text();
        if (kind == MOMENT) {
            moment = Loader.moment(s, a.key.time, row.number());
        } else if (kind == OUTCOME) {
            OutcomeRow o = OutcomeRow.of(a, "");
            o.error = a.error;
            o.finishedAt = row.number();
            o.through = row.number();
            o.result = row.text();
            o.outcome = row.text();
            o.reason = row.text();
            into.of(taskId).outcomes.add(o);
        } else {
            a.startedAt = row.number();
            a.failedAt = row.number();
            a.caller = row.text();
            row.skip(2);
            a.failure = row.text();
            a.retryAt = row.number();
            a.leaseUntil = row.number();
            a.followed = row.flag();
            a.executor = row.text();
            a.instance = row.text();
            into.of(taskId).attempts.add(a);
        }
        return null;
    }
}
