package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.HistoryAnswer.AttemptDetail;
import io.github.nacron.internal.protocol.HistoryAnswer.RunDetail;
import io.github.nacron.internal.protocol.HistoryAnswer.RunSummary;
import io.github.nacron.internal.protocol.HistoryAnswer.ShardDetail;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Raw;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Request;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;

/** Tells people what a run's records mean. */
public final class Summaries {
    private Summaries() {}

    /** Takes a run's shards together. Of each shard's attempts it needs the first and the last two. */
    public static RunSummary summary(Records rec, Key key, Moment m) {
        Shards run = rec.run(key);
        Request request = rec.requestFor(key);
        RunSummary s = new RunSummary();
        s.batchId = run.timerId() == null ? rec.batchId(key) : run.timerId();
        s.key = run.timerKey();
        s.triggerTime = key.time;
        s.dueAt = request == null ? key.time : Math.max(key.time, request.since);
        s.shardTotal = run.total;
        s.running = run.working(m) > 0;
        addShards(s, run, m);
        OutcomeRow o = run.overall();
        if (o != null) {
            s.outcome = o.outcome;
            s.reason = o.reason;
            s.error = o.error;
            s.finishedAt = run.finishedAt();
            s.through = o.through > o.key.time ? o.through : 0;
        }
        return s;
    }

    private static void addShards(RunSummary s, Shards run, Moment m) {
        long lastStart = 0;
        long lastFailure = 0;
        for (int shard = 0; shard < run.total; shard++) {
            OutcomeRow o = run.outcome(shard);
            int made = 0;
            for (AttemptRow a : run.attempts(shard)) {
                made = a.number;
                s.startedAt = earlier(s.startedAt, a.startedAt);
                if (a.startedAt >= lastStart) {
                    lastStart = a.startedAt;
                    s.instance = a.instance;
                }
                AttemptDetail d = detail(a, o, m);
                long at = d.endedAt == 0 ? m.now : d.endedAt;
                if (!d.failure.isEmpty() && at >= lastFailure) {
                    lastFailure = at;
                    s.reason = d.failure;
                    s.error = d.error;
                }
            }
            if (o != null) {
                made = Math.max(
                        made, o.attempt); // it may have come and gone between the reads of attempts and of outcomes
                s.shardsSucceeded += o.is(Outcome.SUCCEEDED) ? 1 : 0;
            } else if (run.last(shard) != null && !s.running) {
                s.retryAt = earlier(s.retryAt, run.last(shard).retryAt);
            }
            s.attempts += made;
        }
    }

    /** Takes 0 for no instant. */
    private static long earlier(long x, long y) {
        return x == 0 || y == 0 ? x + y : Math.min(x, y);
    }

    /** A run with every attempt that is loaded, but without logs and steps. */
    public static RunDetail detail(Records rec, Key key, Moment m) {
        Shards run = rec.run(key);
        RunDetail detail = new RunDetail();
        detail.summary = summary(rec, key, m);
        detail.request = rec.requestFor(key);
        for (int index = 0; index < run.total; index++) {
            ShardDetail shard = new ShardDetail();
            shard.index = index;
            OutcomeRow o = run.outcome(index);
            if (o != null) {
                shard.outcome = o.outcome;
                shard.reason = o.reason;
                shard.error = o.error;
                shard.finishedAt = o.finishedAt;
                shard.result = Raw.stored(o.result);
            }
            Map<Integer, Long> dueAt = new HashMap<>(Collections.singletonMap(1, detail.summary.dueAt));
            for (AttemptRow a : run.attempts(index)) {
                AttemptDetail d = detail(a, o, m);
                long due = dueAt.getOrDefault(a.number, 0L);
                d.dueAt = due == 0 ? a.startedAt : due;
                dueAt.put(a.number + 1, a.retryAt);
                shard.attempts.add(d);
            }
            if (o != null || !shard.attempts.isEmpty()) {
                detail.shards.add(shard);
            }
        }
        return detail;
    }

    /** An attempt's own row does not tell of a success, nor of a loss that nobody has noticed yet. */
    private static AttemptDetail detail(AttemptRow a, OutcomeRow o, Moment m) {
        AttemptDetail d = new AttemptDetail();
        d.number = a.number;
        d.instance = a.instance;
        d.caller = Kind.of(a.key.part) == Kind.TIMER ? "" : a.caller;
        d.startedAt = a.startedAt;
        boolean ending = o != null && o.attempt == a.number;
        if (ending && o.is(Outcome.SUCCEEDED)) {
            return ended(d, o.finishedAt, "", "");
        }
        if (!a.failure.isEmpty()) {
            return ended(d, a.failedAt, a.failure, a.error);
        }
        if (ending && o.is(Outcome.FAILED)) {
            return ended(d, o.finishedAt, o.reason, o.error);
        }
        if (o != null) {
            return ended(d, o.finishedAt, Reason.SUPERSEDED, "");
        }
        d.running = a.live(m);
        return d.running ? d : ended(d, 0, Reason.LOST, a.lossMessage());
    }

    private static AttemptDetail ended(AttemptDetail d, long at, String failure, String error) {
        d.endedAt = at;
        d.failure = failure;
        d.error = error;
        return d;
    }
}
