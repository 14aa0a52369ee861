package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.net.SocketTimeoutException;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.atomic.AtomicBoolean;

/** What this process knows of the primary's moves. The pool is the application's, and knows nothing of them. */
final class Failover {
    private static final String MOVED = "the connection no longer leads to the database's primary";
    /** For how long after a refusal the application's connections may still lead to the old primary. */
    private static final long SWITCHOVER_MS = 60_000;
    /** For how long after a failed round of the writer a timeout is still put down to the database. */
    private static final long ABSENCE_LINGERS_MS = 10_000;
    /** Spares the application, whose reads may still work, a new connection for each of them. */
    private static final long DROP_EVERY_MS = 1000;

    private static final long DROP_WAIT_MS = 200;
    private static final List<String> SPARED_REASONS = Arrays.asList(Reason.ERROR, Reason.PANIC, Reason.LOST);

    /** What is under way on the pool's connections, and would wait for a server that never answers. */
    final Set<Transaction> transactions = ConcurrentHashMap.newKeySet();

    final Set<CompletableFuture<?>> reads = ConcurrentHashMap.newKeySet();
    volatile Budget.Pool pool;

    private final Database db;
    /** The pool may hold connections to a server that is read-only or silent. */
    private final AtomicBoolean stale = new AtomicBoolean();

    private volatile long refusedAt = Threads.millis() - SWITCHOVER_MS;
    private volatile long missedAt = Threads.millis() - ABSENCE_LINGERS_MS;
    // Only the writer uses these. Suspect: since its last good round, the server has been read-only or silent.
    private long droppedAt = Threads.millis() - DROP_EVERY_MS;
    private boolean suspect;

    Failover(Database db) {
        this.db = db;
    }

    void noteReadOnly() {
        refusedAt = Threads.millis();
        stale.set(true);
    }

    void writerFailed(Throwable e) {
        missedAt = Threads.millis();
        if (Failure.isReadOnly(e)) {
            suspect = true;
            noteReadOnly();
        } else if (Failure.causes(e).stream().anyMatch(SocketTimeoutException.class::isInstance)) {
            suspect = true;
            stale.set(true);
        }
    }

    /**
     * Makes an interruption of a refused write, if the ledger's own server has refused writes too. A handler that writes
     * to a replica by mistake fails like any other. It does the same for a timeout that has passed while the database
     * was away, since a failover often takes longer than a task's timeout.
     */
    Failure spareRetry(Failure f, Ledger ledger) {
        if (f != null && Reason.TIMEOUT.equals(f.reason)) {
            if (!awayLately()) {
                tryWrite(ledger);
            }
            return awayLately() ? f.as(Reason.INTERRUPTED, "the database was away, as during a failover") : f;
        }
        if (f == null || !SPARED_REASONS.contains(f.reason) || !Failure.isReadOnly(f)) {
            return f;
        }
        if (!refusedLately()) {
            tryWrite(ledger);
        }
        if (!refusedLately()) {
            return f;
        }
        noteReadOnly();
        return f.as(Reason.INTERRUPTED, "the database is read-only, as during a switchover");
    }

    /** Changes nothing. The writer notes it if it fails. */
    private void tryWrite(Ledger ledger) {
        Sql nothing = new Sql(
                "UPDATE nacron_executor SET lease_until = lease_until WHERE env = ? AND executor_id = ?",
                db.env,
                ledger.lease.id);
        Failure.in(() -> ledger.writer.call(s -> s.update(nothing) > 0));
    }

    private boolean awayLately() {
        return Threads.millis() - missedAt < ABSENCE_LINGERS_MS;
    }

    private boolean refusedLately() {
        return Threads.millis() - refusedAt < SWITCHOVER_MS;
    }

    /** Otherwise each connection would have to fail by itself, which on a frozen server takes seconds. */
    void dropStale() {
        if (Threads.millis() - droppedAt >= DROP_EVERY_MS && stale.getAndSet(false)) {
            drop();
        }
    }

    private void drop() {
        droppedAt = Threads.millis();
        if (pool == null || pool.evict()) {
            return;
        }
        // Each is kept until all are taken, or the pool would lend the same place again.
        CompletableFuture<Void> taken = new CompletableFuture<>();
        for (int n = pool.idle(); n > 0; n--) {
            db.threads.run(() -> Failure.in(() -> {
                Session s = new Session(db, db.source.getConnection());
                taken.join();
                s.discard();
            }));
        }
        Threads.pause(DROP_WAIT_MS);
        taken.complete(null);
    }

    /**
     * Follows the writer's first write after a failure. It may be on another server now, where it would keep the lease of
     * attempts that wait for the old one for ever. Those are the ones whose locks it cannot see.
     */
    void rejoin(Session s) {
        if (suspect) {
            suspect = false;
            drop(); // those made before the address moved
            reads.forEach(read -> read.completeExceptionally(new Failure(Reason.INTERRUPTED, MOVED)));
        }
        for (Transaction t : new ArrayList<>(transactions)) {
            try {
                if (!Eviction.isHeld(s, t.lock) && transactions.contains(t)) {
                    t.attempt.stop(new Failure(Reason.INTERRUPTED, MOVED));
                }
            } catch (SQLException unknown) {
                return;
            }
        }
    }
}
