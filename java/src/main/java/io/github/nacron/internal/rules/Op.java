package io.github.nacron.internal.rules;

import java.util.Collections;
import java.util.List;

/** One change to a task's records, made under the task's lock. It keeps its own result. */
public interface Op {
    String taskId();

    /** The records that {@link #apply} needs. */
    List<Range> reads(TaskRow task);

    /** The stored requests that it needs. */
    default List<String> parts() {
        return Collections.emptyList();
    }

    /** May be called again, on a fresh book, if the change could not be committed. */
    void apply(Book book, Moment m);
}
