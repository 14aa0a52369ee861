package io.github.nacron.internal.ledger;

import io.github.nacron.internal.rules.Key;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Locale;

/** The tables that executors write, and how their rows are written. */
enum Table {
    BATCH(Table.RUN, "shard_total, batch_id, through_time, outcome, reason, error, result, attempt, finished_at", true),
    ATTEMPT(
            Table.RUN + ", attempt",
            "shard_total, batch_id, executor_id, instance, caller, followed, started_at, failure, failed_at, retry_at, error",
            true),
    LOG(Table.RUN + ", attempt", "log", false),
    STEP(Table.RUN + ", step", "attempt, finished_at", true),
    TASK(
            "env, task_id",
            "revision, source, definition, confirmed_at, periods, settled, reached, latest, skipped_through, holder_time, holder_part, next_time, ended_at, trouble, stored_at, list_key",
            true),
    TROUBLE("env, task_id", "listed_until", false),
    REQUEST("env, task_id, part", "trigger_time, since, params, parent, retries, shard_total", true),
    PENDING("env, task_id, child, trigger_time", "part", false),
    TIMER(
            "env, task_id, timer_key",
            "part, at_time, params, trace, state, due, run_part, run_time, executor_id, without_tx, error",
            true),
    NOTE("env, task_id, note_key", "user_name, action, batch_id, detail, noted_at", false),
    EXECUTOR("env, executor_id", "instance, lease_until", false),
    ENV("env", "pruned_before", false);

    static final String RUN = "env, trigger_time, task_id, part, shard";

    /** These are of nacron_task too, and no rule writes them. */
    static final String PRUNING = "retention, pruned_before";

    /** And these, which are written only when a report brings an entry. */
    static final String ENTRY = "entry_of, entry";

    /** The leading columns. */
    final String key;

    final String fields;
    /** The promise rests on its unique key. */
    final boolean vital;

    Table(String key, String fields, boolean vital) {
        this.key = key;
        this.fields = fields;
        this.vital = vital;
    }

    String columns() {
        return key + ", " + fields;
    }

    /** For {@link Session#insert}. */
    String insert() {
        return "INSERT INTO " + this + " (" + columns() + ") VALUES %s";
    }

    String upsert(Dialect dialect) {
        return insert() + dialect.onDuplicate(key, fields);
    }

    /** A row that starts with the columns of {@link #RUN}. */
    static Sql runRow(String env, String taskId, Key key, Object... more) {
        List<Object> values = new ArrayList<>(Arrays.<Object>asList(env, key.time, taskId, key.part, key.shard));
        Collections.addAll(values, more);
        return Sql.list(values);
    }

    /** Matches the rows of one shard of a run. */
    static Sql runIs(String env, String taskId, Key key) {
        return new Sql(
                "env = ? AND trigger_time = ? AND task_id = ? AND part = ? AND shard = ?",
                env,
                key.time,
                taskId,
                key.part,
                key.shard);
    }

    @Override
    public String toString() {
        return "nacron_" + name().toLowerCase(Locale.ROOT);
    }
}
