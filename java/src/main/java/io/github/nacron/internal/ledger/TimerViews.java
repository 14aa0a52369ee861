package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.TimersAnswer;
import io.github.nacron.internal.rules.TimerRow;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Reads timers for operators. No read takes a lock, or costs more with the timers that it does not return or count. */
final class TimerViews {
    /** How the errors begin of failed timers whose work may be partly committed. Those are retried only one by one. */
    static final List<String> UNREPEATABLE = Arrays.asList("partial: ", "unknown: ");

    private static final String REPEATABLE =
            " AND SUBSTR(error, 1, 9) NOT IN ('" + String.join("', '", UNREPEATABLE) + "')";

    private final Session s;

    TimerViews(Session s) {
        this.s = s;
    }

    static long now(Session s) throws SQLException {
        return s.one(new Sql("SELECT " + s.db.dialect.now), Row::number);
    }

    /** Needs a row that has not been cancelled. One that was moved after it had started waits, whatever its old run does. */
    static TimersAnswer.Timer shown(String taskId, TimerRow row) {
        TimersAnswer.Timer t = new TimersAnswer.Timer();
        t.taskId = taskId;
        t.key = row.key;
        t.batchId = BatchId.of(taskId, row.at, row.part);
        t.at = row.at;
        t.due = row.due;
        t.started = row.part.equals(row.run.part);
        t.state = !t.started || row.state.equals(Timers.CHANGED) ? Timers.WAITING : row.state;
        t.params = Raw.stored(row.params);
        if (t.state.equals(Timers.FAILED)) {
            String[] why = row.error.split(": ", 2);
            t.reason = why[0];
            t.error = why.length == 2 ? why[1] : "";
        }
        return t;
    }

    /** The conditions for the rows that are shown in a state. Each is one range of the index by due time. */
    private static List<String> stored(String state) {
        return state.equals(Timers.WAITING)
                ? Arrays.asList(
                        "state = 'waiting'",
                        "state = 'changed' AND part <> ''",
                        "state = 'running' AND part <> '' AND part <> run_part")
                : Collections.singletonList(
                        state.equals(Timers.RUNNING) ? "state = 'running' AND part = run_part" : "state = 'failed'");
    }

    /** The end of a query for a task's rows that are due within bounds, where a {@code to} of 0 is none. */
    private Sql between(String taskId, String condition, long from, long to) {
        return new Sql(
                " FROM nacron_timer" + s.db.dialect.byDue() + " WHERE env = ? AND task_id = ? AND " + condition
                        + " AND due BETWEEN ? AND ?",
                s.db.env,
                taskId,
                from,
                to == 0 ? Long.MAX_VALUE : to);
    }

    TimersAnswer read(Timers request, TimersAnswer answer) throws SQLException {
        answer.now = now(s);
        if (request.counts != null) {
            counts(request.counts, answer);
        }
        if (request.list != null) {
            list(request.list, answer);
        }
        if (request.find != null) {
            for (TimerRow row : new TimerRows(s, request.find.taskId).read(Collections.singleton(request.find.key))) {
                answer.found = row.part.isEmpty() ? null : shown(request.find.taskId, row);
            }
        }
        return answer;
    }

    List<String> toRetry(Timers.Retry r) throws SQLException {
        return s.list(
                new Sql("SELECT timer_key")
                        .add(between(r.taskId, stored(Timers.FAILED).get(0) + REPEATABLE, r.from, r.to))
                        .add(" ORDER BY due LIMIT " + Timers.MAX_RETRIED),
                Row::text);
    }

    /** An expression for the first task after this one that has a row. It costs one step down the primary key. */
    private Sql taskAfter(String taskId) {
        return new Sql(
                "(SELECT task_id FROM nacron_timer" + s.db.dialect.byKey()
                        + " WHERE env = ? AND task_id > ? ORDER BY task_id LIMIT 1)",
                s.db.env,
                taskId);
    }

