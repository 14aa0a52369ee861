package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.TimerParts;
import io.github.nacron.internal.rules.ClaimTimers;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.TimerPlace;
import io.github.nacron.internal.rules.TimerRow;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * One task's rows of nacron_timer, as one transaction reaches them. Each statement that locks is held to an index: MySQL
 * would rather scan a small table, which locks the rows of other keys and waits for their callers.
 */
final class TimerRows {
    /** What {@link #row} reads. It leaves out the params. */
    static final String STUB =
            "timer_key, part, at_time, due, state, run_time, run_part, executor_id, without_tx, error";

    private static final String SET_FIELDS = "part, at_time, params, trace, due";
    private static final String INSERT =
            "INSERT INTO nacron_timer (" + Table.TIMER.key + ", " + SET_FIELDS + ", state) VALUES ";

    /** A row whose run has started is left for an executor to settle. The brackets keep a schema from the table's name. */
    private static final String STATE_AFTER_CHANGE = "state = CASE WHEN (nacron_timer.state) = 'running' THEN 'running'"
            + " WHEN (nacron_timer.run_part) = '' THEN 'waiting' ELSE 'changed' END";

    /** A claim reads params of up to the first size with their rows, and larger ones until it has the second. */
    private static final int SMALL_BYTES = 4 << 10, CLAIMED_BYTES = 4 << 20;

    private final Session s;
    private final Dialect dialect;
    private final String env, taskId;

    TimerRows(Session s, String taskId) {
        this(s, s.db.env, taskId);
    }

    TimerRows(Session s, String env, String taskId) {
        this.s = s;
        this.env = env;
        this.taskId = taskId;
        dialect = s.db.dialect;
    }

    /** A timer's steps are out of every pruner's reach until it is over, since a failed one is kept past the retention. */
    static Key stepsOf(Key run) {
        return Key.of(Limits.TIMER_AT, TimerParts.origin(run.part));
    }

    static TimerRow row(Row row) throws SQLException {
        TimerRow t = new TimerRow();
        t.key = row.text();
        t.part = row.text();
        t.at = row.number();
        t.due = row.number();
        t.state = row.text();
        t.run = Key.of(row.number(), row.text());
        t.executor = row.text();
        t.withoutTx = row.flag();
        t.error = row.text();
        return t;
    }

    private static TimerRow withParams(Row row) throws SQLException {
        TimerRow t = row(row);
        t.trace = row.text();
        t.params = row.text();
        return t;
    }

    private String table() {
        return " nacron_timer" + dialect.byKey();
    }

    private Sql where(List<String> keys) {
        return new Sql(" WHERE env = ? AND task_id = ? AND timer_key IN ", env, taskId).add(Sql.list(keys));
    }

    /**
     * PostgreSQL's statistics are often from before a burst, when the task had no timer. By them it would read all the
     * task's rows for a list of keys, and so take quadratic time over the burst. The join leaves it no such choice.
     */
    private Sql selection(String fields, List<String> keys, String end) {
        if (dialect == Dialect.MYSQL || keys.size() == 1) {
            return new Sql("SELECT " + fields + " FROM" + table())
                    .add(where(keys))
                    .add(end);
        }
        return new Sql("SELECT found.* FROM (VALUES ")
                .add(Sql.join(", ", keys.stream().map(key -> Sql.row(key)).collect(Collectors.toList())))
                .add(
                        ") wanted (k), LATERAL (SELECT " + fields
                                + " FROM nacron_timer WHERE env = ? AND task_id = ? AND timer_key = k LIMIT 1" + end
                                + ") found",
                        env,
                        taskId);
    }

    private List<TimerRow> select(String fields, Collection<String> keys, String end, Session.Reader<TimerRow> reader)
            throws SQLException {
        List<TimerRow> rows = new ArrayList<>();
        for (List<String> some : Sql.chunks(keys, Sql.CHUNK)) {
            rows.addAll(s.list(selection(fields, some, end), reader));
        }
        return rows;
    }

