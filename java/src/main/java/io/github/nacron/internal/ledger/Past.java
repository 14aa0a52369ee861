package io.github.nacron.internal.ledger;

import io.github.nacron.internal.history.Source;
import io.github.nacron.internal.history.Source.Listing;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Notes;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Fetches the records for the history. It gives its connection back to the pool between reads. */
final class Past implements Source {
    /** Joins a row called a to the run of a row called r, and to its shard. */
    static final String
            SAME_RUN =
                    "a.env = r.env AND a.trigger_time = r.trigger_time AND a.task_id = r.task_id AND a.part = r.part",
            SAME_SHARD = SAME_RUN + " AND a.shard = r.shard";
    /** Counts the attempts that came after the one called r. */
    private static final String LATER =
            "(SELECT MAX(a.attempt) FROM nacron_attempt a WHERE " + SAME_SHARD + ") - r.attempt";
    /**
     * A plan for any arguments takes every task for a small one. Compiling a query takes longer than running it, and
     * only a nested loop in the order of an index stops at the limit.
     */
    private static final String POSTGRES_PLANS =
            "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL jit = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off; SET LOCAL enable_sort = off";

    private static final int MAX_COUNTED_STEPS = 100_000;

    private final Database db;
    private final long deadline;

    Past(Database db, long deadline) {
        this.db = db;
        this.deadline = deadline;
    }

    private <T> T use(Session.Call<T> call) throws SQLException {
        return db.use(Budget.Lane.CHORES, Math.max(1, deadline - Threads.millis()), call);
    }

    <T> T read(Session.Call<T> call) throws SQLException {
        return use(
                db.dialect == Dialect.MYSQL
                        ? call
                        : s -> s.transact("ROLLBACK", t -> {
                            t.send(POSTGRES_PLANS);
                            return call.call(t);
                        }));
    }

    @Override
    public String id() throws SQLException {
        return use(NoteRows::ledgerId);
    }

    @Override
    public Moment moment() throws SQLException {
        return use(Loader::moment);
    }

    @Override
    public List<Listing> list(List<Window> windows) throws SQLException {
        return read(s -> new Listings(s).of(windows));
    }

    @Override
    public Samples samples(String taskId, long from, long through) throws SQLException {
        return read(s -> Sampling.read(s, taskId, from, through));
    }

    @Override
    public List<HistoryAnswer.Stretch> stretches(String taskId, long from, long through) throws SQLException {
        return read(s -> Stretches.read(s, taskId, from, through));
    }

    @Override
    public List<Notes.Note> notes(History.NotesQuery query) throws SQLException {
        return use(s -> NoteRows.read(s, query));
    }

    @Override
    public Map<String, Records> load(Map<String, List<Key>> runs) throws SQLException {
        List<Sql> scheduled = new ArrayList<>(), requested = new ArrayList<>();
        runs.forEach((id, keys) -> {
            Sql task = new Sql("env = ? AND task_id = ?", db.env, id);
            List<Long> instants =
                    keys.stream().filter(Key::scheduled).map(k -> k.time).collect(Collectors.toList());
            List<String> parts =
                    keys.stream().filter(k -> !k.scheduled()).map(k -> k.part).collect(Collectors.toList());
            if (!instants.isEmpty()) {
                scheduled.add(task.add(" AND part = '' AND trigger_time IN ").add(Sql.list(instants)));
            }
            if (!parts.isEmpty()) {
                requested.add(task.add(
                                " AND trigger_time BETWEEN ? AND ? AND part IN ",
                                keys.get(keys.size() - 1).time,
                                keys.get(0).time)
                        .add(Sql.list(parts)));
            }
        });
        return read(s -> {
            Loader loader = new Loader(s);
            for (List<Sql> some : Arrays.asList(scheduled, requested)) {
                if (!some.isEmpty()) {
                    loadRuns(loader, Sql.anyOf(some), "2");
                }
            }
            if (!requested.isEmpty()) {
                loader.loadRequests(Sql.anyOf(requested), false);
            }
            return loader.tasks;
        });
    }

    /** Reads each shard's first attempt and its latest few, and the outcomes last, as {@link Loader#load} does. */
    private static void loadRuns(Loader loader, Sql where, String latest) throws SQLException {
        loader.loadAttempts(where, " AND (attempt = 1 OR " + LATER + " < " + latest + ")" + Session.BOUND);
        loader.loadOutcomes(where, Session.BOUND, 0);
    }

    @Override
    public RunRecords run(String taskId, Key named) throws SQLException {
        AttemptRow timer = Kind.of(named.part) == Kind.TIMER ? read(s -> TimerRuns.find(s, taskId, named.part)) : null;
        Key key = timer == null ? named : timer.key;
        Sql run = new Sql(
                "env = ? AND task_id = ? AND part = ? AND trigger_time = ?", db.env, taskId, key.part, key.time);
        return read(s -> {
            Loader loader = new Loader(s);
            RunRecords records = new RunRecords(loader.of(taskId));
            // One attempt more than is shown tells when the next was due.
            loadRuns(
                    loader,
                    run,
                    "CASE WHEN shard = " + key.shard + " THEN " + (History.MAX_ATTEMPTS + 1) + " ELSE 2 END");
            if (!key.scheduled()) {
                loader.loadRequests(run, true);
            }
            s.list(
                    new Sql("SELECT attempt, log FROM nacron_log r WHERE ")
                            .add(Table.runIs(db.env, taskId, key))
                            .add(" AND (attempt = 1 OR " + LATER + " < " + History.MAX_ATTEMPTS + ")"),
                    row -> records.logs.put(row.count(), row.text()));
            // A witness is known by its length too, since a handler's own key may start with the same word.
            // A timer's steps are the run's own only once the timer is over.
            s.list(
                    new Sql("SELECT shard, COUNT(*) FROM (SELECT shard FROM nacron_step WHERE ")
                            .add(
                                    timer == null
                                            ? run
                                            : Sql.anyOf(Arrays.asList(
                                                    run, Table.runIs(db.env, taskId, TimerRows.stepsOf(key)))))
                            .add(" AND NOT (SUBSTR(step, 1, 8) = 'witness:' AND LENGTH(step) = 34) LIMIT "
                                    + MAX_COUNTED_STEPS + ") s GROUP BY shard"),
                    row -> records.steps.put(row.count(), row.count()));
            return records;
        });
    }
}
