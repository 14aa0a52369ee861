package io.github.nacron.internal.rules;

/** What the rules know of the world outside a task. */
public final class Moment {
    public final long now, prunedBefore;
    /** Extends every lease. It is set just after a stall, during which no executor could renew. */
    final long grace;
    /** How long before now the records may have been read. */
    final long lag;

    public Moment(long now, long prunedBefore, long grace) {
        this(now, prunedBefore, grace, 0);
    }

    public Moment(long now, long prunedBefore, long grace, long lag) {
        this.lag = lag;
        this.now = now;
        this.prunedBefore = prunedBefore;
        this.grace = grace;
    }
}
