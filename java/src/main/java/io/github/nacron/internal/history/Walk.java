package io.github.nacron.internal.history;

import io.github.nacron.internal.history.Source.Entry;
import io.github.nacron.internal.history.Source.Listing;
import io.github.nacron.internal.history.Source.Window;
import io.github.nacron.internal.rules.Key;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Goes back through a task's runs. Its window is what is left. */
final class Walk {
    /** Bounds the runs of one answer by what they cost to read. Each task's first run is read whatever it costs. */
    private static final int MAX_SHARDS = 20_000;
    /** One round is enough where each run has one shard and one attempt. */
    private static final int MAX_ROUNDS = 5;
    /** These bound one load, and so the records in memory and the size of a statement. */
    private static final int LOAD_SHARDS = 5000, LOAD_RUNS = 1000;

    final Window window;
    /** Nothing is left. */
    boolean done;

    private final int want;
    private final List<Entry> found = new ArrayList<>();
    /** The most records that a run has been seen to have, and the shards of the next run, if known. */
    private int width = 1, price = 1;

    Walk(String taskId, int want) {
        window = new Window(taskId);
        this.want = want;
    }

    /** One that has found these runs, of one shard each. */
    static Walk of(String taskId, List<Key> runs) {
        Walk walk = new Walk(taskId, runs.size());
        runs.forEach(key -> walk.found.add(new Entry(key, 1)));
        return walk;
    }

    /** Has it take in the runs of timers, or a sample of them where there are many. */
    Walk roughly(boolean withTimers) {
        window.timers = withTimers;
        window.rough = withTimers;
        return this;
    }

    /** Takes all the walks forward together. Each round shares the room that is left among those that want more. */
    static void find(Source source, List<Walk> all) throws SQLException {
        List<Walk> walks = new ArrayList<>(all);
        int room = MAX_SHARDS;
        for (int round = 0; round < MAX_ROUNDS; round++) {
            walks.removeIf(w -> w.done || w.found.size() == w.want);
            int share = room / Math.max(walks.size(), 1);
            walks.removeIf(w -> w.price > share);
            if (walks.isEmpty()) {
                return;
            }
            walks.forEach(w -> w.window.rows = Math.min((w.want - w.found.size()) * w.width, share) + 1);
            List<Listing> listings =
                    source.list(walks.stream().map(w -> w.window).collect(Collectors.toList()));
            for (int i = 0; i < walks.size(); i++) {
                room -= walks.get(i).take(listings.get(i), share);
            }
        }
    }

    /** Moves on through a listing for as long as the runs' shards fit in the room, and returns how much of it is used. */
    private int take(Listing listing, int room) {
        Map<Key, Integer> records = new HashMap<>();
        Map<Key, Integer> shards = new TreeMap<>(Comparator.reverseOrder());
        for (Entry e : listing.entries) {
            if (e.key.compareTo(listing.floor) >= 0 && e.key.compareTo(window.before) < 0) {
                shards.merge(e.key, Math.max(e.shardTotal, 1), Math::max);
                width = Math.max(width, Math.max(records.merge(e.key, 1, Integer::sum), e.shardTotal));
            }
        }
        int used = 0;
        for (Map.Entry<Key, Integer> run : shards.entrySet()) {
            price = run.getValue();
            if (found.size() == want || (!found.isEmpty() && used + price > room)) {
                return used;
            }
            found.add(new Entry(run.getKey(), price));
            window.before = run.getKey();
            used = Math.min(used + price, room);
        }
        price = 1;
        done = listing.floor.equals(Key.NONE);
        if (!done) {
            window.before = listing.floor;
        }
        return used;
    }

    /** Parts what the walks have found among loads, in order. */
    static List<Map<String, List<Key>>> portions(List<Walk> walks) {
        List<Map<String, List<Key>>> portions = new ArrayList<>();
        int runs = 0;
        int shards = 0;
        for (Walk w : walks) {
            for (Entry e : w.found) {
                if (portions.isEmpty() || runs == LOAD_RUNS || shards + e.shardTotal > LOAD_SHARDS) {
                    portions.add(new TreeMap<>());
                    runs = 0;
                    shards = 0;
                }
                runs++;
                shards += e.shardTotal;
                portions.get(portions.size() - 1)
                        .computeIfAbsent(w.window.taskId, id -> new ArrayList<>())
                        .add(e.key);
            }
        }
        return portions;
    }
}
