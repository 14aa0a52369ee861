package io.github.nacron.internal.history;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.HistoryAnswer.AttemptDetail;
import io.github.nacron.internal.protocol.HistoryAnswer.RunDetail;
import io.github.nacron.internal.protocol.HistoryAnswer.RunSummary;
import io.github.nacron.internal.protocol.HistoryAnswer.ShardDetail;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.rules.Summaries;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;

/** Answers one query of the history. */
public final class HistoryReader {
    /** How much of an error is given where there are many. */
    private static final int BRIEF_BYTES = 512;

    private final Source source;
    /** Leases are judged by the time before the records are read, or a slow read would find that they have run out. */
    private final Moment moment;

    private final HistoryAnswer answer = new HistoryAnswer();

    private HistoryReader(Source source) throws SQLException {
        this.source = source;
        moment = source.moment();
    }

    public static HistoryAnswer read(Source source, History query) throws SQLException {
        return new HistoryReader(source).read(query);
    }

    private HistoryAnswer read(History q) throws SQLException {
        if (q.runs != null) {
            readRuns(q.runs);
        }
        if (q.recent != null) {
            answer.recent = summaries(q.recent.taskIds.stream()
                    .distinct()
                    .sorted(Text::compare)
                    .map(id -> new Walk(id, q.recent.count).roughly(q.recent.timers))
                    .collect(Collectors.toList()));
        }
        if (!q.run.isEmpty()) {
            answer.run = readRun(BatchId.parse(q.run));
        }
        if (q.chart != null) {
            Chart.read(source, q.chart, moment.prunedBefore, answer);
        }
        if (q.notes != null) {
            answer.notes = source.notes(q.notes);
        }
        Moment after = source.moment(); // so that a run which was pruned meanwhile is behind the horizon
        answer.now = after.now;
        answer.prunedBefore = after.prunedBefore;
        answer.ledger = source.id();
        return answer;
    }

    /** A batch ID marks the place where a page ends. It need not be that of a run. */
    private void readRuns(History.RunsQuery q) throws SQLException {
        Walk walk = new Walk(q.taskId, q.limit);
        Source.Window w = walk.window;
        w.from = q.from;
        w.outcome = q.outcome;
        w.timers = q.timers;
        if (q.to != 0) {
            w.before = Key.at(q.to + 1);
        }
        if (!q.before.isEmpty()) {
            w.before = Collections.min(Arrays.asList(w.before, Key.of(BatchId.parse(q.before))));
        }
        answer.runs = summaries(Collections.singletonList(walk)).getOrDefault(q.taskId, new ArrayList<>());
        answer.runs.removeIf(s -> !q.outcome.isEmpty() && !s.outcome.equals(q.outcome));
        answer.next = walk.done ? null : BatchId.of(q.taskId, w.before.time, w.before.part);
    }

    /** The runs that the walks find, by task and newest first. */
    private Map<String, List<RunSummary>> summaries(List<Walk> walks) throws SQLException {
        Walk.find(source, walks);
        return summarize(walks);
    }

    /** Those of a task's runs that have a record. They have one shard each, and come newest first. */
    public static List<RunSummary> summaries(Source source, String taskId, List<Key> runs) throws SQLException {
        return new HistoryReader(source)
                .summarize(Collections.singletonList(Walk.of(taskId, runs)))
                .getOrDefault(taskId, new ArrayList<>());
    }

    private Map<String, List<RunSummary>> summarize(List<Walk> walks) throws SQLException {
        Map<String, List<RunSummary>> all = new TreeMap<>();
        for (Map<String, List<Key>> keys : Walk.portions(walks)) {
            for (Records rec : source.load(keys).values()) {
                Map<Key, Records> runs = rec.split();
                for (Key key : keys.get(rec.taskId)) {
                    if (runs.containsKey(key)) { // unless it was pruned just now
                        RunSummary s = Summaries.summary(runs.get(key), key, moment);
                        s.error = brief(s.error);
                        if (!isOnlyKept(s)) {
                            all.computeIfAbsent(rec.taskId, id -> new ArrayList<>())
                                    .add(s);
                        }
                    }
                }
            }
        }
        return all;
    }

    /**
     * Reports whether all that is left of a run is an outcome that the pruner keeps for downstream steps. It would show as a
     * run with no attempt, and make the time after it look like a gap.
     */
    private boolean isOnlyKept(RunSummary s) {
        return !s.outcome.isEmpty() && s.startedAt == 0 && Math.max(s.triggerTime, s.finishedAt) < moment.prunedBefore;
    }

    private RunDetail readRun(BatchId id) throws SQLException {
        RunDetail run = detail(id.taskId, Key.of(id));
        if (run != null || !id.part.isEmpty()) {
            return run;
        }
        // A window with no instant in it has only the stretch that reaches it.
        Source.Window w = new Source.Window(id.taskId);
        w.from = id.time;
        w.before = Key.at(id.time);
        List<Source.Entry> stretch = source.list(Collections.singletonList(w)).get(0).entries;
        return stretch.isEmpty() ? null : detail(id.taskId, stretch.get(0).key);
    }

    /** Null if there is no such run. */
    private RunDetail detail(String taskId, Key key) throws SQLException {
        Source.RunRecords stored = source.run(taskId, key);
        Key whole = stored.records.attempts.stream()
                .map(a -> a.key)
                .filter(own ->
                        Kind.of(key.part) == Kind.TIMER && own.part.equals(key.part)) // its ID may have another time
                .findFirst()
                .orElse(key.whole());
        Records rec = stored.records.split().get(whole);
        if (rec == null) {
            return null;
        }
        RunDetail run = Summaries.detail(rec, whole, moment);
        if (isOnlyKept(run.summary)) {
            return null;
        }
        for (ShardDetail shard : run.shards) {
            List<AttemptDetail> attempts = shard.attempts;
            shard.steps = stored.steps.getOrDefault(shard.index, 0);
            if (shard.index != key.shard) {
                attempts.subList(0, Math.max(0, attempts.size() - 1)).clear();
                attempts.forEach(a -> a.error = brief(a.error));
                shard.error = brief(shard.error);
                continue;
            }
            if (attempts.size() > 1 + History.MAX_ATTEMPTS) {
                attempts.subList(1, attempts.size() - History.MAX_ATTEMPTS).clear();
            }
            attempts.forEach(a -> a.log = stored.logs.getOrDefault(a.number, ""));
        }
        return run;
    }

    private static String brief(String text) {
        return Text.bytes(text) <= BRIEF_BYTES ? text : Text.clip(text, BRIEF_BYTES - 3) + "\u2026";
    }
}
