package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.HistoryAnswer.Stretch;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** Reads the stretches of skipped runs that reach into a chart. */
final class Stretches {
    private static final String SELECT = "SELECT r.task_id, r.trigger_time, r.through_time, r.reason";
    private static final String LIMIT = " LIMIT " + Stretch.MAX;

    private Stretches() {}

    static List<Stretch> read(Session s, String taskId, long from, long through) throws SQLException {
        // Most of the time no task has skipped anything, which their rows tell.
        Sql tasks = new Sql("SELECT task_id FROM nacron_task WHERE env = ? AND skipped_through >= ?", s.db.env, from);
        List<String> ids =
                s.list((taskId.isEmpty() ? tasks : tasks.add(" AND task_id = ?", taskId)).add(LIMIT), Row::text);
        List<Stretch> stretches = new ArrayList<>();
        if (ids.isEmpty()) {
            return stretches;
        }
        Sql within = taskId.isEmpty()
                ? new Sql(
                        " FROM nacron_batch r" + s.db.dialect.byKey()
                                + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?",
                        s.db.env,
                        from,
                        through)
                : Listings.scheduled(s, Table.BATCH, taskId, from, through);
        stretches.addAll(s.list(
                new Sql(SELECT).add(within).add(" AND r.through_time > r.trigger_time" + Listings.NEWEST_FIRST + LIMIT),
                Stretches::stretch));
        // No scheduled run has a row inside a stretch, so one that began earlier can only be the task's row before.
        for (List<String> some : Sql.chunks(ids, Sql.CHUNK)) {
            List<Sql> queries = new ArrayList<>();
            some.forEach(id -> queries.add(new Sql("SELECT * FROM (" + SELECT)
                    .add(Listings.scheduled(s, Table.BATCH, id, 0, from - 1))
                    .add(Listings.NEWEST_FIRST + " LIMIT 1) s WHERE through_time >= ?", from)));
            stretches.addAll(s.list(Sql.join(" UNION ALL ", queries), Stretches::stretch));
        }
        return stretches;
    }

    private static Stretch stretch(Row row) throws SQLException {
        Stretch stretch = new Stretch();
        stretch.taskId = row.text();
        stretch.from = row.number();
        stretch.through = row.number();
        stretch.reason = row.text();
        return stretch;
    }
}
