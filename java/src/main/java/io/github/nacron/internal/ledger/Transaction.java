package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.watch.Watch;
import io.github.nacron.internal.watch.WatchedManager;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Work;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.core.Ordered;
import org.springframework.jdbc.datasource.ConnectionHolder;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.TransactionDefinition;
import org.springframework.transaction.TransactionStatus;
import org.springframework.transaction.support.DefaultTransactionDefinition;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/**
 * A handler's Spring transaction, or a step's, which commits only with its seal.
 *
 * <p>The server can end a transaction under the handler: a deadlock rolls it back, and on MySQL DDL commits it. A
 * savepoint that is missing at the end shows that. A witness row, written first, tells the two apart: if it outlives the
 * rollback then so did some of the work. What the handler writes where no rollback reaches is {@link EscapedWork}.
 */
final class Transaction {
    private static final Logger LOG = LoggerFactory.getLogger(Transaction.class);
    /** Bounds each of the statements that end a transaction. */
    private static final int END_MS = 10_000;

    private static final String ROLLBACK_ONLY =
            "the transaction was marked rollback-only, as by a @Transactional method whose exception the handler caught";

    interface Seal {
        void write(Transaction transaction, Session s) throws SQLException;
    }

    final Attempt attempt;
    final String lock;

    private final PlatformTransactionManager manager;
    private final DefaultTransactionDefinition definition;
    private final Seal seal;
    private final String witness = Witnesses.newKey();
    /** Null for a commit. */
    private final CompletableFuture<Failure> ended = new CompletableFuture<>();

    private final CompletableFuture<Failure> verdict = new CompletableFuture<>();
    private final AtomicBoolean judged = new AtomicBoolean();

    // These are guarded by this. Once it is closing, the connection belongs to whoever set that.
    private Session session;
    private boolean closing;
    private Failure abandoned;
    private EscapedWork escaped;

    private volatile Watch watch;
    private volatile Failure misuse;
    private volatile long opened;
    /** The work has been called. */
    private volatile boolean begun;
    /** The transaction has ended, and the server has said so. */
    private volatile boolean clean;
    // Only the handler's thread uses these.
    /** The manager has begun to commit, and the seal has been written. */
    private boolean committing, sealed;

    /** Why the seal was not written, whatever the manager has made of that. */
    private Failure unsealed;

    /** The connection was sound, and was closed only to keep the manager from committing. */
    private volatile boolean withdrawn;

    Transaction(Attempt attempt, PlatformTransactionManager manager, Seal seal) {
        this.attempt = attempt;
        this.manager = manager;
        this.seal = seal;
        lock = Eviction.lockName(attempt.row);
        definition = attempt.ledger.db.dialect == Dialect.POSTGRES
                ? new WatchedManager.LeavingNoTrace()
                : new DefaultTransactionDefinition();
        definition.setPropagationBehavior(TransactionDefinition.PROPAGATION_REQUIRES_NEW);
        definition.setName(attempt.row.batchId);
    }

    /** Runs on the handler's thread. */
    void run(Work work) {
        Failure f = new Failure(Reason.PANIC, "the transaction ended abnormally");
        try {
            f = runIn(manager.getTransaction(definition), work);
        } catch (RuntimeException e) {
            f = notBegun(Failure.of(e));
        } finally {
            ended.complete(f);
        }
    }

    private Failure runIn(TransactionStatus status, Work work) {
        watch = Watch.owned();
        Failure f = Failure.in(this::open);
        begun = f == null;
        f = begun ? Failure.in(work) : notBegun(f);
        f = watch.refusal() == null ? f : watch.refusal();
        Throwable refused = watch.readOnly();
        if (refused != null && (f == null || !Failure.isReadOnly(f))) { // whatever the handler has made of it
            f = f == null ? Failure.of(refused) : Failure.of(refused).as(f.reason, f.getMessage() + ", after");
        }
        if (refused != null || (!begun && Failure.isReadOnly(f))) {
            attempt.ledger.db.failover.noteReadOnly();
        }
        if (f == null && status.isRollbackOnly()) {
            f = new Failure(Reason.ERROR, ROLLBACK_ONLY);
        }
        if (f != null) {
            Failure.in(this::beginClosing);
            Failure.in(() -> manager.rollback(status)); // if that fails, so does the release
            return f;
        }
        f = Failure.in(() -> {
            TransactionSynchronizationManager.registerSynchronization(new Sealing(status));
            manager.commit(status);
        });
        f = unsealed == null ? f : unsealed;
        if (f != null && ended.isDone() && ended.join() == null) {
            LOG.error("The run has committed, and a callback after the commit failed", f.getCause());
        }
        return f == null
                ? new Failure(Reason.ERROR, "the transaction manager did not commit")
                : f; // a commit has ended it already
    }

    /** A fault of the database spends no retry. What the handler or the configuration has caused would not pass. */
    private Failure notBegun(Failure f) {
        boolean lasting = f.reason.equals(Reason.ERROR) && attempt.supervisor.cause() == null && !mayPass(f);
        Failure explained = f.as(lasting ? Reason.ERROR : Reason.INTERRUPTED, "could not begin a transaction");
        misuse = lasting ? explained : null;
        return explained;
    }

