package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.concurrent.CompletableFuture;

/**
 * The writer's own connection, so that a pool full of handlers cannot starve the lease. It is exchanged for another
 * every few seconds: a pool takes one that stays out for a leak.
 */
final class Line {
    /** Bounds each statement, so that a database that has gone silent is noticed. */
    private static final int TIMEOUT_MS = 5000;

    private static final long KEEP_MS = 15_000, PATIENCE_MS = 1000;
    /** One that comes later is exchanged in the next round, and until then the pool has none to spare for reads. */
    private static final long PROMPT_MS = 50;

    private final Database db;
    private final long keepMs;
    private Held current;
    private CompletableFuture<Held> next;

    Line(Database db) {
        this(db, KEEP_MS);
    }

    Line(Database db, long keepMs) {
        this.db = db;
        this.keepMs = keepMs;
    }

    Session session() throws SQLException {
        if (next == null && (current == null || Threads.millis() - current.since > keepMs)) {
            CompletableFuture<Held> asked = new CompletableFuture<>();
            db.threads.run(() -> borrow(asked));
            next = asked;
            Threads.await(asked, PROMPT_MS);
        }
        if (next != null && Threads.await(next, current == null ? PATIENCE_MS : 0)) {
            CompletableFuture<Held> arrived = next;
            next = null;
            if (current == null || !arrived.isCompletedExceptionally()) {
                giveBack();
                current = Database.join(arrived);
            }
        }
        if (current == null) {
            throw new SQLTimeoutException("the pool has no connection for the ledger yet");
        }
        return current.loan.session;
    }

    private void borrow(CompletableFuture<Held> into) {
        try {
            Held held = new Held(db.new Loan(TIMEOUT_MS));
            if (!into.complete(held)) {
                held.giveBack();
            }
        } catch (SQLException | RuntimeException e) {
            into.completeExceptionally(e);
        }
    }

    void giveBack() {
        if (current != null) {
            current.giveBack();
        }
        current = null;
    }

    void discard() {
        if (current != null) {
            current.loan.session.discard();
        }
        current = null;
    }

    void close() {
        giveBack();
        if (next != null && !next.cancel(false)) {
            next.thenAccept(Held::giveBack);
        }
    }

    private static final class Held {
        final Database.Loan loan;
        final long since = Threads.millis();
        /** Null if the session was left as it is. */
        private Integer isolation;

        Held(Database.Loan loan) throws SQLException {
            this.loan = loan;
            try {
                String limits = loan.session.db.dialect.limitWriter();
                if (limits != null) {
                    isolation = loan.session.raw.getTransactionIsolation();
                    loan.session.raw.setTransactionIsolation(Connection.TRANSACTION_READ_COMMITTED);
                    loan.session.send(limits);
                }
            } catch (SQLException e) {
                loan.session.discard();
                throw e;
            }
            loan.session.hideFromLeakDetector(true);
        }

        void giveBack() {
            loan.session.hideFromLeakDetector(false);
            try {
                if (isolation != null) {
                    loan.session.send(loan.session.db.dialect.unlimitWriter());
                    loan.session.raw.setTransactionIsolation(isolation);
                }
                loan.close();
            } catch (SQLException e) {
                loan.session.discard();
            }
        }
    }
}
