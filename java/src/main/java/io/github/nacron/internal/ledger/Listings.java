package io.github.nacron.internal.ledger;

import io.github.nacron.internal.history.Source.Entry;
import io.github.nacron.internal.history.Source.Listing;
import io.github.nacron.internal.history.Source.Window;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.rules.Key;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/** Finds which runs a task has, by reading from one end of some ranges of the indexes. */
final class Listings {
    /** How many rows of a table one listing looks through for an outcome. */
    static final int MAX_SIFTED = 20_000;

    static final String NEWEST_FIRST = " ORDER BY r.trigger_time DESC";
    private static final String REQUESTS_ORDER = NEWEST_FIRST + ", r.part DESC";
    private static final String REQUESTS_TOTAL =
            "COALESCE(" + total(Table.BATCH) + ", " + total(Table.ATTEMPT) + ", 1)";

    private final Session s;
    private final List<Probe> probes = new ArrayList<>();

    Listings(Session s) {
        this.s = s;
    }

    List<Listing> of(List<Window> windows) throws SQLException {
        List<Listing> listings = new ArrayList<>();
        for (Window w : windows) {
            Listing listing = new Listing();
            listings.add(listing);
            if (w.outcome.isEmpty()) {
                probe(listing, REQUESTS_TOTAL, requested(w, w.from, "").add(REQUESTS_ORDER), w.rows, 0);
                for (Table t : Arrays.asList(Table.ATTEMPT, Table.BATCH)) {
                    probe(listing, "r.shard_total", scheduled(t, w, w.from).add(NEWEST_FIRST), w.rows, 0);
                }
            } else {
                long from = Math.max(w.from, cutWhereSiftingEnds(w, listing).time);
                probe(
                        listing,
                        REQUESTS_TOTAL,
                        requested(w, from, "")
                                .add(
                                        " AND (SELECT 1 FROM nacron_batch a WHERE " + Past.SAME_RUN
                                                + " AND a.outcome = ? LIMIT 1) = 1" + REQUESTS_ORDER,
                                        w.outcome),
                        w.rows,
                        0);
                probe(
                        listing,
                        "r.shard_total",
                        scheduled(Table.BATCH, w, from).add(" AND r.outcome = ?" + NEWEST_FIRST, w.outcome),
                        w.rows,
                        0);
            }
            if (w.from > 0) { // no scheduled run has a row inside a stretch, so one that reaches the window is the row
                // before
                probes.add(new Probe(
                        listing,
                        2,
                        new Sql(
                                        "SELECT trigger_time, part, 1 AS shard_total FROM (SELECT r.trigger_time, r.part, r.through_time")
                                .add(scheduled(s, Table.BATCH, w.taskId, 0, w.from - 1))
                                .add(NEWEST_FIRST + " LIMIT 1) s WHERE through_time >= ?", w.from)));
            }
        }
        probeTimers(windows, listings);
        send();
        probes.forEach(probe -> probe.listing.entries.addAll(probe.entries));
        return listings;
    }

    /** See {@link TimerRuns}. It cuts a listing where the sifting has ended. */
    private void probeTimers(List<Window> windows, List<Listing> listings) throws SQLException {
        List<String> ids =
                windows.stream().filter(w -> w.timers).map(w -> w.taskId).collect(Collectors.toList());
        int share = MAX_SIFTED / Math.min(Math.max(ids.size(), 1), 10);
        Map<String, Integer> counts = TimerRuns.count(s, ids, share);
        Map<List<Object>, Long> floors =
                new HashMap<>(); // windows that differ only in their tasks are sifted equally far
        for (int i = 0; i < windows.size(); i++) {
            Window w = windows.get(i);
            int count = w.timers ? counts.get(w.taskId) : 0;
            Table table = w.outcome.isEmpty() ? Table.ATTEMPT : Table.BATCH;
            Sql filter = w.outcome.isEmpty() ? new Sql("") : new Sql(" AND r.outcome = ?", w.outcome);
            if (count > 0 && (count <= share || w.rough)) { // of many, it is a sample
                String columns = "trigger_time, part" + (w.outcome.isEmpty() ? "" : ", outcome");
                probe(
                        listings.get(i),
                        "1",
                        TimerRuns.some(s, table, columns, w.taskId, 2 * share, w.from, w.before, filter),
                        w.rows,
                        0);
            }
            if (count > share) {
                List<Object> alike = Arrays.asList(w.from, w.before, w.outcome);
                if (!floors.containsKey(alike)) {
                    floors.put(alike, TimerRuns.floor(s, table, w.from, w.before.time - 1, share));
                }
                siftTimers(w, listings.get(i), table, filter, floors.get(alike));
            }
        }
    }

