package io.github.nacron.internal.logs;

/** A logging system's way to {@link Capture}. It sees each line on the thread that logs it, and changes none. */
interface Tap {
    /** Puts the tap in, or back in if the application has thrown it out. */
    void open();

    /** Leaves the logging system as it would be without the starter. */
    void close();
}
