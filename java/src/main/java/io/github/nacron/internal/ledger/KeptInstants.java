package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Text;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;

/**
 * The instants behind a horizon whose outcomes stay. A step waits for its upstream task's latest instant, which for a
 * monthly task is long past the retention, and would be skipped if that outcome had gone.
 */
final class KeptInstants {
    /** In the order of nacron_batch's key. */
    private final List<At> kept = new ArrayList<>();

    private final long horizon;

    private static final class At {
        final long time;
        final String taskId;

        At(long time, String taskId) {
            this.time = time;
            this.taskId = taskId;
        }
    }

    /**
     * Reads the last scheduled instant before the horizon of each task that is still in a list, or of the one that is named.
     * A re-run after that instant makes up for one that was skipped in a stretch or never owed, so the last of those stays
     * too.
     */
    KeptInstants(Session s, long horizon, String onlyTask) throws SQLException {
        this.horizon = horizon;
        Dialect dialect = s.db.dialect;
        s.list(
                new Sql(
                                "SELECT b.task_id, b.scheduled, b.rerun FROM (SELECT task_id, MAX(CASE WHEN part = '' THEN trigger_time ELSE 0 END) AS scheduled,"
                                        + " MAX(CASE WHEN part = '' THEN 0 ELSE trigger_time END) AS rerun FROM nacron_batch"
                                        + (onlyTask == null ? dialect.byKey() : dialect.byTask("nacron_batch"))
                                        + " WHERE env = ? AND trigger_time < ?",
                                s.db.env,
                                horizon)
                        .add(onlyTask == null ? new Sql("") : new Sql(" AND task_id = ?", onlyTask))
                        .add(
                                " AND (part = '' OR part >= '#rerun-' AND part < '#rerun.') GROUP BY task_id) b"
                                        + " JOIN nacron_task t ON t.env = ? AND t.task_id = b.task_id"
                                        + " WHERE (t.source <> '' OR t.list_key <> '') AND t.list_key NOT LIKE '%-'",
                                s.db.env),
                row -> {
                    String taskId = row.text();
                    long scheduled = row.number(), rerun = row.number();
                    if (scheduled > 0) {
                        kept.add(new At(scheduled, taskId));
                    }
                    return rerun > scheduled && kept.add(new At(rerun, taskId));
                });
        kept.sort(Comparator.<At>comparingLong(k -> k.time).thenComparing(k -> k.taskId, Text::compare));
    }

    /** A further condition on nacron_batch, that the row may go. It is for one task's. */
    Sql spare() {
        return spare(kept);
    }

    /** Such conditions for all tasks. They part the key into ranges, each with as many instants as a statement can name. */
    List<Sql> ranges() {
        List<Sql> ranges = new ArrayList<>();
        At from = new At(0, "");
        for (int first = 0; from.time < horizon; first += Sql.CHUNK) {
            int end = Math.min(first + Sql.CHUNK, kept.size());
            At to = end < kept.size() ? kept.get(end) : new At(horizon, "");
            ranges.add(new Sql(
                            " AND trigger_time BETWEEN ? AND ? AND (trigger_time > ? OR task_id >= ?) AND (trigger_time < ? OR task_id < ?)",
                            from.time,
                            to.time,
                            from.time,
                            from.taskId,
                            to.time,
                            to.taskId)
                    .add(spare(kept.subList(first, end))));
            from = to;
        }
        return ranges;
    }

    /**
     * An outcome also stays for the whole retention after it was decided, to stop a frozen attempt that wakes. The rest is
     * a CASE so that no planner tries to make ranges of it.
     */
    private Sql spare(List<At> some) {
        Sql old = new Sql(" AND finished_at < ?", horizon);
        if (some.isEmpty()) {
            return old;
        }
        List<Sql> cases = new ArrayList<>();
        some.forEach(k -> cases.add(new Sql(" WHEN trigger_time = " + k.time + " AND task_id = ? THEN 1", k.taskId)));
        return old.add(" AND CASE WHEN NOT " + Loader.NO_TIMER + " THEN 0")
                .add(Sql.join("", cases))
                .add(" ELSE 0 END = 0");
    }
}
