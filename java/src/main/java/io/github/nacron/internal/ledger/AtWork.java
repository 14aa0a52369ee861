package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.Disown;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Records;
import java.util.Arrays;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BiPredicate;

/**
 * Knows the runs that this process has a claim, an attempt or a handler for. An attempt of its own that is open in the
 * ledger and not among them can only have lost the record of its end.
 */
final class AtWork {
    private final Map<List<Object>, Integer> runs = new ConcurrentHashMap<>();
    private final String executor;

    AtWork(String executor) {
        this.executor = executor;
    }

    /** Must come before the claim commits. The result is to be run once, to leave. */
    Runnable enter(String taskId, Key key) {
        runs.merge(Arrays.asList(taskId, key), 1, Integer::sum);
        return () -> leave(taskId, key);
    }

    void leave(String taskId, Key key) {
        runs.computeIfPresent(Arrays.asList(taskId, key), (same, count) -> count == 1 ? null : count - 1);
    }

    boolean has(String taskId, Key key) {
        return runs.containsKey(Arrays.<Object>asList(taskId, key));
    }

    /** Answers {@link #has} as of now. */
    BiPredicate<String, Key> snapshot() {
        Set<List<Object>> now = new HashSet<>(runs.keySet());
        return (taskId, key) -> now.contains(Arrays.<Object>asList(taskId, key));
    }

    List<Disown> forgotten(Records rec, Moment m) {
        return Disown.forgotten(rec, executor, key -> has(rec.taskId, key), m);
    }
}
