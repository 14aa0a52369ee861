package io.github.nacron.internal.work;

import io.github.nacron.internal.protocol.Reason;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Future;
import java.util.function.Consumer;

/** Watches one attempt's handler, and does not wait for one that ignores its interrupt. */
public final class Supervisor {
    private final Threads threads;
    private final CompletableFuture<Failure> stopped = new CompletableFuture<>();
    private volatile CompletableFuture<?> returned = CompletableFuture.completedFuture(null);
    private Future<?> limit;

    public Supervisor(Threads threads) {
        this.threads = threads;
    }

    /** Says why the attempt must end. The first cause counts. */
    public void stop(Failure cause) {
        stopped.complete(cause);
    }

    /** Null until it is stopped. */
    public Failure cause() {
        return stopped.getNow(null);
    }

    /** Once {@link #run} has ended, this completes when the work has too. That is later if it ignores its interrupt. */
    public CompletableFuture<?> returned() {
        return returned;
    }

    /** Stops it after that long, in place of any earlier limit. 0 is no limit. */
    public synchronized void limit(long millis, Failure cause) {
        if (limit != null) {
            limit.cancel(false);
        }
        limit = millis == 0 || stopped.isDone() ? null : threads.after(millis, () -> stop(cause));
    }

    public void timeOutAfter(long millis) {
        limit(
                millis,
                new Failure(Reason.TIMEOUT, "timeout: the handler took longer than the task's timeoutMs of " + millis));
    }

    /**
     * Runs the work until it ends or is stopped, and returns its failure or the cause. If it is stopped, {@code fence}
     * is called before the interrupt. The thread is new, so that no interrupt or thread-local outlives an attempt.
     */
    public Failure run(String name, Work work, Consumer<Failure> fence) {
        CompletableFuture<Failure> ended = new CompletableFuture<>();
        CompletableFuture<Thread> thread = new CompletableFuture<>();
        threads.startCrew(name, () -> {
            thread.complete(Thread.currentThread());
            try {
                ended.complete(stopped.isDone() ? cause() : Failure.in(work));
            } finally {
                ended.complete(new Failure(Reason.PANIC, "the handler threw something that could not be described"));
            }
        });
        returned = ended;
        CompletableFuture.anyOf(ended, stopped).join();
        boolean inTime = stopped.complete(new Failure(Reason.ERROR, "the attempt has ended"));
        limit(0, null);
        fence.accept(cause());
        if (inTime) {
            return ended.join();
        }
        thread.thenAccept(Thread::interrupt);
        return cause();
    }
}
