package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.Op;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.DelayQueue;
import java.util.concurrent.Delayed;
import java.util.concurrent.TimeUnit;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Makes this process's ledger writes on one connection. Those that are waiting share a transaction, and so one flush
 * of the database's log; none ever waits for company.
 */
final class Writer {
    private static final Logger LOG = LoggerFactory.getLogger(Writer.class);
    private static final long PATIENCE_MS = 5000;

    /** The write may or may not have been committed. */
    static final class InDoubt extends SQLException {
        private static final long serialVersionUID = 1L;

        InDoubt(SQLException cause) {
            super("the COMMIT is in doubt: " + cause.getMessage(), cause);
        }
    }

    interface Try<T> {
        T run() throws SQLException;
    }

    private final Database db;
    private final Lease lease;
    private final Line line;
    private final DelayQueue<Job> jobs = new DelayQueue<>();
    private final CompletableFuture<Void> stopping = new CompletableFuture<>(), stopped = new CompletableFuture<>();
    private boolean away;

    Writer(Database db, Lease lease) {
        this.db = db;
        this.lease = lease;
        line = new Line(db);
    }

    /** Applies the change unless that cannot begin within the patience. The future always ends, some seconds later at most. */
    CompletableFuture<Object> submit(Op op, long patienceMs) {
        return submit(new Job(op, null, patienceMs));
    }

    private CompletableFuture<Object> submit(Job job) {
        jobs.add(job);
        if (stopping.isDone() && jobs.remove(job)) {
            job.fail(new SQLException("the ledger has stopped"));
        }
        return job.done;
    }

    <T extends Op> T write(T op) throws SQLException {
        Database.join(submit(op, PATIENCE_MS));
        return op;
    }

    /** Calls {@code decided} once the change is final and before anyone can see it, so just before its COMMIT. */
    void write(Op op, Runnable decided) throws SQLException {
        Job job = new Job(op, null, PATIENCE_MS);
        job.decided = decided;
        Database.join(submit(job));
    }

    /** Makes a call on the writer's connection, because the pool may be full. */
    Boolean call(Session.Call<Boolean> call) throws SQLException {
        return (Boolean) Database.join(submit(new Job(null, call, PATIENCE_MS)));
    }

    /** Repeats the try until the database has answered it. Returns null if the ledger stops first. */
    <T> T insist(Try<T> attempt) {
        do {
            try {
                return attempt.run();
            } catch (SQLException e) {
                LOG.debug("Trying a write to the ledger again", e);
            }
        } while (!Threads.await(stopping, 200));
        return null;
    }

    void start() {
        db.threads.start("ledger", this::run);
    }

    void stop() {
        stopping.complete(null);
        jobs.add(new Job(null, s -> true, 0)); // wakes the thread
        Threads.await(stopped, 2 * PATIENCE_MS);
    }

    private void run() {
        try {
            while (!stopping.isDone()) {
                Job first = jobs.poll(Lease.RENEW_MS / 4, TimeUnit.MILLISECONDS);
                db.failover.dropStale();
                if (first != null || away || lease.due()) {
                    round(first);
                }
            }
        } catch (InterruptedException e) {
            Thread.currentThread().interrupt();
        } finally {
            stopping.complete(null);
            jobs.forEach(job -> job.fail(new SQLException("the ledger has stopped")));
            line.close();
            lease.giveUp(db);
            stopped.complete(null);
        }
    }

    private void round(Job first) {
        List<Job> batch = new ArrayList<>();
        if (first != null) {
            batch.add(first);
        }
        try {
            Session s = line.session();
            if (away || lease.due()) {
                lease.renew(s);
            } // before any claim, which would otherwise look lost from its start
            if (away) {
                db.failover.rejoin(s);
            }
            jobs.drainTo(batch, Sql.CHUNK - batch.size());
            serve(s, batch);
            if (away) {
                LOG.info("The ledger's database is back");
            }
            away = false;
            db.faults.noteRound(null);
        } catch (SQLException
                | RuntimeException
                | VirtualMachineError e) { // a handler may have filled the heap for a moment
            db.failover.writerFailed(e);
            jobs.drainTo(batch);
            batch.stream().filter(job -> !jobs.contains(job)).forEach(job -> job.fail(e));
            line.discard();
            if (!away) {
                LOG.error("The ledger's database is away; runs wait until it is back: {}", Failure.describe(e));
            }
            away = true;
            db.faults.noteRound(e);
        }
    }

