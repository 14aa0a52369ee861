package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Book;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Op;
import io.github.nacron.internal.rules.OutcomeRow;
import io.github.nacron.internal.rules.TaskRow;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Applies changes within the writer's transaction, and stores what they did to the books. */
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
     * Returns the books of the tasks whose rows it could lock. It leaves out the changes to the others, so that a task
     * held by a slow or frozen executor delays no other.
     */
    Map<String, Book> apply(List<Op> all) throws SQLException {
        Shelf shelf = new Shelf(s);
        shelf.loadTasks(all.stream().map(Op::taskId).collect(Collectors.toSet()), " FOR UPDATE SKIP LOCKED");
        if (shelf.books.isEmpty()) {
            return shelf.books;
        }
        List<Op> ops =
                all.stream().filter(op -> shelf.books.containsKey(op.taskId())).collect(Collectors.toList());
        for (Book b : shelf.books.values()) {
            rowsBefore.put(b.taskId, taskRow(b).values);
            listedBefore.put(b.taskId, b.task.trouble.listedUntil());
        }
        for (Op op : ops) {
            shelf.want(op.taskId(), op.reads(shelf.book(op.taskId()).task));
            shelf.wantRequests(op.taskId(), op.parts(), false);
        }
        Moment moment = shelf.load("");
        for (Op op : ops) {
            Book b = shelf.book(op.taskId());
            op.apply(b, new Moment(moment.now, Math.max(moment.prunedBefore, b.prunedBefore), s.db.grace));
        }
        adopt(shelf.books.values());
        store(shelf.books.values());
        return shelf.books;
    }

    /** Gives the tasks this executor's retention, so that no service that shares the environment prunes them by its own. */
    private void adopt(Collection<Book> books) throws SQLException {
        s.insert(
                "INSERT INTO nacron_task (env, task_id, retention) VALUES %s"
                        + dialect.onDuplicate(Table.TASK.key, "retention"),
                books.stream()
                        .filter(b -> b.retention != s.db.retentionMs)
                        .map(b -> Sql.row(env, b.taskId, s.db.retentionMs))
                        .collect(Collectors.toList()));
    }

    private void store(Collection<Book> books) throws SQLException {
        List<Sql> decided = new ArrayList<>(),
                started = new ArrayList<>(),
                listed = new ArrayList<>(),
                tasks = new ArrayList<>();
        for (Book b : books) {
            storeFailures(b);
            for (OutcomeRow o : b.decided) {
                decided.add(Table.runRow(
                        env,
                        b.taskId,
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
            for (AttemptRow a : b.started) {
                started.add(Table.runRow(
                        env,
                        b.taskId,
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
            if (b.task.trouble.listedUntil() != listedBefore.get(b.taskId)) {
                listed.add(Sql.row(env, b.taskId, b.task.trouble.listedUntil()));
            }
            Sql row = taskRow(b);
            if (!row.values.equals(rowsBefore.get(b.taskId))) {
                tasks.add(row);
            }
        }
        s.insert(Table.BATCH.insert(), decided);
        s.insert(Table.ATTEMPT.insert(), started);
        storePending(books);
        s.insert(Table.TROUBLE.upsert(dialect), listed);
        s.insert(Table.TASK.upsert(dialect), tasks);
    }

    private Sql taskRow(Book b) {
        TaskRow t = b.task;
        return Sql.row(
                env,
                b.taskId,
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
                t.trouble.column(),
                t.storedAt,
                t.list);
    }

    private void storeFailures(Book b) throws SQLException {
        // A frozen attempt may hold the very rows that are written next.
        for (AttemptRow a : b.evicted) {
            Eviction.killInTransaction(s, Eviction.lockName(a));
        }
        for (AttemptRow a : b.failed) {
            s.update(new Sql(
                            "UPDATE nacron_attempt SET failure = ?, failed_at = ?, retry_at = ?, error = ? WHERE ",
                            a.failure,
                            a.failedAt,
                            a.retryAt,
                            a.error)
                    .add(Table.runIs(env, b.taskId, a.key))
                    .add(" AND attempt = ?", a.number));
        }
    }

    private void storePending(Collection<Book> books) throws SQLException {
        List<Sql> requested = new ArrayList<>(), queued = new ArrayList<>(), dequeued = new ArrayList<>();
        for (Book b : books) {
            for (Request r : b.requested) {
                requested.add(Sql.row(
                        env,
                        b.taskId,
                        r.part,
                        r.triggerTime,
                        r.since,
                        r.params == null ? "" : r.params.text,
                        Json.write(r.parent),
                        r.retries,
                        r.shardTotal));
            }
            b.queued.forEach(k -> queued.add(Sql.row(env, b.taskId, k.child, k.triggerTime, k.part)));
            b.dequeued.forEach(k -> dequeued.add(new Sql(
                    "env = ? AND task_id = ? AND child = ? AND trigger_time = ? AND part = ?",
                    env,
                    b.taskId,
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
        Shelf present = new Shelf(s);
        present.loadTasks(ids, "");
        try {
            s.insert(
                    s.db.dialect.ifAbsent("INSERT INTO nacron_task (env, task_id) VALUES %s"),
                    ids.stream()
                            .filter(id -> !present.books.containsKey(id))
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