    /** Returns whole rows, and locks nothing. */
    List<TimerRow> read(Collection<String> keys) throws SQLException {
        return select(STUB + ", trace, params", keys, "", TimerRows::withParams);
    }

    /** Returns the stubs of those rows that it can lock without waiting. */
    List<TimerRow> lock(Collection<String> keys) throws SQLException {
        return select(STUB, keys, " FOR UPDATE SKIP LOCKED", TimerRows::row);
    }

    /**
     * The same for a claim's whole rows, which wait and are due, oldest first. It starts where the claim says, because the
     * index keeps the entries of fired timers until the database has purged them. Only InnoDB is sure to return the keys
     * of one instant in order, for a million timers that are due at once.
     */
    List<TimerRow> lockDue(ClaimTimers claim) throws SQLException {
        Map<String, TimerRow> large = new HashMap<>();
        List<TimerRow> rows = new ArrayList<>();
        int[] bytes = {0};
        TimerPlace from = claim.from;
        int found = s.list(
                        new Sql(
                                        "SELECT " + STUB + ", trace, CASE WHEN OCTET_LENGTH(params) <= " + SMALL_BYTES
                                                + " THEN params END, OCTET_LENGTH(params) FROM nacron_timer"
                                                + dialect.byDue()
                                                + " WHERE env = ? AND state = 'waiting' AND task_id = ? AND ",
                                        env,
                                        taskId)
                                .add(
                                        dialect == Dialect.MYSQL && !from.key.isEmpty()
                                                ? new Sql(
                                                        "(due > ? OR due = ? AND timer_key >= ?)",
                                                        from.due,
                                                        from.due,
                                                        from.key)
                                                : new Sql("due >= ?", from.due))
                                .add(" AND due <= (SELECT " + dialect.now + ") ORDER BY due LIMIT " + claim.limit
                                        + " FOR UPDATE SKIP LOCKED"),
                        row -> {
                            TimerRow t = withParams(row);
                            int size = row.count();
                            if (bytes[0] <= CLAIMED_BYTES) {
                                bytes[0] += size;
                                rows.add(t);
                                if (size > SMALL_BYTES) {
                                    large.put(t.key, t);
                                }
                            }
                            return null;
                        })
                .size();
        TimerRow last = found == claim.limit || found > rows.size() ? rows.get(rows.size() - 1) : null;
        claim.next = last == null ? null : new TimerPlace(last.due, last.key);
        read(large.keySet()).forEach(whole -> large.get(whole.key).params = whole.params);
        return rows;
    }

    /** Sets or moves a timer, in one statement. An instant of 0 is now. */
    void set(String key, String part, long at, long due, String params, String trace) throws SQLException {
        s.update(new Sql(INSERT + "(?, ?, ?, ?, ", env, taskId, key, part)
                .add(at == 0 ? new Sql(dialect.now) : new Sql("?", at))
                .add(", ?, ?, GREATEST(?, " + dialect.now + "), 'waiting')", params, trace, due)
                .add(dialect.onDuplicate(Table.TIMER.key, SET_FIELDS) + ", " + STATE_AFTER_CHANGE));
    }

    /**
     * Cancels a timer, and reports whether that keeps all its work from being committed. It first makes sure that the row
     * exists: a locking read of an absent key locks the gap on MySQL, and callers that then set keys in it would deadlock.
     */
    boolean unset(String key) throws SQLException {
        List<String> keys = Collections.singletonList(key);
        s.update(new Sql(INSERT + "(?, ?, ?, '', 0, '', '', 0, 'changed')", env, taskId, key)
                .add(dialect.onDuplicate(Table.TIMER.key, "env")));
        TimerRow t = select(STUB, keys, " FOR UPDATE", TimerRows::row).get(0);
        if (t.hasRun()) {
            s.update(new Sql("UPDATE" + table() + " SET part = '', " + STATE_AFTER_CHANGE).add(where(keys)));
        } else {
            delete(keys);
        }
        boolean begun = t.withoutTx && TimerParts.origin(t.part).equals(TimerParts.origin(t.run.part));
        return !t.part.isEmpty() && !begun;
    }