    /** Throws only if the connection is no longer good. */
    private void serve(Session s, List<Job> batch) throws SQLException {
        List<Job> writes = new ArrayList<>();
        for (Job job : batch) {
            if (job.expired()) {
                job.fail(new SQLTimeoutException("the ledger's writer was busy for too long"));
            } else if (job.op == null) {
                job.done.complete(job.call.call(s));
            } else {
                writes.add(job);
            }
        }
        if (!writes.isEmpty()) {
            commit(s, writes);
        }
    }

    private void commit(Session s, List<Job> writes) throws SQLException {
        Map<String, Records> loaded;
        s.send(db.dialect.beginWrite());
        try {
            loaded = new Batch(s).apply(writes.stream().map(job -> job.op).collect(Collectors.toList()));
        } catch (SQLException | RuntimeException e) {
            if (!s.rollBack() || Failure.isReadOnly(e)) {
                throw e;
            }
            blame(s, writes, e);
            return;
        }
        writes.stream().filter(job -> loaded.containsKey(job.op.taskId)).forEach(job -> job.decided.run());
        try {
            s.send("COMMIT");
        } catch (SQLException e) {
            throw new InDoubt(e);
        }
        loaded.values().forEach(rec -> lease.oust(rec.evicted));
        List<Job> left = new ArrayList<>(writes);
        left.removeIf(job -> loaded.containsKey(job.op.taskId) && job.done.complete(null));
        List<Op> waiting = left.stream().map(job -> job.op).collect(Collectors.toList());
        Set<String> rows = new TreeSet<>(LimitRows.names(waiting));
        waiting.forEach(op -> rows.add(op.taskId));
        Batch.createTasks(s, rows);
        left.forEach(job -> again(job, new SQLException("another executor holds the task's row")));
    }

    /** One change may be at fault, and the others must not suffer. */
    private void blame(Session s, List<Job> writes, Exception e) throws SQLException {
        if (writes.size() > 1) {
            commit(s, writes.subList(0, writes.size() / 2));
            commit(s, writes.subList(writes.size() / 2, writes.size()));
        } else if (e instanceof SQLException && db.dialect.isDuplicate((SQLException) e)) {
            again(
                    writes.get(0),
                    e); // a handler committed while the change was giving its run up, as it will see next time
        } else {
            db.faults.noteWrite(e);
            writes.get(0).fail(e);
        }
    }

    private void again(Job job, Exception why) {
        if (job.postpone()) {
            jobs.add(job);
        } else {
            job.fail(why);
        }
    }

    private static final class Job implements Delayed {
        // It has one of these two.
        final Op op;
        final Session.Call<Boolean> call;
        final CompletableFuture<Object> done = new CompletableFuture<>();
        Runnable decided = () -> {};
        private final long deadline;
        private long dueNanos = System.nanoTime(), pauseMs = 1;

        Job(Op op, Session.Call<Boolean> call, long patienceMs) {
            this.op = op;
            this.call = call;
            deadline = Threads.millis() + patienceMs;
        }

        boolean expired() {
            return Threads.millis() > deadline;
        }

        /** Reports whether there is time for another try. */
        boolean postpone() {
            dueNanos = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(pauseMs);
            pauseMs = Math.min(2 * pauseMs, 100);
            return Threads.millis() + pauseMs < deadline;
        }

        void fail(Throwable why) {
            done.completeExceptionally(why);
        }

        @Override
        public long getDelay(TimeUnit unit) {
            return unit.convert(dueNanos - System.nanoTime(), TimeUnit.NANOSECONDS);
        }

        @Override
        public int compareTo(Delayed other) {
            return Long.signum(dueNanos - ((Job) other).dueNanos);
        }
    }
}
