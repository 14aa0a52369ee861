package io.github.nacron.internal.rules;

import java.util.Collections;
import java.util.List;

/**
 * Says that a handler has outlasted its transaction, and that its executor has turned a run away for want of its slot.
 * It holds no task. The executor applies it again every few seconds, and last with {@code returned}.
 */
public final class Abandoned implements Op {
    /** How long it counts, since an executor that dies takes none back. */
    private static final long FOR_MS = 10_000;

    private final String taskId;
    private final AttemptRow attempt;
    private final boolean returned;

    public Abandoned(String taskId, AttemptRow attempt, boolean returned) {
        this.taskId = taskId;
        this.attempt = attempt;
        this.returned = returned;
    }

    @Override
    public String taskId() {
        return taskId;
    }

    @Override
    public List<Range> reads(TaskRow task) {
        return Collections.emptyList();
    }

    @Override
    public void apply(Book b, Moment m) {
        if (!returned) {
            String why = "attempt " + attempt.number
                    + " has ended, and its handler has not returned. Its transaction is closed, but it keeps a slot that other runs need, until it returns or the executor at "
                    + attempt.instance + " is restarted";
            Stuck.mark(b, attempt, why, m);
        }
        Trouble.Mark mark = b.task.trouble.stuck;
        if (mark.trial != null && mark.trial.compareTo(attempt.key.whole()) == 0) {
            mark.until = returned ? 0 : m.now + FOR_MS;
        }
    }
}
