package io.github.nacron.internal.rules;

import java.util.Collections;
import java.util.List;

/** One change to a task's records, made under the task's lock. It keeps its own result. */
public abstract class Op {
    public final String taskId;

    Op(String taskId) {
        this.taskId = taskId;
    }

    /** The attempts and outcomes that {@link #apply} needs. */
    public List<Range> reads(TaskRow task) {
        return Collections.emptyList();
    }

    /** The stored requests that it needs. */
    public List<String> parts() {
        return Collections.emptyList();
    }

    /** The row of the limit whose lock it needs besides its task's, or null. The store gives it {@link Records#count}. */
    public String limitRow() {
        return null;
    }

    /** May be called again, on records that were read afresh, if the change could not be committed. */
    public abstract void apply(Records rec, Moment m);
}
