package io.github.nacron.internal.executor;

import io.github.nacron.internal.ledger.TimerClaims;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Settles the timers that no attempt will see to: those of dead executors, and those that callers have changed or had
 * locked. It has a thread of its own, since it may wait seconds for a dead executor's connection to end.
 */
final class TimerSweeper implements Runnable {
    private static final Logger LOG = LoggerFactory.getLogger(TimerSweeper.class);

    /** Between sweeps, and between those for which a row is known to be waiting. */
    private static final long USUAL_MS = 2000, OWED_MS = 200;

    private final TimerClaims claims;
    private final CompletableFuture<?> draining;
    private final Runnable settled;

    TimerSweeper(TimerClaims claims, CompletableFuture<?> draining, Runnable settled) {
        this.claims = claims;
        this.draining = draining;
        this.settled = settled;
    }

    @Override
    public void run() {
        for (long sweptAt = Threads.millis() - USUAL_MS; !Threads.await(draining, OWED_MS); ) {
            if (claims.owesSweep() || Threads.millis() - sweptAt >= USUAL_MS) {
                sweep();
                sweptAt = Threads.millis();
            }
        }
    }

    private void sweep() {
        try {
            if (claims.sweep()) {
                settled.run();
            }
        } catch (SQLException e) { // the writer tells of a database that is away
            LOG.debug("Could not settle timers", e);
        } catch (RuntimeException | VirtualMachineError e) {
            LOG.warn("Could not settle timers", e);
        }
    }
}
