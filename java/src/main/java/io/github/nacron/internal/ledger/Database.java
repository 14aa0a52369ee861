package io.github.nacron.internal.ledger;

import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicBoolean;
import javax.sql.DataSource;

/** The application's connection pool, as the ledger uses it. */
final class Database {
    /** Bounds a read, the wait for its connection included. */
    static final int READ_MS = 10_000;

    final Threads threads;
    final DataSource source;
    final String env;
    final Dialect dialect;
    final Budget budget = new Budget(this);
    final Failover failover = new Failover(this);
    final Faults faults = new Faults();
    final Engines engines = new Engines();
    /** The URLs that the ledger's own connections have had. A router can be given other pools. */
    final Set<String> addresses = ConcurrentHashMap.newKeySet();

    /** The schema of the tables and a dot, since a handler can point their bare names elsewhere. */
    volatile String home = "";
    /** The current grace of a {@link Moment}. */
    volatile long grace;
    /** This executor's retention, and how far the tasks that have it are pruned, if they are pruned apart. */
    volatile long retentionMs, ownHorizon;

    Database(DataSource source, String env, Threads threads) throws SQLException {
        this.source = source;
        this.env = env;
        this.threads = threads;
        try (Connection connection = source.getConnection()) {
            dialect = Dialect.of(connection);
        }
    }

    String qualify(String sql) {
        return home.isEmpty() ? sql : sql.replace(" nacron_", " " + home + "nacron_");
    }

    <T> T use(Session.Call<T> call) throws SQLException {
        return use(READ_MS, call);
    }

    /** Makes the call in its turn, for work that has no handler's slot. */
    <T> T use(Budget.Lane lane, long millis, Session.Call<T> call) throws SQLException {
        long deadline = Threads.millis() + millis;
        Runnable leave = budget.enter(lane, millis);
        try {
            return use(Math.max(1, deadline - Threads.millis()), call);
        } finally {
            leave.run();
        }
    }

    /**
     * Makes the call in autocommit, and gives it up after that long: a pool may wait for ever. It runs on another
     * thread, whose data source is routed by no thread-local of a handler's.
     */
    <T> T use(long millis, Session.Call<T> call) throws SQLException {
        CompletableFuture<T> result = new CompletableFuture<>();
        AtomicBoolean lent = new AtomicBoolean();
        long began = Threads.millis();
        Future<?> task = threads.submit(() -> {
            try (Loan loan = new Loan((int) millis)) {
                lent.set(true);
                faults.noteLent();
                result.complete(call.call(loan.session));
            } catch (SQLException | RuntimeException | Error e) {
                if (!lent.get() && Threads.millis() - began < millis) { // later, it is the interrupt below
                    faults.noteNotLent(e, Threads.millis() - began);
                }
                result.completeExceptionally(e);
            }
        });
        failover.reads.add(result);
        boolean ended = Threads.await(result, millis);
        failover.reads.remove(result);
        if (!ended) {
            task.cancel(true);
            String message = "the database or its connection pool did not answer within " + millis + " ms";
            if (lent.get()) {
                throw new SQLTimeoutException(message);
            }
            NotLent starved = new NotLent(message);
            faults.noteNotLent(starved, millis);
            throw starved;
        }
        return join(result);
    }

    /** Returns the future's value, or throws what it ended with. */
    static <T> T join(CompletableFuture<T> future) throws SQLException {
        try {
            return future.join();
        } catch (CompletionException e) {
            throw e.getCause() instanceof SQLException
                    ? (SQLException) e.getCause()
                    : new SQLException(Failure.describe(e.getCause()), e.getCause());
        }
    }

    /** The pool gave no connection in time. */
    static final class NotLent extends SQLTimeoutException {
        private static final long serialVersionUID = 1L;

        NotLent(String message) {
            super(message);
        }
    }

    /** A connection of the pool's, which goes back as it came or not at all. */
    final class Loan implements AutoCloseable {
        final Session session;
        private final boolean autoCommit;

        Loan(int timeoutMs) throws SQLException {
            Connection pooled = source.getConnection();
            boolean ready = false;
            try {
                session = new Session(Database.this, pooled);
                addresses.add(session.address());
                session.hurry(timeoutMs);
                autoCommit = session.raw.getAutoCommit();
                if (!autoCommit) {
                    session.raw.setAutoCommit(true);
                }
                ready = true;
            } finally {
                if (!ready) {
                    Failure.in(() -> pooled.createStatement().close());
                    pooled.close();
                }
            }
        }

        @Override
        public void close() {
            try {
                if (!autoCommit) {
                    session.raw.setAutoCommit(false);
                }
                session.relax();
                if (!session.raw.isClosed()) {
                    session.giveBack();
                    return;
                }
            } catch (SQLException broken) {
                // It is discarded below.
            }
            session.discard();
        }
    }
}
