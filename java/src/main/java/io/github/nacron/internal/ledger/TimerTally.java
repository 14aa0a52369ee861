package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.Fired;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Outcome;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Timers;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;

/** Counts this process's attempts at timers, since no dispatcher hears their answers. */
final class TimerTally {
    private final Map<String, Fired> tasks = new TreeMap<>(Text::compare);

    /** A task beyond the limit is not counted. */
    private Fired of(String taskId) {
        Fired fired = tasks.get(taskId);
        if (fired == null) {
            fired = new Fired();
            fired.taskId = taskId;
            if (tasks.size() < Timers.MAX_TASKS) {
                tasks.put(taskId, fired);
            }
        }
        return fired;
    }

    synchronized void ended(String taskId, List<String> outcomes) {
        outcomes.forEach(outcome -> of(taskId).outcomes.merge(outcome, 1L, Long::sum));
    }

    synchronized void attempted(Attempt a, long due) {
        Fired fired = of(a.trigger.taskId);
        boolean succeeded = a.answer.status.equals(Answer.SUCCESS);
        fired.duration.add(a.answer.durationMs);
        if (a.row.number == 1) {
            fired.lateness.add(a.row.startedAt - due);
        }
        if (succeeded || (a.answer.outcome.equals(Outcome.FAILED) && a.answer.status.equals(Answer.FAILURE))) {
            fired.outcomes.merge(a.answer.outcome, 1L, Long::sum);
        }
        if (a.answer.status.equals(Answer.FAILURE)) {
            fired.failures.merge(a.answer.reason, 1L, Long::sum);
        }
    }

    /** A copy, which later attempts do not change. */
    synchronized List<Fired> all() {
        return Arrays.asList(Json.read(Json.write(tasks.values()), Fired[].class));
    }
}
