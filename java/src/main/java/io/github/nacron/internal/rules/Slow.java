package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;
import java.util.Collections;
import java.util.List;

/** Says that an attempt at a run has outlasted its task's warnAfter. */
public final class Slow implements Op {
    private final BatchId id;

    public Slow(BatchId id) {
        this.id = id;
    }

    @Override
    public String taskId() {
        return id.taskId;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.emptyList();
    }

    @Override
    public void apply(Book b, Moment m) {
        b.task.trouble.markSlow(b.batchId(Key.of(id)), m);
    }
}
