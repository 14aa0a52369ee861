package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.SyncAnswer.RunState;
import io.github.nacron.internal.protocol.SyncAnswer.ShardState;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/** What the loaded records say of all the shards at one instant and part. Later changes do not show in it. */
final class Shards {
    final Key key;
    /** 0 if there is no record, and no stored retry that has fixed it. */
    int total;
    /** Covers every shard. It may be a stretch that began earlier. */
    OutcomeRow skipped;

    private final Map<Integer, OutcomeRow> outcomes = new HashMap<>();
    private final Map<Integer, List<AttemptRow>> attempts = new TreeMap<>();

    Shards(Records rec, Key key) {
        this.key = key;
        Request request = rec.requestFor(key);
        total = request == null ? 0 : request.shardTotal;
        for (OutcomeRow o : rec.outcomes) {
            if (!o.key.part.equals(key.part) || key.time < o.key.time || key.time > o.through) {
                continue;
            }
            if (o.is(Outcome.SKIPPED)) {
                skipped = o;
                total = 1;
            } else {
                outcomes.put(o.key.shard, o);
                total = o.shardTotal;
            }
        }
        for (AttemptRow a : rec.attempts) {
            if (a.key.compareTo(key) == 0) {
                attempts.computeIfAbsent(a.key.shard, shard -> new ArrayList<>())
                        .add(a);
                total = a.shardTotal;
            }
        }
        attempts.values().forEach(list -> list.sort(Comparator.comparingInt(a -> a.number)));
    }

    boolean started() {
        return !attempts.isEmpty();
    }

    /** The batch ID of a timer's run, which does not follow from the key of its records. Null for any other run. */
    String timerId() {
        if (Kind.of(key.part) != Kind.TIMER) {
            return null;
        }
        return last(0) != null ? last(0).batchId : outcome(0) != null ? outcome(0).batchId : null;
    }

    /** A timer's key is kept where any other attempt has its caller. Empty for any other run. */
    String timerKey() {
        return Kind.of(key.part) == Kind.TIMER && last(0) != null ? last(0).caller : "";
    }

    /** The shards that have an attempt. */
    Set<Integer> attempted() {
        return attempts.keySet();
    }

    OutcomeRow outcome(int shard) {
        return outcomes.getOrDefault(shard, skipped);
    }

    /** Oldest first. */
    List<AttemptRow> attempts(int shard) {
        return attempts.getOrDefault(shard, Collections.emptyList());
    }

    AttemptRow last(int shard) {
        List<AttemptRow> made = attempts(shard);
        return made.isEmpty() ? null : made.get(made.size() - 1);
    }

    /** The shards that have no outcome, started or not, of a run that has a record. */
    List<Integer> unfinished() {
        return IntStream.range(0, total)
                .filter(shard -> outcome(shard) == null)
                .boxed()
                .collect(Collectors.toList());
    }

    /** The outcome that speaks for the whole run, or null while a shard has none. */
    OutcomeRow overall() {
        OutcomeRow gravest = null;
        for (int shard = 0; shard < total; shard++) {
            OutcomeRow o = outcome(shard);
            if (o == null) {
                return null;
            }
            if (gravest == null || gravity(o) > gravity(gravest)) {
                gravest = o;
            }
        }
        return gravest;
    }

    private static int gravity(OutcomeRow o) {
        return o.reason.equals(Reason.CARRIED) ? -1 : Outcome.ALL.indexOf(o.outcome);
    }

    /** When the last shard finished, of a run that has an outcome. */
    long finishedAt() {
        return IntStream.range(0, total)
                .mapToLong(shard -> outcome(shard).finishedAt)
                .max()
                .orElse(0);
    }

    /** Counts the shards that have a live attempt. */
    int working(Moment m) {
        return (int) attempted().stream()
                .filter(shard -> outcome(shard) == null && last(shard).live(m))
                .count();
    }

    /** Counts the handlers that have outlasted their attempts. */
    int lingering(Moment m) {
        return (int) attempts.values().stream()
                .flatMap(List::stream)
                .filter(a -> a.lingers(m))
                .count();
    }

    /** Needs a run that has a record. */
    RunState state(Moment m) {
        RunState state = new RunState();
        OutcomeRow o = overall();
        if (o != null) {
            state.triggerTime = o.key.time;
            state.through = o.through;
            state.outcome = o.outcome;
            state.reason = o.reason;
            state.finishedAt = finishedAt();
            return state;
        }
        state.triggerTime = key.time;
        state.through = key.time;
        state.shardTotal = total;
        state.startedAt = started() ? m.now : 0;
        for (int shard = 0; shard < total; shard++) {
            AttemptRow last = last(shard);
            if (last != null) {
                state.startedAt = Math.min(state.startedAt, attempts(shard).get(0).startedAt);
                state.followed |= last.followed;
            }
            if (last != null || outcome(shard) != null) {
                state.shards.add(shardState(shard, m));
            }
        }
        return state;
    }

    private ShardState shardState(int shard, Moment m) {
        ShardState state = new ShardState();
        state.index = shard;
        if (outcome(shard) != null) {
            state.outcome = outcome(shard).outcome;
            return state;
        }
        AttemptRow last = last(shard);
        state.running = last.live(m);
        state.retryAt = last.retryAt;
        state.failures = AttemptRow.spent(attempts(shard));
        state.caller = last.caller;
        return state;
    }

    /** Needs a run that has succeeded. */
    List<Raw> results() {
        return IntStream.range(0, total)
                .mapToObj(shard -> Raw.stored(outcome(shard).result))
                .map(result -> result == null ? Raw.NULL : result)
                .collect(Collectors.toList());
    }
}
