package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Deletes what is older than the retention, in small chunks. */
final class Pruner {
    private static final Logger LOG = LoggerFactory.getLogger(Pruner.class);
    private static final int CHUNK = 500;
    /** How long the row of an executor that died is kept. */
    private static final long DEAD_EXECUTOR_MS = 3_600_000;

    /** Keeps it rare for a task to be pruned by itself, which reads all its rows in an index. */
    private static final int SWEEPS_PER_RETENTION = 24;

    private static final String OWES_CHILD =
            "child <> '' AND EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time AND o.task_id = r.task_id AND o.part = r.part AND o.outcome = 'succeeded')";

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

    /** Has the environment keep what its longest retention asks for, and then sees to this executor's own tasks. */
    private void prune() throws SQLException {
        Moment m = use(s -> s.one(
                new Sql("SELECT " + db.dialect.now + ", MAX(pruned_before) FROM nacron_env WHERE env = ?", db.env),
                row -> new Moment(row.number(), row.number(), 0)));
        // A task that has been still for its whole retention has nothing left to keep. Its timers fire without
        // a change to its row.
        Sql tasks = new Sql(
                "SELECT MAX(CASE WHEN GREATEST(confirmed_at, revision, latest, holder_time) + retention > ?"
                        + " OR retention > ? AND (SELECT 1 FROM nacron_attempt a" + db.dialect.byTask("nacron_attempt")
                        + " WHERE a.env = t.env AND a.task_id = t.task_id AND a.part >= '#timer-' AND a.part < '#timer.' ORDER BY a.part LIMIT 1) = 1 THEN retention END),"
                        + " MIN(CASE WHEN retention = ? AND pruned_before > 0 THEN pruned_before END) FROM nacron_task t WHERE env = ?",
                m.now,
                retentionMs,
                retentionMs,
                db.env);
        long[] found = use(s -> s.one(tasks, row -> new long[] {row.number(), row.number()}));
        long longest = Math.max(found[0], retentionMs);
        db.ownHorizon = Math.min(found[1], m.now - retentionMs);
        pruneEnv(m, holdBack(m, m.now - longest, null));
        if (longest > retentionMs) {
            pruneOwn(m);
        }
    }

    /** Moves the horizon, and only then deletes what is behind it. Of the executors that try, the one that moved it does. */
    private void pruneEnv(Moment m, long horizon) throws SQLException {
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
        for (Sql range : use(s -> new KeptInstants(s, horizon, null)).ranges()) {
            delete(Table.BATCH, "trigger_time", horizon, range);
        }

        delete(Table.TROUBLE, "listed_until", horizon, new Sql(""));
        delete(Table.NOTE, "noted_at", horizon, new Sql(""));
        delete(Table.EXECUTOR, "lease_until", m.now - DEAD_EXECUTOR_MS, new Sql(""));
        pruneStaged();
    }

    /**
     * Deletes the staged timers, of any environment, that a handler has committed by itself before its executor died. A seal
     * removes its own, so none that another transaction can see is of use.
     */
    private void pruneStaged() throws SQLException {
        Sql staged = new Sql("SELECT " + Table.TIMER.key + " FROM nacron_timer" + db.dialect.byKey()
                + " WHERE env >= '#timer-' AND env < '#timer.' ORDER BY env LIMIT " + CHUNK);
        String delete = "DELETE FROM nacron_timer WHERE env = ? AND task_id = ? AND timer_key = ?";
        for (Sql one : use(s -> s.list(staged, row -> new Sql(delete, row.text(), row.text(), row.text())))) {
            change(one);
        }
    }

    /** Each task has a horizon of its own, which stays with it if it moves to another service. */
    private void pruneOwn(Moment m) throws SQLException {
        // An executor of version 1 with this retention knows only the environment's horizon, which it keeps ahead of
        // this.
        long wanted = m.now - retentionMs - 2 * everyMs,
                gain = Math.max(everyMs / 2, retentionMs / SWEEPS_PER_RETENTION);
        Sql own = new Sql("SELECT task_id FROM nacron_task WHERE env = ? AND retention = ?", db.env, retentionMs);
        List<String> due =
                use(s -> s.list(own.add(" AND pruned_before < ?" + Session.BOUND, wanted - gain), Row::text));
        long horizon = due.isEmpty() ? 0 : holdBack(m, wanted, own);
        if (horizon <= m.prunedBefore) {
            return;
        }
        for (String id : due) {
            Sql move = new Sql(
                    "UPDATE nacron_task SET pruned_before = ? WHERE env = ? AND task_id = ? AND retention = ? AND pruned_before < ?",
                    horizon,
                    db.env,
                    id,
                    retentionMs,
                    horizon - everyMs / 2);
            if (!stopping.isDone() && change(move) > 0) {
                sweep(id, horizon);
            }
        }
    }

