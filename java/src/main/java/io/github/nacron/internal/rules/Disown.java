package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Reason;
import java.util.Collections;
import java.util.List;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Ends an attempt that its executor has done with. The ledger has lost the record of that, and would take the attempt
 * for live as long as the executor holds its lease.
 */
public final class Disown extends Op {
    private final AttemptRow attempt;

    Disown(String taskId, AttemptRow attempt) {
        super(taskId);
        this.attempt = attempt;
    }

    /** One for each of the executor's attempts that keeps its run waiting, and is not at work. */
    public static List<Disown> forgotten(Records rec, String executor, Predicate<Key> atWork, Moment m) {
        return rec.attempts.stream()
                .filter(a -> a.executor.equals(executor) && !atWork.test(a.key))
                .filter(a ->
                        a.lingers(m) || (a.failure.isEmpty() && rec.run(a.key).outcome(a.key.shard) == null))
                .map(a -> new Disown(rec.taskId, a))
                .collect(Collectors.toList());
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.singletonList(attempt.key.range());
    }

    /** The attempt may simply have ended since it was read. */
    @Override
    public void apply(Records rec, Moment m) {
        for (AttemptRow a : rec.attempts) {
            if (!a.key.equals(attempt.key)
                    || a.number != attempt.number
                    || !a.executor.equals(attempt.executor)
                    || a.startedAt != attempt.startedAt) {
                continue;
            }
            if (!a.failure.isEmpty()) {
                rec.setReturned(a, true, m);
            } else if (rec.run(a.key).outcome(a.key.shard) == null) {
                rec.fail(a, Reason.LOST, "the ledger has gone back, and lost the record of how the attempt ended", m);
            }
        }
    }
}
