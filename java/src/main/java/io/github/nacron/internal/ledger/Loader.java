package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Parent;
import io.github.nacron.internal.protocol.Period;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Marks;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.OutcomeRow;
import io.github.nacron.internal.rules.Range;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.rules.TaskRow;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.UnaryOperator;

/** Reads the records that one piece of work needs. */
final class Loader {
    // Expressions on a row of nacron_attempt called r.
    static final String HAS_OUTCOME =
            "EXISTS (SELECT 1 FROM nacron_batch o WHERE o.env = r.env AND o.trigger_time = r.trigger_time AND o.task_id = r.task_id AND o.part = r.part AND o.shard = r.shard)";
    static final String LEASE_UNTIL =
            "COALESCE((SELECT lease_until FROM nacron_executor e WHERE e.env = r.env AND e.executor_id = r.executor_id), 0)";

    /** As two ranges of the key, it passes over a million timers of one instant unread. */
    static final String NO_TIMER = "(part < '#timer-' OR part >= '#timer.')";

    /** By task ID. */
    final Map<String, Records> tasks = new TreeMap<>();

    private final Session s;
    private final String env;
    private final List<Sql> whole = new ArrayList<>(), earliest = new ArrayList<>(), anyPart = new ArrayList<>();
    private final Map<Sql, Long> stretches = new LinkedHashMap<>();
    private final List<Sql> requests = new ArrayList<>(), stubs = new ArrayList<>();

    Loader(Session s) {
        this.s = s;
        env = s.db.env;
    }

    /** Returns the task's records, which are empty if its row was not read. */
    Records of(String taskId) {
        return tasks.computeIfAbsent(taskId, Records::new);
    }

    /** Reads the row of each of the tasks that has one which the suffix lets it read. */
    void loadTasks(Collection<String> ids, String suffix) throws SQLException {
        for (List<String> some : Sql.chunks(ids, Sql.CHUNK)) {
            s.list(
                    new Sql(
                                    "SELECT task_id, " + Table.PRUNING + ", entry_of, " + Table.TASK.fields
                                            + " FROM nacron_task WHERE env = ? AND task_id IN ",
                                    env)
                            .add(Sql.list(some))
                            .add(suffix),
                    this::readTask);
        }
    }

    private TaskRow readTask(Row row) throws SQLException {
        Records rec = of(row.text());
        rec.retention = row.number();
        rec.prunedBefore = row.number();
        TaskRow t = rec.task;
        t.entryOf = row.text();
        t.revision = row.number();
        t.source = row.text();
        t.definition = row.text();
        t.confirmedAt = row.number();
        Period[] periods = readJson(row, Period[].class);
        t.periods = periods == null ? new ArrayList<>() : new ArrayList<>(Arrays.asList(periods));
        t.settled = row.number();
        t.reached = row.number();
        t.latest = row.number();
        t.skippedThrough = row.number();
        t.holder = Key.of(row.number(), row.text());
        t.next = row.number();
        t.ended = row.number();
        Marks marks = readJson(row, Marks.class);
        t.marks = marks == null ? new Marks() : marks;
        t.storedAt = row.number();
        t.list = row.text();
        return t;
    }

    private static <T> T readJson(Row row, Class<T> type) throws SQLException {
        String text = row.text();
        return text.isEmpty() ? null : Json.read(text, type);
    }

    /** Has {@link #load} read these records. */
    void want(String taskId, List<Range> ranges) {
        TaskRow t = of(taskId).task;
        for (Range r : ranges) {
            Sql where = new Sql(
                    "env = ? AND task_id = ? AND part = ? AND trigger_time BETWEEN ? AND ?",
                    env,
                    taskId,
                    r.part,
                    r.from,
                    r.through);
            if (r.anyPart) {
                anyPart.add(
                        new Sql("env = ? AND trigger_time = ? AND task_id = ? AND " + NO_TIMER, env, r.from, taskId));
            } else if (!r.first) {
                whole.add(where);
            } else if (r.from <= t.latest) {
                earliest.add(where);
            }
            // No scheduled run has a row inside a skipped stretch, so the only one that may cover the start is the row
            // before.
            if (r.part.isEmpty() && r.from > 0 && r.from <= t.skippedThrough) {
                stretches.put(
                        new Sql("env = ? AND task_id = ? AND trigger_time < ? AND part = ''", env, taskId, r.from),
                        r.from);
            }
        }
    }

    /** Has {@link #load} read these requests, in full or without their params and parents. */
    void wantRequests(String taskId, List<String> parts, boolean inFull) {
        parts.forEach(part ->
                (inFull ? requests : stubs).add(new Sql("env = ? AND task_id = ? AND part = ?", env, taskId, part)));
    }

    /**
     * Reads what is wanted. The order matters. Outcomes come after attempts, so that an attempt which commits meanwhile
     * is not taken for a lost one. The pruning horizon comes last, so that a run which was just pruned is behind it.
     */
    Moment load(String attemptFilter) throws SQLException {
        loadRequests();
        List<List<Sql>> instants = Sql.chunks(anyPart, Sql.CHUNK);
        for (List<Sql> some : instants) {
            loadRequests(Sql.anyOf(some), false, s.db.dialect.byTask("nacron_request"));
        }
        if (earliest.isEmpty()
                && stretches.isEmpty()
                && instants.size() + Sql.chunks(whole, Sql.CHUNK).size() == 1) {
            Moment m = instants.isEmpty()
                    ? OneRead.load(s, this, Sql.anyOf(whole), attemptFilter, s.db.dialect::byTask)
                    : OneRead.load(s, this, Sql.anyOf(anyPart), "", this::byKey);
            dropRepeats();
            return m;
        }
        for (List<Sql> some : instants) {
            loadAttempts(Sql.anyOf(some), Session.BOUND, this::byKey);
        }
        loadAttempts(attemptFilter);
        for (List<Sql> some : instants) {
            loadOutcomes(Sql.anyOf(some), Session.BOUND, 0, this::byKey);
        }

        for (Sql where : earliest) {
            loadOutcomes(where, " ORDER BY trigger_time LIMIT 1", 0);
        }
        for (List<Sql> some : Sql.chunks(whole, Sql.CHUNK)) {
            loadOutcomes(Sql.anyOf(some), Session.BOUND, 0);
        }
        for (Map.Entry<Sql, Long> e : stretches.entrySet()) {
            loadOutcomes(e.getKey(), " ORDER BY trigger_time DESC LIMIT 1", e.getValue());
        }
        return moment(s);
    }

