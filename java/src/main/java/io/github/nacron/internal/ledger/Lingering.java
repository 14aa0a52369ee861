package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.work.Threads;
import java.util.List;

/**
 * Records the end of an attempt that had no transaction, or of a group under a limit. A handler that is still at work
 * holds its task, so that is repeated in the background until it has returned or the ledger is closed.
 */
final class Lingering {
    /** Spares the ledger a second write for a handler that heeds its interrupt. */
    static final long GRACE_MS = 200;
    /** How often the ledger is told of one that does not. */
    static final long REMIND_MS = 2000;

    private final Attempt attempt;
    private final long endedAt = Threads.millis();
    private boolean returned;

    Lingering(Attempt attempt) {
        this.attempt = attempt;
    }

    /** Gives each attempt of the group its answer. */
    void record() {
        List<Answer> answers = recordWithin(GRACE_MS);
        for (int i = 0; i < answers.size(); i++) {
            attempt.group.get(i).answer = answers.get(i);
        }
        if (!returned && !attempt.ledger.closed) {
            for (Attempt a : attempt.group) {
                attempt.returned().thenRun(a.ledger.atWork.enter(a.trigger.taskId, a.row.key));
            }
            attempt.ledger.db.threads.run(() -> {
                while (!returned && !attempt.ledger.closed) {
                    recordWithin(REMIND_MS);
                }
            });
        }
    }

    private List<Answer> recordWithin(long millis) {
        returned = Threads.await(attempt.returned(), millis);
        long lingeredMs = returned ? 0 : Threads.millis() - endedAt;
        return attempt.ledger.finish(attempt.group, lingeredMs);
    }
}
