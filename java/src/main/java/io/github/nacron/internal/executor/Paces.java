package io.github.nacron.internal.executor;

import io.github.nacron.internal.protocol.Trigger;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** What is known of how long the runs of the tasks and methods that were seen last take. Its owner guards it. */
final class Paces {
    /** The longest that a run of a short task takes. */
    static final long SHORT_MS = 1000;
    /** Bounds each of the two generations of scores. A task that is forgotten is looked up in the ledger. */
    private static final int MAX_SCORES = 10_000;

    enum Pace {
        UNKNOWN,
        SHORT,
        LONG
    }

    /** A score is above 0 for short, and below 0 for long. */
    private Map<String, Integer> recent = new HashMap<>(), older = new HashMap<>();

    /** No task ID has a space. */
    private static String methodKey(Trigger t) {
        return " " + t.executorMethod;
    }

    private int score(String key) {
        return recent.getOrDefault(key, older.getOrDefault(key, 0));
    }

    private void set(String key, int score) {
        if (recent.size() >= MAX_SCORES) {
            older = recent;
            recent = new HashMap<>();
        }
        recent.put(key, score);
    }

    /** A task that has been short three times stays so through one long run, which may be the database's fault. */
    private void add(String key, long millis) {
        int score = score(key);
        if (millis <= SHORT_MS) {
            set(key, score == -1 ? 1 : Math.min(score + 1, 3));
        } else {
            set(key, score == 3 ? 1 : -2);
        }
    }

    void record(Trigger t, long millis) {
        add(t.taskId, millis);
        add(methodKey(t), millis);
    }

    /** Takes the lengths of a task's earlier runs, oldest first. There may be none. */
    void introduce(String taskId, List<Long> runs) {
        if (!knows(taskId)) {
            set(taskId, 0);
            runs.forEach(millis -> add(taskId, millis));
        }
    }

    boolean knows(String taskId) {
        return recent.containsKey(taskId) || older.containsKey(taskId);
    }

    Pace of(Trigger t) {
        Pace pace = by(t.taskId);
        return pace == Pace.UNKNOWN && t.timeoutMs > 0 && t.timeoutMs <= SHORT_MS ? Pace.SHORT : pace;
    }

    Pace ofMethod(Trigger t) {
        return by(methodKey(t));
    }

    private Pace by(String key) {
        int score = score(key);
        return score > 0 ? Pace.SHORT : score < 0 ? Pace.LONG : Pace.UNKNOWN;
    }
}
