package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Reason;
import java.util.List;

/** A row of nacron_attempt, with the lease of its executor: 0 if that has left. */
public final class AttemptRow {
    /** How many attempts at a run may be lost before each further one spends a retry: a handler may kill its process. */
    private static final int FREE_LOSSES = 3;
    /** The same for attempts that were interrupted. With their pauses, they take 40 minutes. */
    private static final int FREE_INTERRUPTIONS = 100;
    /**
     * Nothing stops a handler without a transaction, so its attempt holds the task until the executor has seen it return.
     * Until then the attempt has no end: its failedAt is the first of these while it is live, and then the second.
     */
    static final long WITHOUT_TX = -1, UNRETURNED = 0;

    public Key key;
    public int number, shardTotal;
    public String batchId, executor, instance, caller;
    public boolean followed;
    public long startedAt, failedAt, retryAt, leaseUntil;
    public String failure = "", error = "";

    boolean leased(Moment m) {
        return leaseUntil + m.grace >= m.now;
    }

    boolean live(Moment m) {
        return failure.isEmpty() && leased(m);
    }

    /** Reports whether the attempt has failed, and its handler is still at work. */
    boolean lingers(Moment m) {
        return !failure.isEmpty() && failedAt == UNRETURNED && leased(m);
    }

    String lossMessage() {
        return "the executor at " + instance + " stopped renewing its lease";
    }

    /** Counts the attempts that have used up a try. */
    static int spent(List<AttemptRow> attempts) {
        int failures = 0;
        int losses = 0;
        int interruptions = 0;
        for (AttemptRow a : attempts) {
            if (a.failure.equals(Reason.LOST)) {
                losses++;
            } else if (a.failure.equals(Reason.INTERRUPTED)) {
                interruptions++;
            } else if (!a.failure.isEmpty() && !a.failure.equals(Reason.SUPERSEDED)) {
                failures++;
            }
        }
        return failures + Math.max(0, losses - FREE_LOSSES) + Math.max(0, interruptions - FREE_INTERRUPTIONS);
    }
}
