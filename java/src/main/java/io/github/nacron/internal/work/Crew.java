package io.github.nacron.internal.work;

import java.lang.ref.WeakReference;
import java.util.concurrent.ForkJoinPool;
import java.util.concurrent.ForkJoinWorkerThread;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * The threads that work for one attempt. Where that is safe, the handler runs in a fork-join pool of its own, so the
 * threads of its parallel streams are in the crew. So is a thread that runs a task from {@link #carry}.
 *
 * <p>A thread that a member starts is a presumed member only: it may belong to a pool that goes on to serve the
 * application's requests, so nothing may be refused to it, and it leaves the crew when the handler returns.
 */
public final class Crew {
    private static final ThreadLocal<Member> MEMBER = new InheritableThreadLocal<Member>() {
        @Override
        protected Member childValue(Member parent) {
            return parent == null ? null : new Member(parent.get(), false);
        }
    };

    /**
     * In Java 11 a fork-join thread that waits for a CompletableFuture runs tasks from the common pool meanwhile. That
     * would put the application's work in the handler's transaction. Java 8, 17, 21 and 25 are known not to do so.
     */
    private static final boolean POOL_IS_SAFE =
            !System.getProperty("java.specification.version").matches("9|1[0-6]|2[2-4]");

    /** What the members share. */
    public volatile Object shared;

    private final String name;
    private final ClassLoader loader;
    private final AtomicInteger made = new AtomicInteger();
    private volatile boolean returned;

    Crew(String name, ClassLoader loader) {
        this.name = name;
        this.loader = loader;
    }

    /** Null on a thread that works for no attempt. */
    public static Crew current() {
        Member member = MEMBER.get();
        Crew crew = member == null ? null : member.get();
        return crew == null || (crew.returned && !member.certain) ? null : crew;
    }

    /** Reports whether the current thread is a member, and not just presumed to be. */
    public static boolean isCertain() {
        Member member = MEMBER.get();
        return member != null && member.certain;
    }

    /** Makes the thread that will run the task a member of the current thread's crew, while it does. */
    public static Runnable carry(Runnable task) {
        Crew crew = current();
        if (crew == null) {
            return task;
        }
        boolean certain = isCertain();
        return () -> {
            Member own = isCertain() ? MEMBER.get() : null; // a full pool may have the caller run the task
            MEMBER.set(new Member(crew, certain));
            try {
                task.run();
            } finally {
                MEMBER.set(own);
            }
        };
    }

    /** A parallel stream gets as many threads as it would with the common pool, where its caller takes part. */
    void start(Runnable task) {
        ForkJoinPool pool = POOL_IS_SAFE
                ? new ForkJoinPool(ForkJoinPool.getCommonPoolParallelism() + 1, Worker::new, null, false)
                : null;
        Runnable handler = () -> {
            MEMBER.set(new Member(this, true));
            try {
                task.run();
            } finally {
                returned = true;
                if (pool != null) {
                    pool.shutdown();
                }
            }
        };
        if (pool == null) {
            enlist(new Thread(handler)).start();
        } else {
            pool.execute(handler);
        }
    }

    private Thread enlist(Thread thread) {
        int number = made.getAndIncrement();
        thread.setName(number == 0 ? name : name + "-" + number);
        thread.setDaemon(true);
        thread.setContextClassLoader(loader);
        return thread;
    }

    /** Weak, since a pool's thread may keep what it has inherited for ever. */
    private static final class Member extends WeakReference<Crew> {
        final boolean certain;

        Member(Crew crew, boolean certain) {
            super(crew);
            this.certain = certain;
        }
    }

    private final class Worker extends ForkJoinWorkerThread {
        Worker(ForkJoinPool pool) {
            super(pool);
            enlist(this);
        }

        @Override
        protected void onStart() {
            MEMBER.set(new Member(Crew.this, true));
        }
    }
}