    private void siftTimers(Window w, Listing listing, Table table, Sql filter, long floor) {
        if (w.before.time >= w.from && w.before.part.compareTo(Kind.TIMER.prefix) > 0) {
            probe(listing, "1", TimerRuns.at(s, table, w.taskId, w.before.time, w.before.part), w.rows, 0);
        }
        if (floor != 0) {
            probe(listing, "1", TimerRuns.at(s, table, w.taskId, floor, TimerRuns.AFTER_ALL), w.rows, 0);
            if (!w.rough) {
                listing.cut(Key.at(floor));
            }
        }
        long from = floor == 0 ? w.from : floor + 1;
        probe(
                listing,
                "1",
                TimerRuns.everyTask(
                        s,
                        table,
                        from,
                        w.before.time - 1,
                        TimerRuns.only(w.taskId).add(filter)),
                w.rows,
                0);
    }

    /** No index finds the runs with an outcome, so the listing is cut where looking through the rows would take too long. */
    private Key cutWhereSiftingEnds(Window w, Listing listing) throws SQLException {
        Listings ends = new Listings(s);
        ends.probe(
                listing,
                "0",
                requested(w, w.from, " LEFT JOIN nacron_batch a" + s.db.dialect.byKey() + " ON " + Past.SAME_RUN)
                        .add(REQUESTS_ORDER),
                1,
                MAX_SIFTED);
        ends.probe(listing, "0", scheduled(Table.BATCH, w, w.from).add(NEWEST_FIRST), 1, MAX_SIFTED);
        ends.send();
        return listing.floor;
    }

    private Sql scheduled(Table table, Window w, long from) {
        return scheduled(s, table, w.taskId, from, w.before.scheduled() ? w.before.time - 1 : w.before.time);
    }

    /** The rows, called r, of a task's runs that have no part. */
    static Sql scheduled(Session s, Table table, String taskId, long from, long through) {
        return new Sql(
                " FROM " + table + " r" + s.db.dialect.byTask(table.toString())
                        + " WHERE r.env = ? AND r.task_id = ? AND r.part = '' AND r.trigger_time BETWEEN ? AND ?",
                s.db.env,
                taskId,
                from,
                through);
    }

    /** No index has the other rows with a part by task and time. */
    private Sql requested(Window w, long from, String join) {
        return new Sql(
                " FROM nacron_request r" + s.db.dialect.byTask("nacron_request") + join
                        + " WHERE r.env = ? AND r.task_id = ? AND r.trigger_time BETWEEN ? AND ? AND (r.trigger_time < ? OR r.part < ?)",
                s.db.env,
                w.taskId,
                from,
                w.before.time,
                w.before.time,
                w.before.part);
    }

    private static String total(Table table) {
        return "(SELECT a.shard_total FROM " + table + " a WHERE " + Past.SAME_RUN + " LIMIT 1)";
    }

    private void probe(Listing into, String shardTotal, Sql rows, int limit, int offset) {
        probes.add(new Probe(
                into,
                limit,
                new Sql("SELECT r.trigger_time, r.part, " + shardTotal + " AS shard_total")
                        .add(rows)
                        .add(" LIMIT " + limit + " OFFSET " + offset)));
    }

    /** Runs many probes to a statement, and cuts the listing of each that comes back full. */
    private void send() throws SQLException {
        for (List<Probe> some : Sql.chunks(probes, Sql.CHUNK)) {
            List<Sql> queries = new ArrayList<>();
            some.forEach(probe ->
                    queries.add(new Sql("SELECT " + queries.size() + ", trigger_time, part, shard_total FROM (")
                            .add(probe.query)
                            .add(") p")));
            s.list(
                    Sql.join(" UNION ALL ", queries),
                    row -> some.get(row.count()).entries.add(new Entry(Key.of(row.number(), row.text()), row.count())));
        }
        for (Probe probe : probes) {
            if (probe.entries.size() == probe.full) {
                probe.listing.cut(Collections.min(probe.entries, Comparator.comparing(e -> e.key)).key);
            }
        }
    }

    private static final class Probe {
        final Listing listing;
        /** How many entries show that there may be more. */
        final int full;

        final Sql query;
        final List<Entry> entries = new ArrayList<>();

        Probe(Listing listing, int full, Sql query) {
            this.listing = listing;
            this.full = full;
            this.query = query;
        }
    }
}