    /**
     * Saves the usual seal of one timer a round trip: the insert of its outcome, which is a row of values, also locks and
     * checks the timer's row. Unless it reports true, it has written nothing.
     */
    boolean concludeIfHeld(String key, Key run, Sql outcome) throws SQLException {
        String values = outcome.text.substring(1, outcome.text.length() - 1);
        return s.update(new Sql(
                                "INSERT INTO nacron_batch (" + Table.BATCH.columns() + ") SELECT " + values + " FROM"
                                        + table(),
                                outcome.values.toArray())
                        .add(where(Collections.singletonList(key)))
                        .add(
                                " AND state = 'running' AND part = ? AND run_part = part AND run_time = ? AND NOT without_tx FOR UPDATE SKIP LOCKED",
                                run.part,
                                run.time))
                > 0;
    }

    /** For rows that the transaction has locked. */
    void delete(Collection<String> keys) throws SQLException {
        for (List<String> some : Sql.chunks(keys, Sql.CHUNK)) {
            s.update(dialect == Dialect.MYSQL ? deletionOnMySql(some) : deletionOnPostgres(some));
        }
    }

    /**
     * Only the form for several tables takes a hint, and even that scans for a list of keys. Only a whole key, or a join on
     * it, is sure to reach no other row. The part is selected because a locking read of the key alone may scan and lock it all.
     */
    private Sql deletionOnMySql(List<String> keys) {
        if (keys.size() == 1) {
            return new Sql("DELETE nacron_timer FROM" + table()).add(where(keys));
        }
        return new Sql("DELETE t FROM (")
                .add(selection("timer_key AS k, part", keys, " LIMIT " + keys.size() + " FOR UPDATE SKIP LOCKED"))
                .add(
                        ") held STRAIGHT_JOIN nacron_timer t" + dialect.byKey()
                                + " ON env = ? AND task_id = ? AND timer_key = k",
                        env,
                        taskId);
    }

    /** A ctid is not unique in a table that a DBA has partitioned. The rest is written so that no index serves it. */
    private Sql deletionOnPostgres(List<String> keys) {
        if (keys.size() == 1) {
            return new Sql("DELETE FROM nacron_timer").add(where(keys));
        }
        return new Sql("DELETE FROM nacron_timer WHERE ctid = ANY (ARRAY(")
                .add(selection("ctid", keys, ""))
                .add(")) AND env || ' ' || task_id = ? AND timer_key || '' IN ", env + " " + taskId)
                .add(Sql.list(keys));
    }

    /** Writes what has been changed in rows that the transaction has locked. Their params stay as they are. */
    void store(Collection<TimerRow> rows) throws SQLException {
        s.insert(
                Table.TIMER.insert()
                        + dialect.onDuplicate(
                                Table.TIMER.key,
                                "part, at_time, state, due, run_part, run_time, executor_id, without_tx, error"),
                rows.stream()
                        .filter(t -> t.changed && !t.deleted)
                        .map(t -> Sql.row(
                                env,
                                taskId,
                                t.key,
                                t.part,
                                t.at,
                                "",
                                "",
                                t.state,
                                t.due,
                                t.run.part,
                                t.run.time,
                                t.executor,
                                t.withoutTx,
                                t.error))
                        .collect(Collectors.toList()));
        delete(rows.stream().filter(t -> t.deleted).map(t -> t.key).collect(Collectors.toList()));
    }

    /** Gives the steps of a timer that is over to its last run. */
    void retire(Key last) throws SQLException {
        s.update(new Sql(
                        "UPDATE nacron_step" + dialect.byKey() + " SET trigger_time = ?, part = ? WHERE ",
                        last.time,
                        last.part)
                .add(Table.runIs(env, taskId, stepsOf(last))));
    }
}