    private void counts(Timers.CountsQuery q, TimersAnswer answer) throws SQLException {
        String next = q.taskId.isEmpty() ? s.one(new Sql("SELECT ").add(taskAfter("")), Row::text) : q.taskId;
        for (int n = 0; !next.isEmpty() && n < (q.taskId.isEmpty() ? Timers.MAX_TASKS : 1); n++) {
            TimersAnswer.Counts c = new TimersAnswer.Counts();
            c.taskId = next;
            next = count(q, answer.now, c);
            if (c.waiting + c.running + c.failed > 0) {
                answer.counts.add(c);
            }
        }
        Map<String, TimerHeads.Head> heads =
                TimerHeads.entries(s, answer.counts.stream().map(c -> c.taskId).collect(Collectors.toList()));
        for (TimersAnswer.Counts c : answer.counts) {
            TaskEntry entry = heads.get(c.taskId).entry;
            c.service = entry == null ? "" : entry.service;
        }
    }

    /** Returns the next task. Waiting rows are read from the earliest, so that those which are due are among them. */
    private String count(Timers.CountsQuery q, long now, TimersAnswer.Counts c) throws SQLException {
        List<Sql> selections = new ArrayList<>();
        for (String state : Arrays.asList(Timers.WAITING, Timers.RUNNING, Timers.FAILED)) {
            boolean failed = state.equals(Timers.FAILED), bounded = failed && (q.from != 0 || q.to != 0);
            for (String condition : stored(state)) {
                selections.add(new Sql("SELECT '" + state + "' AS shown, COUNT(*) AS n, COUNT(CASE WHEN due <= " + now
                                + " THEN 1 END) AS n_due, MIN(due) AS earliest, MAX(due) AS latest FROM (SELECT due")
                        .add(
                                bounded
                                        ? between(c.taskId, condition + REPEATABLE, q.from, q.to)
                                        : between(c.taskId, condition, 0, 0))
                        .add(" ORDER BY due" + (failed ? " DESC" : "") + " LIMIT " + q.upTo + ") t"));
            }
        }
        return s.one(
                new Sql("SELECT shown, n, n_due, earliest, latest, ")
                        .add(taskAfter(c.taskId))
                        .add(" FROM (")
                        .add(Sql.join(" UNION ALL ", selections))
                        .add(") c"),
                row -> {
                    String state = row.text();
                    int n = row.count(), due = row.count();
                    long earliest = row.number(), latest = row.number();
                    if (state.equals(Timers.RUNNING)) {
                        c.running = n;
                        c.firstRunning = earliest;
                    } else if (state.equals(Timers.FAILED)) {
                        c.failed = n;
                        c.lastFailed = latest;
                    } else if (n > 0) {
                        c.firstDue = c.waiting == 0 ? earliest : Math.min(c.firstDue, earliest);
                        c.waiting = Math.min(c.waiting + n, q.upTo);
                        c.due = Math.min(c.due + due, q.upTo);
                    }
                    return row.text();
                });
    }

    /** The database merges the ranges, since only it knows the order of the keys as it has stored them. */
    private void list(Timers.ListQuery q, TimersAnswer answer) throws SQLException {
        String end = " ORDER BY due, timer_key LIMIT " + (q.limit + 1);
        long due = q.after.isEmpty() ? 0 : q.afterDue();
        Sql after = q.after.isEmpty()
                ? new Sql("")
                : new Sql(" AND (due > ? OR due = ? AND timer_key > ?)", due, due, q.afterKey());
        List<Sql> selections = new ArrayList<>();
        for (String condition : stored(q.state)) {
            selections.add(new Sql("SELECT * FROM (SELECT " + TimerRows.STUB)
                    .add(between(q.taskId, condition, Math.max(q.from, due), q.to))
                    .add(after)
                    .add(end + ") t"));
        }
        answer.timers.addAll(s.list(
                new Sql("SELECT * FROM (")
                        .add(Sql.join(" UNION ALL ", selections))
                        .add(") l" + end),
                row -> shown(q.taskId, TimerRows.row(row))));
        if (answer.timers.size() > q.limit) {
            answer.timers.remove(q.limit);
            TimersAnswer.Timer last = answer.timers.get(q.limit - 1);
            answer.next = last.due + ":" + last.key;
        }
    }
}
