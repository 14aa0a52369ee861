package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.ClaimTimers;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Op;
import io.github.nacron.internal.rules.OutcomeRow;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.rules.Settle;
import io.github.nacron.internal.rules.TaskRow;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Applies changes within the writer's transaction, and stores what they did to the records. */
final class Batch {
    private final Session s;
    private final String env;
    private final Dialect dialect;
    private final Map<String, List<Object>> rowsBefore = new HashMap<>();
    private final Map<String, Long> listedBefore = new HashMap<>();

    Batch(Session s) {
        this.s = s;
        env = s.db.env;
        dialect = s.db.dialect;
    }

    /**
     * Returns the records of the tasks whose rows it could lock. It leaves out the changes to the others, so that a task
     * held by a slow or frozen executor delays no other.
     */
    Map<String, Records> apply(List<Op> all) throws SQLException {
        Loader loader = new Loader(s);
        loader.loadTasks(all.stream().map(op -> op.taskId).collect(Collectors.toSet()), " FOR UPDATE SKIP LOCKED");
        List<Op> ops = new ArrayList<>(all);
        ops.removeIf(op -> !loader.tasks.containsKey(op.taskId));
        LimitRows limits = new LimitRows(s, ops);
        // Such a task is tried again, as if its own row had been held.
        ops.stream().filter(limits::lacks).forEach(op -> loader.tasks.remove(op.taskId));
        ops.removeIf(op -> !loader.tasks.containsKey(op.taskId));
        Map<String, Records> locked = new TreeMap<>(loader.tasks);
        if (locked.isEmpty()) {
            return locked;
        }
        for (Records rec : locked.values()) {
            rowsBefore.put(rec.taskId, taskRow(rec).values);
            listedBefore.put(rec.taskId, rec.task.marks.listedUntil());
        }
        lockTimers(loader, ops);
        for (Op op : ops) {
            loader.want(op.taskId, op.reads(loader.of(op.taskId).task));
            loader.wantRequests(op.taskId, op.parts(), false);
        }
        limits.wantHolders(loader);
        long began = Threads.millis();
        Moment moment = loader.load("");
        long lag = Threads.millis() - began + 1; // rounded up
        for (Op op : ops) {
            Records rec = loader.of(op.taskId);
            rec.count = limits.of(op);
            op.apply(rec, new Moment(moment.now, Math.max(moment.prunedBefore, rec.prunedBefore), s.db.grace, lag));
        }
        // A sweep settles the timers of other services too, whose tasks must keep their own retention.
        adopt(ops.stream()
                .filter(op -> !(op instanceof Settle))
                .map(op -> loader.of(op.taskId))
                .distinct()
                .collect(Collectors.toList()));
        store(locked.values());
        limits.store();
        return locked;
    }

    /** It waits for no row, since a caller may keep one locked for as long as it likes. Changes share one that both have. */
    private void lockTimers(Loader loader, List<Op> ops) throws SQLException {
        for (Op op : ops) {
            if (op instanceof ClaimTimers) {
                ClaimTimers claim = (ClaimTimers) op;
                claim.due = new TimerRows(s, op.taskId).lockDue(claim);
                claim.due.replaceAll(t -> loader.of(op.taskId).timers.computeIfAbsent(t.key, key -> t));
            }
        }
        for (Op op : ops) { // these have no params, and so come second
            if (op instanceof Settle) {
                new TimerRows(s, op.taskId)
                        .lock(((Settle) op).timers.keySet())
                        .forEach(t -> loader.of(op.taskId).timers.putIfAbsent(t.key, t));
            }
        }
    }

    /** Gives the tasks this executor's retention, so that no service that shares the environment prunes them by its own. */
    private void adopt(Collection<Records> tasks) throws SQLException {
        s.insert(
                "INSERT INTO nacron_task (env, task_id, retention) VALUES %s"
                        + dialect.onDuplicate(Table.TASK.key, "retention"),
                tasks.stream()
                        .filter(rec -> rec.retention != s.db.retentionMs)
                        .map(rec -> Sql.row(env, rec.taskId, s.db.retentionMs))
                        .collect(Collectors.toList()));
    }

    private void store(Collection<Records> loaded) throws SQLException {
        storeFailures(loaded);
        List<Sql> decided = new ArrayList<>(),
                started = new ArrayList<>(),
                listed = new ArrayList<>(),
                tasks = new ArrayList<>();
        for (Records rec : loaded) {
            for (OutcomeRow o : rec.decided) {
                decided.add(Table.runRow(
                        env,
                        rec.taskId,
                        o.key,
                        o.shardTotal,
                        o.batchId,
                        o.through,
                        o.outcome,
                        o.reason,
                        o.error,
                        o.result,
                        o.attempt,
                        o.finishedAt));
            }
            for (AttemptRow a : rec.started) {
                started.add(Table.runRow(
                        env,
                        rec.taskId,
                        a.key,
                        a.number,
                        a.shardTotal,
                        a.batchId,
                        a.executor,
                        a.instance,
                        a.caller,
                        a.followed,
                        a.startedAt,
                        a.failure,
                        a.failedAt,
                        a.retryAt,
                        a.error));
            }
            if (rec.task.marks.listedUntil() != listedBefore.get(rec.taskId)) {
                listed.add(Sql.row(env, rec.taskId, rec.task.marks.listedUntil()));
            }
            Sql row = taskRow(rec);
            if (!row.values.equals(rowsBefore.get(rec.taskId))) {
                tasks.add(row);
            }
        }
        s.insert(Table.BATCH.insert(), decided);
        s.insert(Table.ATTEMPT.insert(), started);
        storePending(loaded);
        storeTimers(loaded);
        s.insert(Table.TROUBLE.upsert(dialect), listed);
        s.insert(Table.TASK.upsert(dialect), tasks);
    }

