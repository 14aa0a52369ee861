package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Reason;
import java.util.List;

/** Says when a run is stuck: its handler has outlasted its attempt, or its attempts keep being interrupted. */
final class Stuck {
    /** Leaves a handler time to clean up before it is a concern. */
    static final long AFTER_MS = 2000;
    /** So many at a run are a concern, until an attempt has lasted for {@link #UNDER_WAY_MS}. */
    private static final int INTERRUPTIONS = 5;

    private static final long UNDER_WAY_MS = 15_000;

    private Stuck() {}

    /** Reports whether a shard's attempts, oldest first, keep being interrupted. */
    static boolean stalls(List<AttemptRow> attempts, Moment m) {
        AttemptRow last = attempts.get(attempts.size() - 1);
        long interruptions = attempts.stream()
                .filter(a -> a.failure.equals(Reason.INTERRUPTED))
                .count();
        return interruptions >= INTERRUPTIONS
                && (last.failure.equals(Reason.INTERRUPTED)
                        || (last.failure.isEmpty() && m.now - last.startedAt < UNDER_WAY_MS));
    }

    static boolean is(Shards run, Moment m) {
        return run.lingering(m) > 0
                || run.attempted().stream()
                        .anyMatch(shard -> run.outcome(shard) == null && stalls(run.attempts(shard), m));
    }

    /** For an attempt that lingers or stalls. */
    static String why(AttemptRow a, boolean limited, Moment m) {
        if (a.lingers(m) && limited) {
            return "attempt " + a.number + " has ended (" + a.failure
                    + "), and its handler has not returned. It holds the task and a place under its limit until it returns or the executor at "
                    + a.instance + " is restarted";
        }
        return a.lingers(m)
                ? "attempt " + a.number + " has ended (" + a.failure
                        + "), and its handler has not returned. It has no transaction, so it holds the task until it returns or the executor at "
                        + a.instance + " is restarted"
                : a.number + " attempts have been made, and they keep being interrupted: " + a.error;
    }

    /** Leaves a mark that is not over as it is. If another run is still stuck after that one, it is told again. */
    static void mark(Records rec, AttemptRow a, String why, Moment m) {
        Marks.Mark mark = rec.task.marks.stuck;
        if (mark.open()) {
            return;
        }
        mark.recur(Kind.of(a.key.part) == Kind.TIMER ? a.batchId : rec.batchId(a.key), a.failure, why, m);
        mark.trial = a.key.whole();
        mark.shards = a.shardTotal;
    }
}