    /**
     * The classes of SQLSTATE are for a missing table or right, an unsupported feature and a missing database or schema.
     * MySQL puts an account's limit on connections in the first of them.
     */
    private static boolean mayPass(Failure f) {
        if (Budget.gotNoConnection(f)) {
            return true;
        }
        List<String> states = Failure.causes(f).stream()
                .filter(SQLException.class::isInstance)
                .map(e -> String.valueOf(((SQLException) e).getSQLState()))
                .collect(Collectors.toList());
        return !states.isEmpty() && states.stream().noneMatch(state -> state.matches("(42|0A|3D|3F)..."));
    }

    /** Why the attempt must fail even if its handler goes on without this transaction, or null. */
    Failure misuse() {
        return misuse != null || watch == null ? misuse : watch.refusal();
    }

    private void open() throws SQLException {
        Session s = new Session(attempt.ledger.db, connection(attempt.ledger.db));
        synchronized (this) {
            if (abandoned != null) {
                throw abandoned;
            }
            session = s;
            escaped = new EscapedWork(attempt, watch, s, lock);
        }
        opened = Threads.millis();
        s.db.failover.transactions.add(this);
        ended.thenRun(() -> s.db.failover.transactions.remove(this));
        s.hideFromLeakDetector(true);
        TransactionSynchronizationManager.registerSynchronization(new Ending());
        s.send(s.db.dialect.hold(lock));
        s.insert(Table.STEP.insert(), attempt.witnesses(witness));
        s.send("SAVEPOINT nacron");
        watch.observe(escaped);
    }

    /** A step that commits leaves no witness, so one that is there after a crash shows work that no step accounts for. */
    void deleteWitnesses() throws SQLException {
        Witnesses.delete(session, attempt, witness);
        escaped.deleteWitness(session);
    }

    synchronized Session session() {
        return session;
    }

    private static Connection connection(Database db) throws SQLException {
        Object holder = TransactionSynchronizationManager.getResource(db.source);
        if (!(holder instanceof ConnectionHolder)) {
            throw new SQLException("its transactions do not expose their JDBC connection");
        }
        return ((ConnectionHolder) holder).getConnection();
    }

    /** Takes the connection for the end of the transaction, unless that has been abandoned. */
    private void beginClosing() throws SQLException {
        synchronized (this) {
            if (abandoned != null) {
                throw abandoned;
            }
            closing = true;
        }
        if (session != null) {
            session.hurry(END_MS);
        }
    }

    /** Takes the connection from a handler that is still at work, which then cannot commit. It does not block. */
    synchronized void abandon(Failure cause) {
        if (ended.isDone()) {
            return;
        }
        if (closing) { // its statements have their limit, and only a callback of the application's can take longer
            attempt.ledger.db.threads.after(END_MS, () -> ended.complete(cause));
            return;
        }
        closing = true;
        abandoned = cause;
        ended.complete(cause);
    }

    /** Returns null if it committed. After any other result the transaction has ended, and holds no lock. */
    Failure verdict() {
        if (judged.compareAndSet(false, true)) {
            verdict.complete(judge(ended.join()));
        }
        return verdict.join();
    }

    private Failure judge(Failure failure) {
        Session s;
        Failure f = failure;
        synchronized (this) {
            s = session;
        }
        if (f == null || s == null) {
            return f;
        }
        String outside = escaped.failed();
        if (!clean) {
            if (abandoned != null) {
                s.db.threads.run(s::discard);
            }
            Eviction.evict(attempt.ledger.writer, lock);
            // A pool drops a connection whose statement has timed out. That is the handler's failure, not a loss.
            if (abandoned == null
                    && !withdrawn
                    && f.reason.equals(Reason.ERROR)
                    && Failure.causes(f).stream().noneMatch(SQLTimeoutException.class::isInstance)) {
                f = watch.source.removesAbandoned(Threads.millis() - opened)
                        ? f.as(
                                Reason.ERROR,
                                "the pool has taken the connection back: raise its removeAbandonedTimeout above the task's timeoutMs")
                        : f.as(Reason.LOST, "lost the database connection");
            }
        }
        if (outside != null) {
            String why = Witnesses.NOT_RETRIED + ": this escaped the transaction: " + outside
                    + ". Then the attempt failed: " + f.getMessage() + ". " + EscapedWork.ADVICE;
            // The run's log gets the cause, and is the only place for it if the run was cancelled.
            return new Failure(Reason.PARTIAL, why, new IllegalStateException(why, f.getCause()));
        }
        return begun && attempt.steps.wasCommitted(witness)
                ? f.as(Reason.PARTIAL, Witnesses.NOT_RETRIED)
                : s.db.failover.spareRetry(f, attempt.ledger);
    }

