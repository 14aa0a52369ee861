package io.github.nacron.internal.rules;

/**
 * Says that a handler has outlasted its transaction, and that its executor has turned a run away for want of its slot.
 * It holds no task. The executor applies it again every few seconds, and last with {@code returned}.
 */
public final class Abandoned extends Op {
    /** How long it counts, since an executor that dies takes none back. */
    private static final long FOR_MS = 10_000;

    private final AttemptRow attempt;
    private final boolean returned;

    public Abandoned(String taskId, AttemptRow attempt, boolean returned) {
        super(taskId);
        this.attempt = attempt;
        this.returned = returned;
    }

    @Override
    public void apply(Records rec, Moment m) {
        if (!returned) {
            String why = "attempt " + attempt.number
                    + " has ended, and its handler has not returned. Its transaction is closed, but it keeps a slot that other runs need, until it returns or the executor at "
                    + attempt.instance + " is restarted";
            Stuck.mark(rec, attempt, why, m);
        }
        Marks.Mark mark = rec.task.marks.stuck;
        if (mark.trial != null && mark.trial.compareTo(attempt.key.whole()) == 0) {
            mark.until = returned ? 0 : m.now + FOR_MS;
        }
    }
}