    private String byKey(String table) {
        return s.db.dialect.byKey();
    }

    static Moment moment(Session s) throws SQLException {
        return s.one(
                new Sql("SELECT " + s.db.dialect.now + ", MAX(pruned_before) FROM nacron_env WHERE env = ?", s.db.env),
                row -> moment(s, row.number(), row.number()));
    }

    static Moment moment(Session s, long now, long prunedBefore) {
        return new Moment(now, Math.max(prunedBefore, s.db.ownHorizon), s.db.grace);
    }

    /** Those in full come first, because the rules go by the first request with a part. */
    void loadRequests() throws SQLException {
        for (List<Sql> some : Sql.chunks(requests, Sql.CHUNK)) {
            loadRequests(Sql.anyOf(some), true);
        }
        for (List<Sql> some : Sql.chunks(stubs, Sql.CHUNK)) {
            loadRequests(Sql.anyOf(some), false);
        }
    }

    void loadRequests(Sql where, boolean inFull) throws SQLException {
        loadRequests(where, inFull, s.db.dialect.byKey());
    }

    private void loadRequests(Sql where, boolean inFull, String hint) throws SQLException {
        String select =
                "SELECT task_id, part, trigger_time, since, retries, shard_total" + (inFull ? ", params, parent" : "");
        s.list(new Sql(select + " FROM nacron_request" + hint + " WHERE ").add(where), row -> {
            Request r = new Request();
            of(row.text()).requests.add(r);
            r.part = row.text();
            r.triggerTime = row.number();
            r.since = row.number();
            r.retries = row.text();
            r.shardTotal = row.count();
            if (inFull) {
                r.params = Raw.stored(row.text());
                r.parent = readJson(row, Parent.class);
            }
            return r;
        });
    }

    /** The filter is a further condition, or empty. */
    void loadAttempts(String filter) throws SQLException {
        for (Sql where : earliest) {
            loadAttempts(where, filter + " ORDER BY trigger_time LIMIT 1");
        }
        for (List<Sql> some : Sql.chunks(whole, Sql.CHUNK)) {
            loadAttempts(Sql.anyOf(some), filter + Session.BOUND);
        }
        dropRepeats();
    }

    /** Two queries may find the same attempt. */
    private void dropRepeats() {
        for (Records rec : tasks.values()) {
            Set<List<Object>> seen = new HashSet<>();
            rec.attempts.removeIf(a -> !seen.add(Arrays.asList(a.key, a.number)));
        }
    }

    void loadAttempts(Sql where, String end) throws SQLException {
        loadAttempts(where, end, s.db.dialect::byTask);
    }

    /** The hint gives a table its index. */
    private void loadAttempts(Sql where, String end, UnaryOperator<String> hint) throws SQLException {
        String select =
                "SELECT task_id, trigger_time, part, shard, attempt, " + Table.ATTEMPT.fields + ", " + LEASE_UNTIL;
        s.list(
                new Sql(select + " FROM nacron_attempt r" + hint.apply("nacron_attempt") + " WHERE ")
                        .add(where)
                        .add(end),
                row -> {
                    AttemptRow a = new AttemptRow();
                    of(row.text()).attempts.add(a);
                    a.key = new Key(row.number(), row.text(), row.count());
                    a.number = row.count();
                    a.shardTotal = row.count();
                    a.batchId = row.text();
                    a.executor = row.text();
                    a.instance = row.text();
                    a.caller = row.text();
                    a.followed = row.flag();
                    a.startedAt = row.number();
                    a.failure = row.text();
                    a.failedAt = row.number();
                    a.retryAt = row.number();
                    a.error = row.text();
                    a.leaseUntil = row.number();
                    return a;
                });
    }

    /** Leaves out an outcome that ends before the instant {@code reaching}. */
    void loadOutcomes(Sql where, String end, long reaching) throws SQLException {
        loadOutcomes(where, end, reaching, s.db.dialect::byTask);
    }

    private void loadOutcomes(Sql where, String end, long reaching, UnaryOperator<String> hint) throws SQLException {
        String select = "SELECT task_id, trigger_time, part, shard, " + Table.BATCH.fields;
        s.list(
                new Sql(select + " FROM nacron_batch" + hint.apply("nacron_batch") + " WHERE ")
                        .add(where)
                        .add(end),
                row -> {
                    Records rec = of(row.text());
                    OutcomeRow o =
                            new OutcomeRow(new Key(row.number(), row.text(), row.count()), row.count(), row.text());
                    o.through = row.number();
                    o.outcome = row.text();
                    o.reason = row.text();
                    o.error = row.text();
                    o.result = row.text();
                    o.attempt = row.count();
                    o.finishedAt = row.number();
                    return o.through >= reaching && rec.outcomes.add(o);
                });
    }
}
