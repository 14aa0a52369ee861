package io.github.nacron.internal.rules;

import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer.InstantRun;
import java.util.ArrayList;
import java.util.List;
import java.util.TreeSet;

/** Answers a sync's question for every run at some instants, by which a dispatcher judges the steps of a workflow. */
final class Instants {
    private Instants() {}

    /** A request counts before it has started, or a step would be skipped for a failure whose retry is on its way. */
    static List<InstantRun> view(Sync.Entry sync, Records rec) {
        TreeSet<Long> asked = new TreeSet<>(sync.instants);
        List<InstantRun> runs = new ArrayList<>();
        rec.split().forEach((key, own) -> {
            InstantRun found = describe(own.run(key), sync.results);
            Long instant = asked.ceiling(key.time);
            if (Kind.of(key.part) != Kind.TIMER && instant != null && instant <= found.through) {
                runs.add(found);
            }
        });
        return runs.isEmpty() ? null : runs;
    }

    private static InstantRun describe(Shards run, boolean withResults) {
        InstantRun found = new InstantRun();
        found.triggerTime = run.key.time;
        found.through = run.key.time;
        found.part = run.key.part;
        found.startedAt = run.attempted().stream()
                .mapToLong(shard -> run.attempts(shard).get(0).startedAt)
                .min()
                .orElse(0);
        OutcomeRow o = run.overall();
        if (o != null) {
            found.through = o.through;
            found.outcome = o.outcome;
            found.reason = o.reason;
            found.finishedAt = run.finishedAt();
            found.cause = o.attempt == 0 ? o.error : ""; // any other error is a handler's, and could pass for a cause
            found.results = withResults && o.is(Outcome.SUCCEEDED) ? run.results() : null;
        }
        return found;
    }
}
