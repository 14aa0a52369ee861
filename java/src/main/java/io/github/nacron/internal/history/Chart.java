package io.github.nacron.internal.history;

import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.HistoryAnswer.Bucket;
import io.github.nacron.internal.protocol.HistoryAnswer.Stretch;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Text;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.stream.Collectors;

/** Counts outcomes by trigger time. */
final class Chart {
    private Chart() {}

    /** It leaves out the outcomes behind the horizon that are only kept for downstream steps. */
    static void read(Source source, History.ChartQuery q, long prunedBefore, HistoryAnswer answer) throws SQLException {
        long through = q.from + q.stepMs * q.buckets - 1;
        Source.Samples samples = source.samples(q.taskId, q.from, through);
        answer.chartFrom = samples.from > q.from ? samples.from : 0;
        answer.chart = new ArrayList<>();
        for (int i = 0; i < q.buckets; i++) {
            answer.chart.add(new Bucket());
            answer.chart.get(i).from = q.from + i * q.stepMs;
        }
        samples.all.stream()
                .filter(s -> s.time >= samples.from && (s.time >= prunedBefore || s.firstStart != 0))
                .forEach(s -> count(answer.chart.get((int) ((s.time - q.from) / q.stepMs)), s));
        if (q.stretches && samples.from <= through) {
            answer.stretches = source.stretches(q.taskId, samples.from, through).stream()
                    .filter(s -> s.through >= prunedBefore)
                    .sorted(Comparator.comparingLong((Stretch s) -> -s.from)
                            .thenComparing(s -> s.taskId, Text::compare))
                    .limit(Stretch.MAX)
                    .collect(Collectors.toList());
        }
    }

    private static void count(Bucket b, Source.Sample s) {
        // A shard that was carried over counts in the run that did the work.
        b.succeeded += s.outcome.equals(Outcome.SUCCEEDED) && s.attempt > 0 ? 1 : 0;
        b.failed += s.outcome.equals(Outcome.FAILED) ? 1 : 0;
        b.skipped += s.outcome.equals(Outcome.SKIPPED) ? 1 : 0;
        b.cancelled += s.outcome.equals(Outcome.CANCELLED) ? 1 : 0;
        if (s.firstStart != 0) {
            b.lateness.add(s.firstStart - Math.max(s.time, s.since));
        }
        if (s.lastStart != 0) {
            b.duration.add(s.lastEnd - s.lastStart);
        }
    }
}
