package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.rules.Places.Place;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Predicate;

/** A limit as the store has it while it holds the lock of its row. The changes of one transaction share it. */
public final class Count {
    /** How many of the oldest it remembers. The others are behind all of these, and in no order. */
    private static final int MAX_WAITERS = 32;

    /**
     * How long a waiter keeps its turn without asking again, or one whose caller has gone would keep a place empty for
     * ever. It ends on a whole second, so that asking again seldom changes the row.
     */
    private static final int WAITER_SECONDS = 3;

    public final Places places;

    /**
     * By task, what {@link Places#reads} asks for. Those of a task that is being written are its changes' own. The others
     * are read without their locks, which is safe because an attempt that has ended never takes its place back.
     */
    public final Map<String, Records> records = new HashMap<>();

    private final String stored;

    public Count(Places places) {
        this.places = places;
        stored = Json.write(places);
    }

    /** What the store must write in the row, or null if that is as it was. */
    public String changed() {
        String text = Json.write(places);
        return text.equals(stored) ? null : text;
    }

    /**
     * Frees the place of each holder that has ended, and returns what would end those whose leases have run out. Such an
     * attempt keeps its place until it is marked lost. Its executor may only be frozen, and would wake, renew its lease and
     * go on beside the attempt that had taken its place.
     */
    List<Expire> release(Moment m) {
        Set<List<Object>> decided = new HashSet<>();
        Map<List<Object>, AttemptRow> attempts = new HashMap<>();
        records.forEach((id, rec) -> {
            rec.outcomes.forEach(o -> decided.add(Arrays.asList(id, o.key)));
            rec.attempts.forEach(a -> attempts.put(Arrays.asList(id, a.key, a.number), a));
        });
        List<Expire> expired = new ArrayList<>();
        places.holders.removeIf(h -> {
            AttemptRow a = attempts.get(Arrays.<Object>asList(h.taskId, h.key(), h.attempt));
            boolean open =
                    a != null && a.failure.isEmpty() && !decided.contains(Arrays.<Object>asList(h.taskId, h.key()));
            if (open && !a.leased(m) && !h.isTimer()) { // the sweep sees to a timer's
                expired.add(new Expire(h.taskId, a.key));
            }
            return !open && (a == null || !a.lingers(m));
        });
        return expired;
    }

    /** Drops the waiters of the task that are asking anew, and all that have stopped asking. */
    void forget(String taskId, Predicate<Place> asking, Moment m) {
        places.waiters.removeIf(w -> w.until < m.now || (w.taskId.equals(taskId) && asking.test(w)));
    }

    /**
     * Reports whether a place is free that no older waiter needs, and otherwise has the shard wait. The shards of one run
     * do not wait for each other, since a dispatcher asks for only one of them until that has started.
     */
    boolean admits(String taskId, Key key, long since, int size, Moment m) {
        Place asker = Place.of(taskId, key);
        asker.since = since;
        asker.until = (m.now / 1000 + WAITER_SECONDS) * 1000;
        List<Place> waiters = places.waiters;
        int turn = 0, needed = places.holders.size();
        for (; turn < waiters.size() && Place.OLDEST_FIRST.compare(waiters.get(turn), asker) < 0; turn++) {
            Place older = waiters.get(turn);
            needed += older.taskId.equals(taskId) && older.key().compareTo(key) == 0 ? 0 : 1;
        }
        if (needed >= size && turn < MAX_WAITERS) {
            waiters.add(turn, asker);
            waiters.subList(Math.min(waiters.size(), MAX_WAITERS), waiters.size())
                    .clear();
        }
        return needed < size;
    }

    /** Gives a place to an attempt that has just been started in those records. */
    void take(Records rec, AttemptRow a) {
        Place holder = Place.of(rec.taskId, a.key);
        holder.attempt = a.number;
        places.holders.add(holder);
        records.put(rec.taskId, rec);
    }
}
