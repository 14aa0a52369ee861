package io.github.nacron.internal.ledger;

import io.github.nacron.internal.book.Moment;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.concurrent.CompletableFuture;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Deletes what is older than the retention, in small chunks. */
final class Pruner {
    private static final Logger LOG = LoggerFactory.getLogger(Pruner.class);
    private static final int CHUNK = 500;
    /** How long the row of an executor that died is kept. */
    private static final long DEAD_EXECUTOR_MS = 3_600_000;

    private final Database db;
    private final long retentionMs, everyMs;
    private final CompletableFuture<Void> stopping = new CompletableFuture<>();

    Pruner(Database db, long retentionMs) {
        this.db = db;
        this.retentionMs = retentionMs;
        everyMs = Math.min(60_000, retentionMs / 4);
    }

    /** Gives the environment its row, so that from the start a batch ID older than the retention is refused. */
    void enter(Session s) throws SQLException {
        s.insert(
                db.dialect.ifAbsent(Table.ENV.insert()),
                new Sql("(?, " + db.dialect.now + " - ?)", db.env, retentionMs));
    }

    void start() {
        db.threads.start("pruner", () -> {
            while (!Threads.await(stopping, everyMs)) {
                Failure f = Failure.in(this::prune);
                if (f != null && !stopping.isDone()) {
                    LOG.warn("Could not prune the ledger: {}", f.getMessage());
                }
            }
        });
    }

    void stop() {
        stopping.complete(null);
    }

    /** Moves the horizon, and only then deletes what is behind it. Of the executors that try, the one that moved it does. */
    private void prune() throws SQLException {
        Moment m = use(Shelf::moment);
        long horizon = use(s -> horizon(s, m));
        if (change(new Sql(
                        "UPDATE nacron_env SET pruned_before = ? WHERE env = ? AND pruned_before < ?",
                        horizon,
                        db.env,
                        horizon - everyMs / 2))
                == 0) {
            return;
        }
        for (Table t : Arrays.asList(Table.PENDING, Table.REQUEST, Table.STEP, Table.LOG, Table.ATTEMPT)) {
            delete(t, "trigger_time", horizon, new Sql(""));
        }
        // An outcome stays for the whole retention after it was decided, to stop a frozen attempt that wakes.
        delete(Table.BATCH, "trigger_time", horizon, new Sql(" AND finished_at < ?", horizon));
        delete(Table.TROUBLE, "listed_until", horizon, new Sql(""));
        delete(Table.NOTE, "noted_at", horizon, new Sql(""));
        delete(Table.EXECUTOR, "lease_until", m.now - DEAD_EXECUTOR_MS, new Sql(""));
    }

    private long horizon(Session s, Moment m) throws SQLException {
        long horizon = m.now - retentionMs;
        Sql behind = new Sql(" r WHERE env = ? AND trigger_time BETWEEN ? AND ?", db.env, m.prunedBefore, horizon);
        // A run that is still at work, or whose last attempt or next retry is within the retention, holds it back.
        long live = s.one(
                new Sql("SELECT MIN(trigger_time) FROM nacron_attempt")
                        .add(behind)
                        .add(
                                " AND (followed AND (started_at >= ? OR retry_at >= ?) OR failure = '' AND "
                                        + Shelf.LEASE_UNTIL + " >= ?) AND NOT " + Shelf.HAS_OUTCOME,
                                horizon,
                                horizon,
                                m.now),
                Row::number);
        // So does one that was requested within the retention, for an instant before it, and has yet to be run.
        long requested = s.one(
                new Sql("SELECT MIN(trigger_time) FROM nacron_request")
                        .add(behind)
                        .add(
                                " AND since >= ? AND EXISTS (SELECT 1 FROM nacron_pending p WHERE p.env = r.env AND p.task_id = r.task_id AND p.child = '' AND p.trigger_time = r.trigger_time AND p.part = r.part)",
                                horizon),
                Row::number);
        return Math.min(live == 0 ? horizon : live, requested == 0 ? horizon : requested);
    }

    private void delete(Table table, String age, long before, Sql more) throws SQLException {
        Sql where = new Sql("env = ? AND " + age + " < ?", db.env, before).add(more);
        Sql delete = db.dialect.deleteSome(table, where, age, CHUNK);
        for (int deleted = CHUNK; deleted == CHUNK && !stopping.isDone(); ) {
            deleted = change(delete);
        }
    }

    private int change(Sql statement) throws SQLException {
        return use(s -> s.transact("COMMIT", t -> t.update(statement)));
    }

    private <T> T use(Session.Call<T> call) throws SQLException {
        return db.use(Budget.Lane.CHORES, Database.READ_MS, call);
    }
}
