package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.rules.Count;
import io.github.nacron.internal.rules.Op;
import io.github.nacron.internal.rules.Places;
import java.io.UncheckedIOException;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Set;
import java.util.stream.Collectors;

/** The limits whose rows one of the writer's transactions has locked. They are rows of nacron_task that use only the column entry. */
final class LimitRows {
    private final Session s;
    private final Map<String, Count> counts = new HashMap<>();

    /**
     * No lock is waited for, so there is no deadlock. It is given only changes whose tasks are locked already, so of two
     * executors that want a limit, the one that gets it can use it.
     */
    LimitRows(Session s, List<Op> ops) throws SQLException {
        this.s = s;
        read(s, names(ops), " FOR UPDATE SKIP LOCKED").forEach((name, places) -> counts.put(name, new Count(places)));
    }

    static Set<String> names(List<Op> ops) {
        return ops.stream().map(Op::limitRow).filter(Objects::nonNull).collect(Collectors.toSet());
    }

    /** Reads those of the rows that exist, as far as the suffix lets it. */
    static Map<String, Places> read(Session s, Collection<String> names, String suffix) throws SQLException {
        Map<String, Places> rows = new HashMap<>();
        for (List<String> some : Sql.chunks(names, Sql.CHUNK)) {
            s.list(
                    new Sql("SELECT task_id, entry FROM nacron_task WHERE env = ? AND task_id IN ", s.db.env)
                            .add(Sql.list(some))
                            .add(suffix),
                    row -> {
                        String name = row.text(), text = row.text();
                        try {
                            return rows.put(name, text.isEmpty() ? new Places() : Json.read(text, Places.class));
                        } catch (UncheckedIOException e) {
                            throw new SQLException(
                                    "the entry of " + name + " in nacron_task is damaged: " + e.getMessage(), e);
                        }
                    });
        }
        return rows;
    }

    /** Reports whether the change has a limit whose row another executor holds, or that has no row yet. */
    boolean lacks(Op op) {
        return op.limitRow() != null && of(op) == null;
    }

    Count of(Op op) {
        return counts.get(op.limitRow());
    }

    /** Has the records of those who hold places read. Their tasks join the loader's, though they may not be locked. */
    void wantHolders(Loader loader) {
        counts.values()
                .forEach(count -> count.places.reads().forEach((taskId, ranges) -> {
                    count.records.put(taskId, loader.of(taskId));
                    loader.want(taskId, ranges);
                }));
    }

    void store() throws SQLException {
        for (Map.Entry<String, Count> limit : counts.entrySet()) {
            String text = limit.getValue().changed();
            if (text != null) {
                s.update(new Sql(
                        "UPDATE nacron_task SET entry = ? WHERE env = ? AND task_id = ?",
                        text,
                        s.db.env,
                        limit.getKey()));
            }
        }
    }
}
