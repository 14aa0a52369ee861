package io.github.nacron.internal.protocol;

import static com.fasterxml.jackson.annotation.JsonInclude.Include.ALWAYS;

import com.fasterxml.jackson.annotation.JsonInclude;
import java.util.Map;
import java.util.TreeMap;

/** Counts one executor's attempts at a task's timers. */
public final class Fired {
    public String taskId;

    /** The runs that it has ended, and its attempts that failed. */
    public final Map<String, Long> outcomes = new TreeMap<>(), failures = new TreeMap<>();

    @JsonInclude(ALWAYS)
    public final HistoryAnswer.Spread lateness = new HistoryAnswer.Spread(), duration = new HistoryAnswer.Spread();
}