    /**
     * Steps and logs have no index by task, so they go by the instants of their attempts. It goes through that index once:
     * the old runs of timers are spread all over it, among millions.
     */
    private void sweep(String taskId, long horizon) throws SQLException {
        Sql ofTask = new Sql(" AND task_id = ?", taskId);
        Sql spare = use(s -> new KeptInstants(s, horizon, taskId)).spare();
        for (String part = ""; !stopping.isDone(); ) {
            Sql old = new Sql(
                    "SELECT trigger_time, part FROM nacron_attempt" + db.dialect.byTask("nacron_attempt")
                            + " WHERE env = ? AND task_id = ? AND part >= ? AND trigger_time < ? ORDER BY part, trigger_time LIMIT "
                            + Sql.CHUNK,
                    db.env,
                    taskId,
                    part,
                    horizon);
            List<Key> runs = use(s -> s.list(old, row -> Key.of(row.number(), row.text())));
            if (runs.isEmpty()) {
                break;
            }
            part = runs.get(runs.size() - 1).part;
            Sql ofRuns = ofTask.add(" AND trigger_time IN ")
                    .add(Sql.list(runs.stream().map(run -> run.time).collect(Collectors.toSet())));
            for (Table t : Arrays.asList(Table.STEP, Table.LOG, Table.ATTEMPT)) {
                delete(t, "trigger_time", horizon, ofRuns);
            }
            delete(Table.BATCH, "trigger_time", horizon, ofRuns.add(spare));
        }
        delete(Table.PENDING, "trigger_time", horizon, ofTask);
        delete(Table.REQUEST, "trigger_time", horizon, ofTask);
        delete(Table.NOTE, "noted_at", horizon, ofTask);
        delete(Table.BATCH, "trigger_time", horizon, ofTask.add(spare));
    }

    /** Returns how far the horizon can move. {@code whose} is null, or a query for the only tasks that matter. */
    private long holdBack(Moment m, long horizon, Sql whose) throws SQLException {
        // A run that is still at work, or whose last attempt or next retry is within the retention. And one whose
        // handler has outlasted its attempt, and holds the task whatever the outcome.
        Sql atWork = new Sql(
                "((followed AND (started_at >= ? OR retry_at >= ?) OR failure = '' AND " + Loader.LEASE_UNTIL
                        + " >= ?) AND NOT " + Loader.HAS_OUTCOME + " OR failure <> '' AND failed_at = 0 AND "
                        + Loader.LEASE_UNTIL + " >= ?)",
                horizon,
                horizon,
                m.now,
                m.now);
        // One that has yet to be run, and is a child or was requested within the retention.
        Sql waiting = new Sql(
                "(since >= ? OR part LIKE '#child-%') AND EXISTS (SELECT 1 FROM nacron_pending p WHERE p.env = r.env AND p.task_id = r.task_id AND p.child = '' AND p.trigger_time = r.trigger_time AND p.part = r.part)",
                horizon);
        long held = oldest(Table.ATTEMPT, atWork, "task_id", whose, m, horizon);
        held = oldest(Table.REQUEST, waiting, "task_id", whose, m, held);
        // One that has succeeded, and whose child has yet to be requested. That needs the instant in both tasks.
        held = oldest(Table.PENDING, new Sql(OWES_CHILD), "task_id", whose, m, held);
        held = oldest(Table.PENDING, new Sql(OWES_CHILD), "child", whose, m, held);
        // A timer's, until its row is settled. If its attempt was lost, its witnesses have yet to be read.
        held = oldest(Table.TIMER, new Sql("state = 'running'"), "task_id", whose, m, held);
        // One that a calendar has put off. Its retention counts from when it is due, or a holiday that is longer would
        // lose it.
        return oldest(
                Table.TASK,
                new Sql("next_time > 0 AND ended_at > next_time AND ended_at >= ?", horizon),
                "task_id",
                whose,
                m,
                held);
    }

    private long oldest(Table table, Sql where, String task, Sql whose, Moment m, long horizon) throws SQLException {
        String instant = table == Table.TASK ? "next_time" : table == Table.TIMER ? "run_time" : "trigger_time";
        Sql all = new Sql(
                        "SELECT MIN(" + instant + ") FROM " + table + " r"
                                + (table == Table.TIMER ? db.dialect.byDue() : "") + " WHERE env = ? AND " + instant
                                + " BETWEEN ? AND ? AND ",
                        db.env,
                        m.prunedBefore,
                        horizon)
                .add(where);
        Sql query = whose == null
                ? all
                : all.add(" AND " + task + " IN (").add(whose).add(")");
        long oldest = use(s -> s.one(query, Row::number));
        return oldest == 0 ? horizon : oldest;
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
