package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.work.Threads;

/**
 * Records the end of an attempt that had no transaction. A handler that is still at work holds its task, so that is
 * repeated in the background until it has returned or the ledger is closed.
 */
final class Lingering {
    /** Spares the ledger a second write for a handler that heeds its interrupt. */
    private static final long GRACE_MS = 200;
    /** How often the ledger is told of one that does not. */
    static final long REMIND_MS = 2000;

    private final Attempt attempt;
    private final long endedAt = Threads.millis();
    private boolean returned;

    Lingering(Attempt attempt) {
        this.attempt = attempt;
    }

    Answer record() {
        Answer answer = recordWithin(GRACE_MS);
        if (!returned && !attempt.ledger.closed) {
            Runnable leave = attempt.ledger.atWork.enter(attempt.trigger.taskId, attempt.row.key);
            attempt.returned().thenRun(leave);
            attempt.ledger.db.threads.run(() -> {
                while (!returned && !attempt.ledger.closed) {
                    recordWithin(REMIND_MS);
                }
            });
        }
        return answer;
    }

    private Answer recordWithin(long millis) {
        returned = Threads.await(attempt.returned(), millis);
        long lingeredMs = returned ? 0 : Threads.millis() - endedAt;
        return attempt.ledger.finish(attempt.group, lingeredMs).get(0);
    }
}
