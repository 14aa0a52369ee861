package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer.Pending;
import io.github.nacron.internal.protocol.SyncAnswer.RunState;
import io.github.nacron.internal.protocol.SyncAnswer.TaskState;
import java.util.ArrayList;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.stream.Collectors;

/** Answers the reads of one task's part of a sync. */
public final class SyncView {
    private final Sync.Entry sync;
    private final Records records;
    private final List<PendingKey> pending;

    /** The records have the task's row and, if the sync asks for them, its earliest pending entries. */
    public SyncView(Sync.Entry sync, Records records) {
        this.sync = sync;
        this.records = records;
        pending = new ArrayList<>(records.pending);
        // The request that holds the task comes along with the earliest entries, which could otherwise wait for it for
        // ever.
        Key holder = records.task.holder;
        if (!pending.isEmpty()
                && !holder.scheduled()
                && pending.stream().noneMatch(k -> k.child.isEmpty() && key(k).equals(holder))) {
            pending.add(PendingKey.of(holder.time, holder.part, ""));
        }
    }

    private static Key key(PendingKey k) {
        return Key.of(k.triggerTime, k.part);
    }

    /** The records that {@link #view} needs. Of a run with one shard and an outcome, it needs no attempt, except in a range for any part. */
    public List<Range> reads() {
        Set<Key> keys = new LinkedHashSet<>();
        sync.runs.forEach(instant -> keys.add(Key.at(instant)));
        sync.requests.stream().filter(r -> !r.retries.isEmpty()).forEach(r -> keys.add(Retries.original(r)));
        pending.forEach(k -> keys.add(key(k)));
        List<Range> ranges = new ArrayList<>();
        keys.stream()
                .filter(k -> !k.scheduled() || k.time <= sync.after || k.time > sync.through)
                .forEach(k -> ranges.add(k.range()));
        if (sync.through > sync.after) {
            ranges.add(new Range(sync.after + 1, sync.through, "", false));
        }
        ranges.removeIf(r -> r.part.isEmpty() && r.from > records.task.latest);
        sync.instants.forEach(instant -> ranges.add(Range.anyPart(instant)));
        return ranges;
    }

    /** The requests that it shows in full. Of those that {@link SyncWrite#parts} names, it needs no params or parent. */
    public List<String> shownParts() {
        return pending.stream().filter(k -> k.child.isEmpty()).map(k -> k.part).collect(Collectors.toList());
    }

    public TaskState view(Moment m) {
        TaskRow t = records.task;
        TaskState state = new TaskState();
        state.taskId = records.taskId;
        state.revision = t.revision;
        state.definition = t.definition;
        state.confirmedAt = t.confirmedAt;
        state.list = t.list;
        state.storedAt = t.storedAt;
        state.periods = t.periods;
        state.settled = t.settled;
        state.reached = t.reached;
        state.latest = t.latest;
        state.next = t.next;
        state.noEntry = !t.entryOf.equals(t.definition);
        state.atInstants = sync.instants.isEmpty() ? null : Instants.view(sync, records);
        state.limit = records.places == null ? null : records.places.state(m);
        Map<Key, Records> runs = records.byRun();
        runs.entrySet().stream()
                .filter(e -> e.getKey().scheduled())
                .map(e -> e.getValue().run(e.getKey()).state(m))
                .filter(this::asksFor)
                .forEach(state.runs::add);
        for (Request asked : sync.requests) {
            Request stored = records.storedFor(asked.part);
            if (stored != null) {
                state.stored.put(stored.part, stored.triggerTime);
            } else if (Retries.whyNot(records, asked) != null) {
                state.refused.put(asked.part, Retries.whyNot(records, asked));
            }
        }
        for (int i = 0; i < pending.size(); i++) {
            Pending p = entry(pending.get(i), runs.get(key(pending.get(i))), m);
            boolean holdsNoMore = i >= records.pending.size() && (p.run == null || !p.run.outcome.isEmpty());
            boolean beingPruned = p.key.child.isEmpty() && p.request == null;
            if (!holdsNoMore && !beingPruned) {
                state.pending.add(p);
            }
        }
        return state;
    }

    private Pending entry(PendingKey k, Records ofRun, Moment m) {
        Pending p = new Pending();
        p.key = k;
        if (k.child.isEmpty()) {
            p.request = records.stored(k.part);
        }
        if (ofRun != null) {
            Shards run = ofRun.run(key(k));
            p.batchId = run.timerId();
            p.run = run.state(m);
            if (!k.child.isEmpty() && p.run.outcome.equals(Outcome.SUCCEEDED)) {
                p.results = run.results();
            }
        }
        return p;
    }

    private boolean asksFor(RunState run) {
        return (sync.through > sync.after && run.through > sync.after && run.triggerTime <= sync.through)
                || sync.runs.stream().anyMatch(instant -> run.triggerTime <= instant && instant <= run.through);
    }
}
