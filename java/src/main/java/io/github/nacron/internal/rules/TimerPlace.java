package io.github.nacron.internal.rules;

/** A place among a task's waiting timers. The key is empty for the first that is due then. */
public final class TimerPlace {
    public final long due;
    public final String key;

    public TimerPlace(long due, String key) {
        this.due = due;
        this.key = key;
    }
}
