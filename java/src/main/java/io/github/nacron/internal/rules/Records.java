package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.protocol.Text;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.Consumer;
import java.util.stream.Collectors;

/** A task's row and some of its records, and the changes that have been made to them. */
public final class Records {
    private static final int MAX_ERROR_BYTES = 2048;

    public final String taskId;
    public final TaskRow task = new TaskRow();
    /** For the store, which prunes tasks apart. It gives a change the later of the two horizons. */
    public long retention, prunedBefore;

    public final List<AttemptRow> attempts = new ArrayList<>();
    public final List<OutcomeRow> outcomes = new ArrayList<>();
    public final List<Request> requests = new ArrayList<>();
    /** No {@link Op} reads these. */
    public final List<PendingKey> pending = new ArrayList<>();

    /** The rows of nacron_timer that the store has locked, by key. It writes those that an {@link Op} has changed. */
    public final Map<String, TimerRow> timers = new TreeMap<>(Text::compare);

    /** The limit of the change that is being applied, or null. */
    public Count count;

    /** For a sync that reads a limit's row as a task. */
    public Places places;

    // What must be written, besides the task's row.
    public final List<AttemptRow> started = new ArrayList<>(), failed = new ArrayList<>();
    public final List<OutcomeRow> decided = new ArrayList<>();
    public final List<Request> requested = new ArrayList<>();
    public final List<PendingKey> queued = new ArrayList<>(), dequeued = new ArrayList<>();
    /** The entry of the definition {@link TaskRow#entryOf}, if a report has brought one. */
    public TaskEntry reported;

    /** The last runs of timers that are over. Each takes over its timer's steps, which are then pruned with it. */
    public final List<Key> retired = new ArrayList<>();

    /** Attempts whose connections must be ended first, so that their locks go. */
    public final List<AttemptRow> evicted = new ArrayList<>();

    /** The task's next instant has moved on from the one whose records were loaded. */
    boolean paced;

    public Records(String taskId) {
        this.taskId = taskId;
    }

    Shards run(Key key) {
        return new Shards(this, key.whole());
    }

    String batchId(Key key) {
        return BatchId.of(taskId, key.time, key.part);
    }

    Request stored(String part) {
        return requests.stream().filter(r -> r.part.equals(part)).findFirst().orElse(null);
    }

    /** The stored request that has the part, or else its twin. */
    Request storedFor(String part) {
        Request request = stored(part);
        return request == null ? stored(Kind.twin(part)) : request;
    }

    Request requestFor(Key key) {
        Request request = stored(key.part);
        return request != null && request.triggerTime == key.time ? request : null;
    }

    void fail(AttemptRow a, String failure, String message, Moment m) {
        a.failure = failure;
        a.error = Text.abridge(message, MAX_ERROR_BYTES);
        a.failedAt = m.now;
        a.retryAt = m.now;
        failed.add(a);
    }

    /** Ends an attempt whose lease has run out. */
    void lose(AttemptRow a, Moment m) {
        fail(a, Reason.LOST, a.lossMessage(), m);
        evicted.add(a);
    }

    /** Records whether the handler of an attempt that has failed has returned. */
    void setReturned(AttemptRow a, boolean returned, Moment m) {
        if (returned == (a.failedAt != AttemptRow.UNRETURNED)) {
            return;
        }
        a.failedAt = returned ? m.now : AttemptRow.UNRETURNED;
        if (!failed.contains(a)) {
            failed.add(a);
        }
    }

    OutcomeRow decide(OutcomeRow o, String outcome, String reason, Moment m) {
        o.outcome = outcome;
        o.reason = reason;
        o.finishedAt = m.now;
        if (o.key.scheduled()) {
            task.latest = Math.max(task.latest, o.through);
        }
        outcomes.add(o);
        decided.add(o);
        return o;
    }

    /** Gives a run the outcome of its last attempt. Only a run's first failed shard marks the task. */
    OutcomeRow conclude(AttemptRow a, String outcome, String reason, Moment m) {
        if (outcome.equals(Outcome.FAILED)
                && Kind.of(a.key.part) != Kind.TIMER // a failed timer's own row tells of it
                && outcomes.stream().noneMatch(o -> o.key.compareTo(a.key) == 0 && o.is(Outcome.FAILED))) {
            task.marks.failed.recur(batchId(a.key), reason, a.error, m);
        }
        OutcomeRow o = OutcomeRow.of(a, outcome);
        o.error = a.error;
        return decide(o, outcome, reason, m);
    }

    /** Ends a shard that has no outcome. Once that is in, its attempt cannot commit. */
    OutcomeRow cancel(Shards run, int shard, String reason, Moment m) {
        AttemptRow a = run.last(shard);
        if (a == null) {
            BatchId id = new BatchId(taskId, run.key.time, run.key.part, shard, run.total > 1);
            return decide(
                    new OutcomeRow(Key.of(id), Math.max(run.total, 1), id.toString()), Outcome.CANCELLED, reason, m);
        }
        if (a.failure.isEmpty()) {
            boolean goesOn = a.failedAt == AttemptRow.WITHOUT_TX && a.leased(m);
            fail(a, Reason.SUPERSEDED, "", m);
            setReturned(a, !goesOn, m);
            evicted.add(a);
        }
        return conclude(a, Outcome.CANCELLED, reason, m);
    }

    /** Cancels the shards of a disabled task's run that are not at work. */
    void halt(Shards run, Moment m) {
        for (int shard : run.unfinished()) {
            AttemptRow a = run.last(shard);
            if (a == null || !a.live(m)) {
                cancel(run, shard, Reason.DISABLED, m);
            }
        }
    }

    /** Records runs that have not started as skipped, all their shards in one. */
    OutcomeRow skip(Key key, long through, String reason, Moment m) {
        OutcomeRow o = new OutcomeRow(key.whole(), 1, batchId(key));
        o.through = through;
        return decide(o, Outcome.SKIPPED, reason, m);
    }

    /** Parts the records by run, so that reading many runs is not quadratic. A stretch goes by its first instant. */
    Map<Key, Records> byRun() {
        Map<Key, Records> runs = new TreeMap<>();
        attempts.forEach(a -> runs.computeIfAbsent(a.key.whole(), k -> new Records(taskId))
                .attempts
                .add(a));
        outcomes.forEach(o -> runs.computeIfAbsent(o.key.whole(), k -> new Records(taskId))
                .outcomes
                .add(o));
        return runs;
    }

    /**
     * Applies a rule to the records of one run, which may be null, and returns the outcomes that it has decided. The rule
     * cannot change the task's row, so a timer never holds its task. Nor does it search the other timers' records.
     */
    List<String> within(Records run, Consumer<Records> rule) {
        Records own = new Records(taskId);
        if (run != null) {
            own.attempts.addAll(run.attempts);
            own.outcomes.addAll(run.outcomes);
        }
        rule.accept(own);
        attempts.addAll(own.started);
        started.addAll(own.started);
        outcomes.addAll(own.decided);
        decided.addAll(own.decided);
        evicted.addAll(own.evicted);
        queued.addAll(own.queued);
        retired.addAll(own.retired);
        own.failed.stream().filter(a -> !failed.contains(a)).forEach(failed::add);
        return own.decided.stream().map(o -> o.outcome).collect(Collectors.toList());
    }

    /** Returns the records of each run that has any, or a request. */
    public Map<Key, Records> split() {
        Map<Key, Records> runs = byRun();
        requests.forEach(r -> runs.computeIfAbsent(Key.of(r.triggerTime, r.part), k -> new Records(taskId))
                .requests
                .add(r));
        return runs;
    }
}
