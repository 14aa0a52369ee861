package io.github.nacron.internal.ledger;

import io.github.nacron.internal.history.Source.Sample;
import io.github.nacron.internal.history.Source.Samples;
import io.github.nacron.internal.rules.Key;
import java.sql.SQLException;
import java.util.Collections;
import java.util.List;

/** Reads the outcomes that a chart counts. */
final class Sampling {
    /** A day of a task that runs every second. */
    private static final int MAX = 100_000;
    /** On a row of nacron_batch called r. A join might be planned as a scan, and the usual run needs only the first. */
    private static final String COLUMNS = "r.outcome, r.attempt, r.finished_at, "
            + of("r.attempt > 0", "started_at", "1") + ", " + of("r.attempt > 1", "started_at", "r.attempt") + ", "
            + of("r.outcome <> 'succeeded'", "failed_at", "r.attempt");

    private Sampling() {}

    /** Only the primary key has this order. Asked for an attempt by its number, PostgreSQL takes the other index. */
    private static String of(String when, String column, String attempt) {
        return "CASE WHEN " + when + " THEN (SELECT a." + column + " FROM nacron_attempt a WHERE " + Past.SAME_SHARD
                + " AND a.attempt >= " + attempt + " ORDER BY a.attempt LIMIT 1) END";
    }

    static Samples read(Session s, String taskId, long from, long through) throws SQLException {
        Samples samples = new Samples();
        Dialect dialect = s.db.dialect;
        samples.from = from;
        if (taskId.isEmpty()) {
            add(
                    s,
                    samples,
                    new Sql(
                            "SELECT r.trigger_time, CASE WHEN r.part <> '' AND SUBSTR(r.part, 1, 7) <> '#timer-' THEN (SELECT a.since FROM nacron_request a WHERE "
                                    + Past.SAME_RUN + ") END, " + COLUMNS + " FROM nacron_batch r" + dialect.byKey()
                                    + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?" + Listings.NEWEST_FIRST,
                            s.db.env,
                            from,
                            through));
            return samples;
        }
        add(
                s,
                samples,
                new Sql("SELECT r.trigger_time, 0, " + COLUMNS)
                        .add(Listings.scheduled(s, Table.BATCH, taskId, from, through))
                        .add(Listings.NEWEST_FIRST));
        addTimers(s, samples, taskId, through);
        // The outer join makes the requests lead, and counts those that have no outcome towards the limit.
        add(
                s,
                samples,
                new Sql(
                        "SELECT a0.trigger_time, a0.since, " + COLUMNS + " FROM nacron_request a0"
                                + dialect.byTask("nacron_request") + " LEFT JOIN nacron_batch r" + dialect.byKey()
                                + " ON " + Past.SAME_RUN.replace("a.", "a0.")
                                + " WHERE a0.env = ? AND a0.task_id = ? AND a0.trigger_time BETWEEN ? AND ? ORDER BY a0.trigger_time DESC",
                        s.db.env,
                        taskId,
                        samples.from,
                        through));
        return samples;
    }

    /** Those of a task that has many are sifted from the runs of all tasks, and so perhaps only from a later instant. */
    private static void addTimers(Session s, Samples samples, String taskId, long through) throws SQLException {
        int few = Listings.MAX_SIFTED;
        int count = TimerRuns.count(s, Collections.singletonList(taskId), few).get(taskId);
        Sql select = new Sql("SELECT r.trigger_time, 0, " + COLUMNS);
        if (count > few) {
            long floor = TimerRuns.floor(s, Table.BATCH, samples.from, through, MAX);
            samples.from = floor == 0 ? samples.from : floor + 1;
            add(
                    s,
                    samples,
                    select.add(TimerRuns.everyTask(s, Table.BATCH, samples.from, through, TimerRuns.only(taskId))));
        } else if (count > 0) {
            String columns = Table.RUN + ", outcome, attempt, finished_at";
            add(
                    s,
                    samples,
                    select.add(TimerRuns.some(
                            s, Table.BATCH, columns, taskId, 2 * few, samples.from, Key.at(through + 1), new Sql(""))));
        }
    }

    /** Takes a query whose first two columns are the instant and the request's since, newest first. */
    private static void add(Session s, Samples samples, Sql query) throws SQLException {
        List<Sample> read = s.list(query.add(" LIMIT " + (MAX + 1)), Sampling::sample);
        if (read.size() > MAX) {
            samples.from = Math.max(samples.from, read.get(MAX).time + 1);
        }
        samples.all.addAll(read);
    }

    private static Sample sample(Row row) throws SQLException {
        Sample sample = new Sample();
        sample.time = row.number();
        sample.since = row.number();
        sample.outcome = row.text();
        sample.attempt = row.count();
        long finishedAt = row.number();
        sample.firstStart = row.number();
        long laterStart = row.number();
        long failedAt = row.number();
        sample.lastStart = sample.attempt == 1 ? sample.firstStart : laterStart;
        sample.lastEnd = failedAt == 0 ? finishedAt : failedAt;
        return sample;
    }
}
