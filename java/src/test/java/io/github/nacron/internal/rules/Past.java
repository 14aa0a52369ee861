package io.github.nacron.internal.rules;

import io.github.nacron.internal.history.Source;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer.Stretch;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Notes;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** The history's source for the vectors: a world's records. It says what it is asked to list and to load. */
final class Past implements Source {
    final List<Sample> samples = new ArrayList<>();
    private final World world;

    Past(World world) {
        this.world = world;
    }

    @Override
    public String id() {
        return "";
    }

    @Override
    public Moment moment() {
        return world.moment();
    }

    @Override
    public List<Listing> list(List<Window> windows) {
        return windows.stream().map(this::list).collect(Collectors.toList());
    }

    private Listing list(Window window) {
        world.said.say("lists", window);
        Listing listing = new Listing();
        List<Entry> entries = listing.entries;
        Records rec = world.open(window.taskId);
        rec.outcomes.stream()
                .filter(o -> o.through >= window.from)
                .forEach(o -> entries.add(new Entry(o.key.whole(), o.shardTotal)));
        rec.attempts.stream()
                .filter(a -> a.key.time >= window.from)
                .forEach(a -> entries.add(new Entry(a.key.whole(), a.shardTotal)));
        rec.requests.stream()
                .filter(r -> r.triggerTime >= window.from)
                .forEach(r -> entries.add(new Entry(Key.of(r.triggerTime, r.part), r.shardTotal)));
        entries.removeIf(
                e -> e.key.compareTo(window.before) >= 0 || (!window.timers && Kind.of(e.key.part) == Kind.TIMER));
        entries.sort(Comparator.comparing(e -> e.key, Comparator.reverseOrder()));
        if (entries.size() >= window.rows) {
            entries.subList(window.rows, entries.size()).clear();
            listing.cut(entries.get(window.rows - 1).key);
        }
        return listing;
    }

    @Override
    public Map<String, Records> load(Map<String, List<Key>> runs) {
        Map<String, Integer> counts = new TreeMap<>();
        runs.forEach((taskId, keys) -> counts.put(taskId, keys.size()));
        world.said.say("loads", counts);
        return runs.keySet().stream().collect(Collectors.toMap(taskId -> taskId, world::open));
    }

    @Override
    public RunRecords run(String taskId, Key key) {
        RunRecords run = new RunRecords(world.open(taskId));
        run.logs.put(2, "the second log");
        run.steps.put(1, 7);
        return run;
    }

    /** Takes the horizon for the instant before which there were too many. */
    @Override
    public Samples samples(String taskId, long from, long through) {
        Samples found = new Samples();
        samples.stream().filter(s -> s.time >= from && s.time <= through).forEach(found.all::add);
        found.from = Math.max(from, moment().prunedBefore);
        return found;
    }

    @Override
    public List<Stretch> stretches(String taskId, long from, long through) {
        List<Stretch> stretches = new ArrayList<>();
        for (Records rec : world.all()) {
            for (OutcomeRow o : rec.outcomes) {
                if (o.through > o.key.time && o.through >= from && o.key.time <= through) {
                    Stretch s = new Stretch();
                    s.taskId = rec.taskId;
                    s.from = o.key.time;
                    s.through = o.through;
                    s.reason = o.reason;
                    stretches.add(0, s);
                }
            }
        }
        return stretches;
    }

    @Override
    public List<Notes.Note> notes(History.NotesQuery query) {
        throw new UnsupportedOperationException("notes are only fetched, by SQL");
    }
}
