package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.SyncAnswer.LimitState;
import io.github.nacron.internal.protocol.Text;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.TreeSet;
import java.util.stream.Collectors;

/** The row of a limit, which is JSON in the column nacron_task.entry. */
public final class Places {
    /**
     * Those who have taken a place. Nothing is written here when one ends, so that a handler's transaction touches no
     * shared row: their own records tell which of them still have it.
     */
    public List<Place> holders = new ArrayList<>();

    /** Those who have been refused one, oldest first. */
    public List<Place> waiters = new ArrayList<>();

    /** One shard of a run, in any task. */
    public static final class Place {
        /** It does not depend on who asked when, or two waiters could each stand back for the other. */
        static final Comparator<Place> OLDEST_FIRST = Comparator.<Place>comparingLong(p -> p.since)
                .thenComparing(p -> p.taskId, Text::compare)
                .thenComparing(Place::key)
                .thenComparingInt(p -> p.shard);

        public String taskId = "", part = "";
        public long time;
        public int shard;

        /** A holder's. */
        public int attempt;

        /** A waiter has been due since then, and keeps its turn until then. */
        public long since, until;

        static Place of(String taskId, Key key) {
            Place p = new Place();
            p.taskId = taskId;
            p.time = key.time;
            p.part = key.part;
            p.shard = key.shard;
            return p;
        }

        Key key() {
            return new Key(time, part, shard);
        }

        boolean isTimer() {
            return Kind.of(part) == Kind.TIMER;
        }

        private String name() {
            return isTimer() ? taskId : BatchId.of(taskId, time, part);
        }
    }

    /** By task, the records that tell who still has a place. */
    public Map<String, List<Range>> reads() {
        Map<String, Set<Key>> runs = new TreeMap<>();
        holders.forEach(
                h -> runs.computeIfAbsent(h.taskId, id -> new TreeSet<>()).add(h.key()));
        Map<String, List<Range>> reads = new TreeMap<>();
        runs.forEach((id, keys) -> reads.put(id, keys.stream().map(Key::range).collect(Collectors.toList())));
        return reads;
    }

    /** Null unless somebody waits. Only then are the holders known to be recent. */
    LimitState state(Moment m) {
        LimitState state = new LimitState();
        state.holders = holders.stream().map(Place::name).collect(Collectors.toList());
        state.waiters = waiters.stream()
                .filter(w -> w.until >= m.now)
                .map(Place::name)
                .distinct()
                .collect(Collectors.toList());
        return state.waiters.isEmpty() ? null : state;
    }
}