    private void storeTimers(Collection<Records> loaded) throws SQLException {
        List<Sql> entries = new ArrayList<>();
        int bytes = 0;
        String upsert = "INSERT INTO nacron_task (env, task_id, " + Table.ENTRY + ") VALUES %s"
                + dialect.onDuplicate(Table.TASK.key, Table.ENTRY);
        for (Records rec : loaded) {
            if (rec.reported != null) {
                String entry = Json.write(rec.reported);
                entries.add(Sql.row(env, rec.taskId, rec.task.entryOf, entry));
                bytes += Text.bytes(entry);
            }
            if (bytes > 1 << 20) { // twice that on the wire, and a server's packets may be 4 MiB
                s.insert(upsert, entries);
                entries.clear();
                bytes = 0;
            }
            if (!rec.timers.isEmpty()) {
                TimerRows rows = new TimerRows(s, rec.taskId);
                rows.store(rec.timers.values());
                for (Key last : rec.retired) {
                    rows.retire(last);
                }
            }
        }
        s.insert(upsert, entries);
    }

    private Sql taskRow(Records rec) {
        TaskRow t = rec.task;
        return Sql.row(
                env,
                rec.taskId,
                t.revision,
                t.source,
                t.definition,
                t.confirmedAt,
                Json.write(t.periods),
                t.settled,
                t.reached,
                t.latest,
                t.skippedThrough,
                t.holder.time,
                t.holder.part,
                t.next,
                t.ended,
                t.marks.column(),
                t.storedAt,
                t.list);
    }

    /** Attempts that have ended alike share a statement, as when hundreds of claims are given back. */
    private void storeFailures(Collection<Records> loaded) throws SQLException {
        Map<List<Object>, List<Sql>> alike = new LinkedHashMap<>();
        for (Records rec : loaded) {
            // A frozen attempt may hold the very rows that are written next.
            for (AttemptRow a : rec.evicted) {
                Eviction.killInTransaction(s, Eviction.lockName(a));
            }
            for (AttemptRow a : rec.failed) {
                alike.computeIfAbsent(
                                Arrays.asList(a.failure, a.failedAt, a.retryAt, a.error), end -> new ArrayList<>())
                        .add(Table.runIs(env, rec.taskId, a.key).add(" AND attempt = ?", a.number));
            }
        }
        for (Map.Entry<List<Object>, List<Sql>> end : alike.entrySet()) {
            for (List<Sql> some : Sql.chunks(end.getValue(), Sql.CHUNK)) {
                s.update(new Sql(
                                "UPDATE nacron_attempt" + dialect.byKey()
                                        + " SET failure = ?, failed_at = ?, retry_at = ?, error = ? WHERE ",
                                end.getKey().toArray())
                        .add(Sql.anyOf(some)));
            }
        }
    }

    private void storePending(Collection<Records> tasks) throws SQLException {
        List<Sql> requested = new ArrayList<>(), queued = new ArrayList<>(), dequeued = new ArrayList<>();
        for (Records rec : tasks) {
            for (Request r : rec.requested) {
                requested.add(Sql.row(
                        env,
                        rec.taskId,
                        r.part,
                        r.triggerTime,
                        r.since,
                        r.params == null ? "" : r.params.text,
                        Json.write(r.parent),
                        r.retries,
                        r.shardTotal));
            }
            rec.queued.forEach(k -> queued.add(Sql.row(env, rec.taskId, k.child, k.triggerTime, k.part)));
            rec.dequeued.forEach(k -> dequeued.add(new Sql(
                    "env = ? AND task_id = ? AND child = ? AND trigger_time = ? AND part = ?",
                    env,
                    rec.taskId,
                    k.child,
                    k.triggerTime,
                    k.part)));
        }
        // Each may be 128 KiB, twice that on the wire, and a server's packets 4 MiB.
        for (List<Sql> some : Sql.chunks(requested, 8)) {
            s.insert(Table.REQUEST.insert(), some);
        }
        s.insert(dialect.ifAbsent(Table.PENDING.insert()), queued);
        for (List<Sql> some : Sql.chunks(dequeued, Sql.CHUNK)) {
            s.update(new Sql("DELETE FROM nacron_pending WHERE ").add(Sql.anyOf(some)));
        }
    }

    /**
     * Gives a row to each of the tasks that has none. It runs outside any transaction, so that no executor can freeze
     * while others wait for its insert, and in the order of the key, so that two cannot deadlock.
     */
    static void createTasks(Session s, Set<String> ids) throws SQLException {
        Loader present = new Loader(s);
        present.loadTasks(ids, "");
        try {
            s.insert(
                    s.db.dialect.ifAbsent("INSERT INTO nacron_task (env, task_id) VALUES %s"),
                    ids.stream()
                            .filter(id -> !present.tasks.containsKey(id))
                            .sorted(Text::compare)
                            .map(id -> Sql.row(s.db.env, id))
                            .collect(Collectors.toList()));
        } catch (SQLException e) {
            if (!"40001".equals(e.getSQLState())) { // under a stricter default isolation, another executor was first
                throw e;
            }
        }
    }
}
