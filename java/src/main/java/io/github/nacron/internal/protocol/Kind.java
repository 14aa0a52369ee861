package io.github.nacron.internal.protocol;

import java.util.stream.Stream;

/** Says why a run exists. Its prefix begins the part of the run's batch ID, and so is stored data. */
public enum Kind {
    SCHEDULED(""),
    /** Somebody asked for it. Any part of no other kind counts as this. */
    MANUAL("#manual"),
    CHILD("#child-"),
    RETRY("#retry-"),
    RERUN("#rerun-"),
    TIMER("#timer-");

    public final String prefix;

    Kind(String prefix) {
        this.prefix = prefix;
    }

    public static Kind of(String part) {
        return part.isEmpty()
                ? SCHEDULED
                : Stream.of(CHILD, RETRY, RERUN, TIMER)
                        .filter(kind -> part.startsWith(kind.prefix))
                        .findAny()
                        .orElse(MANUAL);
    }

    /** Reports whether such a run does the work of a past run. */
    public boolean makesUp() {
        return this == RETRY || this == RERUN;
    }
}
