package io.github.nacron.internal.rules;

import java.util.Collections;
import java.util.List;

/**
 * Marks a shard's attempt as lost if its lease has run out, and so frees its place under a limit. A claim of that run
 * would do the same, but its caller may have gone.
 */
public final class Expire extends Op {
    final Key key;

    Expire(String taskId, Key key) {
        super(taskId);
        this.key = key;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.singletonList(key.range());
    }

    /** It looks at the lease again, which may have been renewed meanwhile. */
    @Override
    public void apply(Records rec, Moment m) {
        Shards run = rec.run(key);
        AttemptRow a = run.last(key.shard);
        if (a != null && a.failure.isEmpty() && !a.leased(m) && run.outcome(key.shard) == null) {
            rec.lose(a, m);
        }
    }
}
