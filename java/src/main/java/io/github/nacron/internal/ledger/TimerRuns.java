package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.TimerParts;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Key;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/**
 * Finds the runs of timers. No index has them in the order of time, since every run would pay for it. The index by task
 * has them by part, which is as good as random, and the primary key has them among the runs of all tasks. So the runs of a
 * task that has few are all read from the first and sorted, and those of one that has many are sifted from the second.
 */
final class TimerRuns {
    /** Sorts after the part of every timer. */
    static final String AFTER_ALL = "#timer.";

    private static final String NEWEST_FIRST = " ORDER BY r.trigger_time DESC, r.task_id DESC, r.part DESC";

    /** How many attempts under one key are looked through for its latest runs. */
    private static final int MAX_KEY_RUNS = 1_000_000;

    private TimerRuns() {}

    /** A query for some of a task's rows whose parts begin with the prefix, which ends in "-". */
    private static Sql withParts(Session s, Table table, String columns, String taskId, String prefix, int limit) {
        return new Sql(
                "SELECT " + columns + " FROM " + table + s.db.dialect.byTask(table.toString())
                        + " WHERE env = ? AND task_id = ? AND part >= ? AND part < ? ORDER BY part LIMIT " + limit,
                s.db.env,
                taskId,
                prefix,
                prefix.substring(0, prefix.length() - 1) + ".");
    }

    /** Has the key of the records with a timer's part, and the timer's own key as the caller. Null if there are none. */
    static AttemptRow find(Session s, String taskId, String part) throws SQLException {
        return s.one(
                new Sql(
                        "SELECT trigger_time, caller FROM nacron_attempt" + s.db.dialect.byTask("nacron_attempt")
                                + " WHERE env = ? AND task_id = ? AND part = ? ORDER BY trigger_time DESC LIMIT 1",
                        s.db.env,
                        taskId,
                        part),
                row -> {
                    AttemptRow a = new AttemptRow();
                    a.key = Key.of(row.number(), part);
                    a.caller = row.text();
                    return a;
                });
    }

    /** The latest runs of the timers that have had a key, or one with the same digest, newest first. */
    static List<Key> ofKey(Session s, String taskId, String key) throws SQLException {
        return s.list(
                new Sql("SELECT DISTINCT trigger_time, part FROM (")
                        .add(withParts(
                                s, Table.ATTEMPT, "trigger_time, part", taskId, TimerParts.of(key), MAX_KEY_RUNS))
                        .add(") r ORDER BY trigger_time DESC, part DESC LIMIT " + Timers.MAX_RUNS),
                row -> Key.of(row.number(), row.text()));
    }

    /** Counts the attempts at each task's timers, as far as one more than a few. */
    static Map<String, Integer> count(Session s, List<String> taskIds, int few) throws SQLException {
        Map<String, Integer> counts = new HashMap<>();
        for (List<String> some : Sql.chunks(taskIds, Sql.CHUNK)) {
            List<Sql> queries = new ArrayList<>();
            some.forEach(id -> queries.add(new Sql("SELECT " + queries.size() + ", COUNT(*) FROM (")
                    .add(withParts(s, Table.ATTEMPT, "part", id, Kind.TIMER.prefix, few + 1))
                    .add(") r")));
            s.list(Sql.join(" UNION ALL ", queries), row -> counts.put(some.get(row.count()), row.count()));
        }
        return counts;
    }

    // The rest give the end of a query for rows called r, newest first. The filter is a further condition, or empty.

    /** Of a few of a task's rows, those from an instant up to a run. */
    static Sql some(Session s, Table table, String columns, String taskId, int few, long from, Key before, Sql filter) {
        return new Sql(" FROM (")
                .add(withParts(s, table, columns, taskId, Kind.TIMER.prefix, few))
                .add(
                        ") r WHERE r.trigger_time BETWEEN ? AND ? AND (r.trigger_time < ? OR r.part < ?)",
                        from,
                        before.time,
                        before.time,
                        before.part)
                .add(filter)
                .add(" ORDER BY r.trigger_time DESC, r.part DESC");
    }

    /** The rows of all tasks. */
    static Sql everyTask(Session s, Table table, long from, long through, Sql filter) {
        return new Sql(
                        " FROM " + table + " r" + s.db.dialect.byKey()
                                + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?",
                        s.db.env,
                        from,
                        through)
                .add(filter)
                .add(NEWEST_FIRST);
    }

    /** A filter for a task's timers. The SUBSTR keeps the database from the index by task. */
    static Sql only(String taskId) {
        return new Sql(" AND SUBSTR(r.task_id, 1) = ? AND SUBSTR(r.part, 1, 7) = ?", taskId, Kind.TIMER.prefix);
    }

    /** A task's timers at one instant, up to but without a part. There may be a million. */
    static Sql at(Session s, Table table, String taskId, long instant, String before) {
        return new Sql(
                " FROM " + table + " r" + s.db.dialect.byKey()
                        + " WHERE r.env = ? AND r.trigger_time = ? AND r.task_id = ? AND r.part >= ? AND r.part < ? ORDER BY r.part DESC",
                s.db.env,
                instant,
                taskId,
                Kind.TIMER.prefix,
                before.compareTo(AFTER_ALL) < 0 ? before : AFTER_ALL);
    }

    /** The instant at which a look through that many rows of all tasks ends, or 0 if it gets through. */
    static long floor(Session s, Table table, long from, long through, int rows) throws SQLException {
        Long floor = s.one(
                new Sql("SELECT r.trigger_time")
                        .add(everyTask(s, table, from, through, new Sql("")))
                        .add(" LIMIT 1 OFFSET " + rows),
                Row::number);
        return floor == null ? 0 : floor;
    }
}
