package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;

/** Says that an attempt at a run has outlasted its task's warnAfter. */
public final class Slow extends Op {
    private final BatchId id;

    public Slow(BatchId id) {
        super(id.taskId);
        this.id = id;
    }

    @Override
    public void apply(Records rec, Moment m) {
        rec.task.marks.markSlow(rec.batchId(Key.of(id)), m);
    }
}
