package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.Records;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/**
 * Reads the earliest pending entries of some tasks. A task's own requests are one queue, and the runs for each child
 * another, so that a child whose service is down holds up no other. What is left out waits for a later sync.
 */
final class Queues {
    /** The queries that one sync makes, and the entries that it reads of each queue. */
    private static final int MAX_QUEUES = 400, DEPTH = 32;

    /** So many entries are too many to go through for their queues, and so many are then read in one step. */
    private static final int BACKLOG = 2000, PAGE = 500;

    /** How far into a queue of timers' runs one sync looks for those that have ended. */
    private static final int MAX_PASSED_OVER = 1000;

    /** Bounds the entries of one answer. JSON's escapes can make them six times as long, and a dispatcher takes 32 MiB. */
    private static final long MAX_BYTES = 4 << 20;
    /** A sixth or more of the JSON around an entry, and around a shard of its run. */
    private static final int ENTRY_BYTES = 256, RECORD_BYTES = 64;

    private Queues() {}

    static void load(Session s, Loader loader, Set<String> taskIds) throws SQLException {
        if (taskIds.isEmpty()) {
            return;
        }
        List<Queue> queues = list(
                s, loader,
                taskIds); // In a fixed order, queues that are stuck would keep the same others out of every answer.
        Collections.shuffle(queues);
        queues.subList(Math.min(queues.size(), MAX_QUEUES), queues.size()).clear();
        for (Queue q : queues) {
            q.loadHead(s);
        }
        ration(queues);
        queues.sort(Comparator.comparing(q -> q.child, Text::compare));
        queues.forEach(q -> q.records.pending.addAll(q.head.subList(0, q.shown)));
    }

    /** Takes one query unless there is a backlog. It then goes task by task, until it has as many as a sync reads. */
    private static List<Queue> list(Session s, Loader loader, Set<String> taskIds) throws SQLException {
        List<Queue> queues = new ArrayList<>();
        List<Integer> lengths = s.list(
                new Sql(
                                "SELECT task_id, child, COUNT(*) FROM (SELECT task_id, child FROM nacron_pending WHERE env = ? AND task_id IN ",
                                s.db.env)
                        .add(Sql.list(taskIds))
                        .add(" LIMIT " + BACKLOG + ") p GROUP BY task_id, child"),
                row -> {
                    queues.add(new Queue(loader.of(row.text()), row.text()));
                    return row.count();
                });
        if (lengths.stream().mapToInt(n -> n).sum() < BACKLOG) {
            return queues;
        }
        queues.clear();
        List<String> ids = new ArrayList<>(taskIds);
        Collections.shuffle(ids);
        for (int i = 0; i < ids.size() && queues.size() < MAX_QUEUES; i++) {
            for (String child : distinct(s, "child", new Sql(" AND task_id = ?", ids.get(i)), MAX_QUEUES)) {
                queues.add(new Queue(loader.of(ids.get(i)), child));
            }
        }
        return queues;
    }

    /**
     * Returns values of the column of the primary key that follows those in the condition. It reads a page and jumps past
     * its last value, since a DISTINCT would read every row, and a burst of timers can leave a million.
     */
    static List<String> distinct(Session s, String column, Sql condition, int limit) throws SQLException {
        Set<String> values = new LinkedHashSet<>();
        for (Sql from = new Sql(""); values.size() < limit; ) {
            List<String> page = s.list(
                    new Sql("SELECT " + column + " FROM nacron_pending WHERE env = ?", s.db.env)
                            .add(condition)
                            .add(from)
                            .add(" ORDER BY " + column + " LIMIT " + PAGE),
                    Row::text);
            values.addAll(page);
            if (page.size() < PAGE) {
                break;
            }
            from = new Sql(" AND " + column + " > ?", page.get(PAGE - 1));
        }
        return values.stream().limit(limit).collect(Collectors.toList());
    }

    /** Shows each queue's first entry, then each one's second, and so on. A queue ends at an entry that does not fit. */
    private static void ration(List<Queue> queues) {
        long used = 0;
        for (int depth = 0; depth < DEPTH; depth++) {
            for (Queue q : queues) {
                if (q.shown == depth
                        && depth < q.head.size()
                        && (used == 0 || used + q.bytes.get(depth) <= MAX_BYTES)) {
                    used += q.bytes.get(depth);
                    q.shown++;
                }
            }
        }
    }

    /** An expression for the bytes of the records, and of the request, of the run that a row called p names. */
    private static String size(boolean withRequest) {
        String records = sum(Table.ATTEMPT, "OCTET_LENGTH(caller)") + " + " + sum(Table.BATCH, "OCTET_LENGTH(result)");
        return ENTRY_BYTES + " + " + records
                + (withRequest ? " + " + sum(Table.REQUEST, "OCTET_LENGTH(params) + OCTET_LENGTH(parent)") : "");
    }

    private static String sum(Table table, String bytes) {
        return "COALESCE((SELECT SUM(" + RECORD_BYTES + " + " + bytes + ") FROM " + table
                + " r WHERE r.env = p.env AND r.task_id = p.task_id AND r.part = p.part AND r.trigger_time = p.trigger_time), 0)";
    }

    private static final class Queue {
        final Records records;
        final String child;
        List<Long> bytes;
        List<PendingKey> head = Collections.emptyList();
        int shown;

        Queue(Records records, String child) {
            this.records = records;
            this.child = child;
        }

        /** Takes the first of some rows called p for the head, if there are any. */
        private void read(Session s, String rows) throws SQLException {
            List<Long> sizes = new ArrayList<>();
            List<PendingKey> found = s.list(
                    new Sql(
                            "SELECT " + size(child.isEmpty()) + ", trigger_time, part FROM " + rows + " LIMIT " + DEPTH,
                            s.db.env,
                            records.taskId,
                            child),
                    row -> {
                        sizes.add(row.number());
                        return PendingKey.of(row.number(), row.text(), child);
                    });
            if (!found.isEmpty()) {
                head = found;
                bytes = sizes;
            }
        }

        void loadHead(Session s) throws SQLException {
            String rows = " WHERE env = ? AND task_id = ? AND child = ? ORDER BY trigger_time, part";
            read(s, "nacron_pending p" + rows);
            // Timers wait for their retries side by side, and a few would hold up the children of all the later ones.
            if (head.size() == DEPTH && head.stream().anyMatch(k -> Kind.of(k.part) == Kind.TIMER)) {
                read(
                        s,
                        "(SELECT * FROM nacron_pending" + rows + " LIMIT " + MAX_PASSED_OVER
                                + ") p WHERE (SELECT 1 FROM nacron_batch o WHERE o.env = p.env AND o.trigger_time = p.trigger_time"
                                + " AND o.task_id = p.task_id AND o.part = p.part LIMIT 1) = 1 ORDER BY trigger_time, part");
            }
            if (!head.isEmpty()
                    && !records.task.holder.scheduled()) { // the request that holds a task comes along with any entry
                Long holder = s.one(
                        new Sql(
                                "SELECT " + size(true)
                                        + " FROM nacron_request p WHERE env = ? AND task_id = ? AND part = ?",
                                s.db.env,
                                records.taskId,
                                records.task.holder.part),
                        Row::number);
                bytes.set(0, bytes.get(0) + (holder == null ? 0 : holder));
            }
        }
    }
}
