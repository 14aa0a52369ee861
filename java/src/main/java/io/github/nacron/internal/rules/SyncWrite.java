package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.PendingKey;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Request;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer.Decision;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;

/** Makes the writes of one task's part of a sync. */
public final class SyncWrite extends Op {
    private final Sync.Entry sync;

    /** The skips and cancellations that it has recorded. */
    public List<Decision> decided;

    public SyncWrite(Sync.Entry sync) {
        super(sync.taskId);
        this.sync = sync;
    }

    /** Reports whether there is anything to apply. */
    public boolean writes() {
        return sync.report != null || sync.position != null || !sync.requests.isEmpty() || !sync.done.isEmpty();
    }

    @Override
    public List<Range> reads(TaskRow task) {
        List<Range> ranges = new ArrayList<>();
        sync.requests.stream()
                .filter(r -> !r.retries.isEmpty())
                .forEach(r -> ranges.add(Retries.original(r).range()));
        task.vouched(sync.position).forEach(run -> ranges.add(run.range()));
        if (sync.skip != null) {
            ranges.add(new Range(sync.skip.from, sync.skip.through, "", true));
        }
        sync.cancel.forEach(instant -> ranges.add(Key.at(instant).range()));
        sync.withdraw.forEach(w -> ranges.add(Key.of(w.triggerTime, w.part).range()));
        sync.done.forEach(k -> ranges.add(Key.of(k.triggerTime, k.part).range()));
        if (sync.pace != null) {
            ranges.add(Key.at(task.next).range());
        }
        return ranges;
    }

    @Override
    public List<String> parts() {
        List<String> parts = new ArrayList<>();
        for (Request r : sync.requests) {
            parts.add(r.part);
            parts.addAll(Retries.parts(Retries.original(r).part));
            if (Kind.twin(r.part) != null) {
                parts.add(Kind.twin(r.part));
            }
        }
        sync.withdraw.forEach(w -> parts.addAll(Retries.parts(w.part)));
        return parts;
    }

    @Override
    public void apply(Records rec, Moment m) {
        int earlier = rec.decided.size();
        if (sync.position != null && rec.task.advance(sync.position, rec, m)) {
            sync.cancel.forEach(instant -> rec.halt(rec.run(Key.at(instant)), m));
            sync.withdraw.forEach(w -> withdraw(rec, w, m));
            if (sync.pace != null) {
                pace(rec, sync.pace, m);
            }
            if (sync.skip != null) {
                skip(rec, sync.skip, sync.position.dueThrough == 0 ? m.now : sync.position.dueThrough, m);
            }
        }
        boolean current = sync.ifRevision == null || sync.ifRevision == rec.task.revision;
        if (current) {
            sync.requests.forEach(r -> request(rec, r, m));
        }
        for (PendingKey k : sync.done) {
            if (rec.run(Key.of(k.triggerTime, k.part)).overall() != null || k.triggerTime < m.prunedBefore) {
                rec.dequeued.add(k);
            }
        }
        if (sync.report != null && current) {
            Reports.merge(rec.task, sync.report, m);
            Reports.takeEntry(rec, sync.report);
        }
        // A retry takes over the shards that had succeeded, which is no decision.
        decided = rec.decided.stream()
                .skip(earlier)
                .filter(o -> !o.is(Outcome.SUCCEEDED))
                .map(SyncWrite::decision)
                .collect(Collectors.toList());
    }

    private static Decision decision(OutcomeRow o) {
        Decision d = new Decision();
        d.from = o.key.time;
        d.through = o.through;
        d.outcome = o.outcome;
        d.reason = o.reason;
        return d;
    }

    private static void skip(Records rec, Sync.Skip s, long dueThrough, Moment m) {
        TaskRow t = rec.task;
        if (s.undelivered && s.from <= t.reached) {
            return;
        }
        long through = Math.min(s.through, dueThrough);
        long reached = through;
        List<Range> recorded = new ArrayList<>();
        rec.attempts.forEach(a -> recorded.add(a.key.range()));
        rec.outcomes.forEach(o -> recorded.add(new Range(o.key.time, o.through, o.key.part, false)));
        for (Range r : recorded) {
            if (r.part.isEmpty() && r.through >= s.from && r.from <= through) {
                through = r.from - 1;
                reached = r.through;
            }
        }
        t.reached = Math.max(t.reached, reached);
        long from = Math.max(s.from, m.prunedBefore);
        if (from <= through) {
            rec.skip(Key.at(from), through, s.reason, m).error = s.cause;
            t.skippedThrough = Math.max(t.skippedThrough, through);
            t.revise(m);
        }
    }

    /** Moves a fixed-delay schedule on to its next instant. */
    private static void pace(Records rec, Sync.Pace p, Moment m) {
        TaskRow t = rec.task;
        if (t.periods.isEmpty() || rec.paced) {
            return;
        }
        Shards run = rec.run(Key.at(t.next));
        long earliest = m.now;
        if (run.overall() != null) {
            t.ended = run.finishedAt();
            earliest = t.next + 1;
        } else if (t.next >= m.prunedBefore && (run.total > 0 || t.next > t.settled)) {
            return;
        }
        t.next = Collections.max(Arrays.asList(
                t.ended + p.delayMs, earliest, p.notBefore, t.settled + 1, Reports.last(t.periods).since + 1));
        rec.paced = true;
    }

    /** Stores a run outside the schedule, once for each part. One from before the pruning horizon may have run. */
    private static void request(Records rec, Request asked, Moment m) {
        Request r = new Request();
        r.part = asked.part;
        r.params = asked.params;
        r.parent = asked.parent;
        r.retries = asked.retries;
        r.triggerTime = asked.triggerTime == 0 ? m.now : asked.triggerTime;
        r.since = asked.since == 0 || !r.retries.isEmpty() ? m.now : Math.min(asked.since, m.now);
        if (rec.storedFor(r.part) != null || r.triggerTime < m.prunedBefore || Retries.whyNot(rec, r) != null) {
            return;
        }
        if (!r.retries.isEmpty()) {
            r.shardTotal = Retries.carry(rec, r, m);
        }
        rec.requests.add(r);
        rec.requested.add(r);
        rec.queued.add(PendingKey.of(r.triggerTime, r.part, ""));
    }

    private static void withdraw(Records rec, Sync.Withdrawal w, Moment m) {
        Shards run = rec.run(Key.of(w.triggerTime, w.part));
        if (run.overall() != null || Retries.stray(rec, run.key)) {
            return;
        }
        if (!run.started() && w.triggerTime >= m.prunedBefore) {
            int before = rec.decided.size();
            Retries.passOver(rec, run, w.reason, m);
            rec.decided.stream().skip(before).forEach(o -> o.error = w.cause);
        } else if (w.reason.equals(Reason.DISABLED)) {
            rec.halt(run, m);
        }
    }
}
