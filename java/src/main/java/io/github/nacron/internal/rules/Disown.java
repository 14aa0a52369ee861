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
public final class Disown implements Op {
    private final String taskId;
    private final AttemptRow attempt;

    private Disown(String taskId, AttemptRow attempt) {
        this.taskId = taskId;
        this.attempt = attempt;
    }

    /** One for each of the executor's attempts that keeps its run waiting, and is not at work. */
    public static List<Disown> forgotten(Book b, String executor, Predicate<Key> atWork, Moment m) {
        return b.attempts.stream()
                .filter(a -> a.executor.equals(executor) && !atWork.test(a.key))
                .filter(a ->
                        a.lingers(m) || (a.failure.isEmpty() && b.run(a.key).outcome(a.key.shard) == null))
                .map(a -> new Disown(b.taskId, a))
                .collect(Collectors.toList());
    }

    @Override
    public String taskId() {
        return taskId;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.singletonList(attempt.key.range());
    }

    /** The attempt may simply have ended since it was read. */
    @Override
    public void apply(Book b, Moment m) {
        for (AttemptRow a : b.attempts) {
            if (!a.key.equals(attempt.key)
                    || a.number != attempt.number
                    || !a.executor.equals(attempt.executor)
                    || a.startedAt != attempt.startedAt) {
                continue;
            }
            if (!a.failure.isEmpty()) {
                b.setReturned(a, true, m);
            } else if (b.run(a.key).outcome(a.key.shard) == null) {
                b.fail(a, Reason.LOST, "the ledger has gone back, and lost the record of how the attempt ended", m);
            }
        }
    }
}
