package io.github.nacron.internal.work;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.ScheduledThreadPoolExecutor;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.concurrent.atomic.AtomicLong;

/** All of one executor's threads. They are daemons, so that a handler which never ends does not keep the JVM alive. */
public final class Threads implements AutoCloseable {
    private final ClassLoader loader;
    private final AtomicLong made = new AtomicLong();
    private final ExecutorService workers =
            Executors.newCachedThreadPool(task -> create("worker-" + made.incrementAndGet(), task));
    private final ScheduledThreadPoolExecutor timer =
            new ScheduledThreadPoolExecutor(1, task -> create("timer", task), (task, pool) -> {});
    /**
     * Makes the others. A thread inherits thread-locals from its maker, and one of a handler's, such as the key of a
     * routing data source, would send later attempts and the ledger to another database.
     */
    private final ScheduledThreadPoolExecutor maker = new ScheduledThreadPoolExecutor(1, task -> make("maker", task));

    public Threads(ClassLoader loader) {
        this.loader = loader;
        maker.prestartCoreThread();
        timer.setRemoveOnCancelPolicy(true);
    }

    public Thread start(String name, Runnable task) {
        Thread thread = create(name, task);
        thread.start();
        return thread;
    }

    /** Runs application code on a new thread, with a {@link Crew} of its own. */
    void startCrew(String name, Runnable task) {
        CompletableFuture.runAsync(() -> new Crew("nacron-" + name, loader).start(task), maker)
                .join();
    }

    private Thread create(String name, Runnable task) {
        return CompletableFuture.supplyAsync(() -> make(name, task), maker).join();
    }

    private Thread make(String name, Runnable task) {
        Thread thread = new Thread(task, "nacron-" + name);
        thread.setDaemon(true);
        thread.setContextClassLoader(loader);
        return thread;
    }

    /** Runs a task of the starter's own, on a thread that no application code has used. */
    public void run(Runnable task) {
        workers.execute(task);
    }

    public Future<?> submit(Runnable task) {
        return workers.submit(task);
    }

    public Future<?> after(long millis, Runnable task) {
        return timer.schedule(() -> run(task), millis, TimeUnit.MILLISECONDS);
    }

    /** Waits for the future, whatever its result and through interrupts, and reports whether it is done. */
    public static boolean await(CompletableFuture<?> future, long millis) {
        long deadline = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        boolean interrupted = false;
        while (!future.isDone() && deadline - System.nanoTime() > 0) {
            try {
                future.get(deadline - System.nanoTime(), TimeUnit.NANOSECONDS);
            } catch (InterruptedException e) {
                interrupted = true;
            } catch (ExecutionException | TimeoutException e) {
                break;
            }
        }
        if (interrupted) {
            Thread.currentThread().interrupt();
        }
        return future.isDone();
    }

    public static void pause(long millis) {
        await(new CompletableFuture<>(), millis);
    }

    /** A clock for lengths of time. */
    public static long millis() {
        return TimeUnit.NANOSECONDS.toMillis(System.nanoTime());
    }

    @Override
    public void close() {
        timer.shutdownNow();
        workers.shutdown();
        maker.shutdown();
    }
}
