package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Predicate;

/** Finds when each task's first timer is due, and which of those tasks this executor fires. It takes no lock. */
public final class TimerHeads {
    /** How long it is believed that a task is not this executor's, and how long before a timer is due that is checked. */
    private static final long RECHECK_MS = 1000;

    /** A task that has a waiting timer. */
    public static final class Head {
        public final String taskId;

        /** Null if the ledger has none that is current. */
        public TaskEntry entry;

        String definition = "";
        private final long readAt = Threads.millis();

        private Head(String taskId) {
            this.taskId = taskId;
        }
    }

    /** When a task's first timer is due, by the database's clock, and how long it is until then. */
    public static final class First {
        public final long due, inMs;

        private First(long due, long now) {
            this.due = due;
            inMs = due - now;
        }
    }

    private final Database db;

    /** An entry that is this executor's stays until a claim finds it stale. */
    private final Map<String, Head> entries = new ConcurrentHashMap<>();

    private Set<String> known = Collections.emptySet();

    TimerHeads(Database db) {
        this.db = db;
    }

    /** Reports whether any timer was waiting at the last {@link #read}. */
    public boolean any() {
        return !known.isEmpty();
    }

    /** Has the task's entry read again, and reports whether it was known. */
    public boolean forget(String taskId) {
        return entries.remove(taskId) != null;
    }

    /** Gives the first timer of each task whose entry passes. One thread calls it. */
    public Map<Head, First> read(Predicate<TaskEntry> ours) throws SQLException {
        Predicate<Head> fired = head -> head != null && head.entry != null && ours.test(head.entry);
        Map<String, First> firsts = db.use(Budget.Lane.SCHEDULING, Database.READ_MS, s -> {
            Map<String, First> found = firstDue(s, known);
            List<String> unread = new ArrayList<>();
            found.forEach((taskId, first) -> {
                Head head = entries.get(taskId);
                if (first.inMs < RECHECK_MS
                        && !fired.test(head)
                        && (head == null || Threads.millis() - head.readAt > RECHECK_MS)) {
                    unread.add(taskId);
                }
            });
            entries.putAll(entries(s, unread));
            return found;
        });
        known = firsts.keySet();
        if (entries.size() > known.size() + Timers.MAX_TASKS) {
            entries.keySet().retainAll(known);
        }
        Map<Head, First> heads = new LinkedHashMap<>();
        firsts.forEach((taskId, first) -> {
            Head head = entries.get(taskId);
            if (fired.test(head)) {
                heads.put(head, first);
            }
        });
        return heads;
    }

    /**
     * Asks for the first entry of the index after each task that it knows, and so costs the same however many timers
     * wait. No database can be relied on to plan a GROUP BY that way. While the tasks stay the same, it is one query.
     */
    private static Map<String, First> firstDue(Session s, Set<String> known) throws SQLException {
        Map<String, First> found = new TreeMap<>();
        Set<String> asked = new HashSet<>();
        List<String> after = new ArrayList<>(known);
        for (after.add(""); !after.isEmpty(); after.removeAll(asked)) {
            for (List<String> some : Sql.chunks(after, Sql.CHUNK)) {
                List<Sql> queries = new ArrayList<>();
                some.forEach(taskId -> queries.add(new Sql(
                        "SELECT task_id, due, " + s.db.dialect.now + " FROM (SELECT task_id, due FROM nacron_timer"
                                + s.db.dialect.byDue()
                                + " WHERE env = ? AND state = 'waiting' AND task_id > ? ORDER BY task_id, due LIMIT 1) head",
                        s.db.env,
                        taskId)));
                s.list(
                        Sql.join(" UNION ALL ", queries),
                        row -> found.put(row.text(), new First(row.number(), row.number())));
            }
            asked.addAll(after);
            after = new ArrayList<>(found.keySet());
        }
        return found;
    }

    /** Has a head for each of the tasks. An entry that is damaged counts as none, so that it stops no other task. */
    static Map<String, Head> entries(Session s, Collection<String> taskIds) throws SQLException {
        Map<String, Head> heads = new HashMap<>();
        taskIds.forEach(taskId -> heads.put(taskId, new Head(taskId)));
        for (List<String> some : Sql.chunks(taskIds, Sql.CHUNK)) {
            s.list(
                    new Sql(
                                    "SELECT task_id, definition, entry FROM nacron_task WHERE entry_of = definition AND entry_of <> '' AND env = ? AND task_id IN ",
                                    s.db.env)
                            .add(Sql.list(some)),
                    row -> {
                        Head head = heads.get(row.text());
                        head.definition = row.text();
                        String text = row.text();
                        return Failure.in(() ->
                                head.entry = Json.read(text, TaskEntry.class).checked());
                    });
        }
        return heads;
    }
}