    /**
     * Has the seal written last of all. Callbacks write in beforeCompletion, and Hibernate raises versions within its own
     * commit. If one of those waited for a row with a timer locked, a caller could become a deadlock's victim.
     */
    private final class Sealing implements TransactionSynchronization {
        private final TransactionStatus status;

        Sealing(TransactionStatus status) {
            this.status = status;
        }

        @Override
        public void beforeCommit(boolean readOnly) {
            status.flush();
            check();
            committing = true;
            if (!Watch.beforeCommit(session.pooled, this::write)) {
                TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                    /** This is as late as Spring lets it be. It only logs what is thrown here, and commits. */
                    @Override
                    public void beforeCompletion() {
                        if (Failure.in(Sealing.this::write) != null) {
                            withdrawn = Failure.in(() -> session.send("ROLLBACK")) == null;
                            session.discard();
                        }
                    }
                });
            }
        }

        private void check() {
            watch.checkEnd();
            if (status.isRollbackOnly()) {
                throw new Failure(Reason.ERROR, ROLLBACK_ONLY);
            }
            if (attempt.supervisor.cause() != null) {
                throw attempt.supervisor.cause();
            }
        }

        /** A manager need not roll back after a commit that has failed, and its return to autocommit would commit. */
        private void write() {
            if (!sealed && unsealed == null) {
                unsealed = Failure.in(this::tryToWrite);
                sealed = unsealed == null;
            }
            if (!sealed) {
                Failure.in(Transaction.this::noteRollback);
                if (Failure.in(() -> session.send("ROLLBACK")) != null) {
                    session.discard();
                }
                throw unsealed;
            }
        }

        private void tryToWrite() {
            check();
            try {
                beginClosing();
                session.send("RELEASE SAVEPOINT nacron");
            } catch (SQLException e) {
                throw new Failure(
                        Reason.ERROR,
                        "the transaction ended under the handler, which went on. A COMMIT or ROLLBACK does that; on MySQL also DDL or a deadlock, and on PostgreSQL any statement that fails: "
                                + e.getMessage());
            }
            try {
                seal.write(Transaction.this, session);
            } catch (SQLException e) {
                if (Failure.isReadOnly(e)) {
                    session.db.failover.noteReadOnly();
                }
                throw session.db.dialect.isDuplicate(e)
                        ? Failure.ousted()
                        : Failure.of(e).as(Reason.ERROR, "could not record the work");
            }
        }
    }

    private void noteRollback() throws SQLException {
        beginClosing();
        escaped.rollBack();
    }

    /** Comes first, so that the application's own callbacks cannot delay the result or lose it. */
    private final class Ending implements TransactionSynchronization {
        private boolean released;

        @Override
        public int getOrder() {
            return Ordered.HIGHEST_PRECEDENCE;
        }

        @Override
        public void suspend() {
            try {
                escaped.suspending();
            } catch (SQLException e) {
                throw Failure.of(e);
            }
        }

        @Override
        public void beforeCompletion() {
            if (!committing) {
                Failure.in(Transaction.this::noteRollback);
            }
        }

        @Override
        public void afterCommit() {
            if (!sealed) { // the manager has got round the seal, and the witness tells what became of the work
                return;
            }
            escaped.committed();
            ended.complete(null);
            release(true);
        }

        @Override
        public void afterCompletion(int status) {
            release(false);
        }

        /** Leaves the connection as it was found, or has the pool drop it. */
        private void release(boolean committed) {
            if (released) {
                return;
            }
            released = true;
            watch.completed();
            session.hideFromLeakDetector(false);
            clean = Failure.in(() -> {
                        beginClosing();
                        if (!committed) {
                            confirmRollback();
                        }
                        String release = session.db.dialect.release(lock);
                        if (release != null) {
                            session.send(release);
                        }
                        session.relax();
                    })
                    == null;
            if (!clean) {
                session.discard();
            }
        }

        private void confirmRollback() throws SQLException {
            if (!session.raw.getAutoCommit()) {
                session.raw.rollback();
            }
            if (!session.raw.isValid(END_MS / 1000)) {
                throw new SQLException("the connection is broken");
            }
        }
    }

    /** Tries a transaction out, so that a manager which cannot carry an outcome is found at the start. */
    static void prove(Database db, PlatformTransactionManager manager) {
        AtomicBoolean kept = new AtomicBoolean();
        TransactionStatus status = manager.getTransaction(
                new DefaultTransactionDefinition(TransactionDefinition.PROPAGATION_REQUIRES_NEW));
        try {
            Connection connection = connection(db);
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCompletion(int result) {
                    Failure.in(() -> kept.set(!connection.isClosed()));
                }
            });
            if (connection.getAutoCommit()) {
                throw new SQLException("its transactions leave their connection in autocommit");
            }
        } catch (SQLException e) {
            throw new IllegalStateException(e.getMessage(), e);
        } finally {
            manager.rollback(status);
        }
        if (!kept.get()) {
            throw new IllegalStateException(
                    "it gives its connection back too early: leave hibernate.connection.handling_mode as Spring sets it");
        }
    }
}
