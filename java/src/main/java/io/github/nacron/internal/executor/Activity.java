package io.github.nacron.internal.executor;

import java.util.List;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntSupplier;

/** What an executor does, for whoever measures it. */
public final class Activity {
    public interface Listener {
        /** The result is "success", or the reason of the failure. */
        void attempted(String handler, String result, long millis);

        void declined(String reason);
    }

    public final List<Listener> listeners = new CopyOnWriteArrayList<>();
    /** The handlers at work, abandoned ones included. */
    public final AtomicInteger running = new AtomicInteger();

    volatile IntSupplier capacity = () -> 0;

    /** The most handlers that may be at work now. */
    public int capacity() {
        return capacity.getAsInt();
    }

    void attempted(Handler handler, String result, long millis) {
        listeners.forEach(l -> l.attempted(handler.name, result, millis));
    }
}
