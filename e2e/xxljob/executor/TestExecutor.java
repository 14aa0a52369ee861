import com.xxl.job.core.executor.XxlJobExecutor;
import java.io.PrintStream;
import java.net.NetworkInterface;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Collections;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;

/** An XXL-JOB executor that knows nothing of Nacron. Its arguments are ADMINS APP PORT LOG_DIR. */
public final class TestExecutor {
    private static final PrintStream OUT = new PrintStream(System.out, true, StandardCharsets.UTF_8);
    private static final AtomicInteger FLAKY_CALLS = new AtomicInteger();
    private static final Result DONE = new Result(200, null);

    record Result(int code, String message) {}

    interface Job {
        Result run(String param) throws Exception;
    }

    private TestExecutor() {}

    public static void main(String[] args) throws Exception {
        for (NetworkInterface link : Collections.list(NetworkInterface.getNetworkInterfaces())) {
            if (!link.isLoopback()) {
                throw new IllegalStateException(
                        "it would listen on " + link.getName() + " and accept scripts: use a network namespace");
            }
        }
        XxlJobExecutor executor = new XxlJobExecutor();
        executor.setAdminAddresses(args[0]);
        executor.setAppname(args[1]);
        executor.setIp("127.0.0.1");
        executor.setPort(Integer.parseInt(args[2]));
        executor.setLogPath(args[3]);
        executor.setAccessToken(System.getenv("XXL_JOB_TOKEN"));
        register("echo", param -> new Result(200, param));
        register("shard", param -> DONE);
        register("odd", param -> new Result(201, "created"));
        register("tick", TestExecutor::tick);
        register("flaky", TestExecutor::flaky);
        register("hold", TestExecutor::hold);
        register("deaf", TestExecutor::deaf);
        executor.start();
        Runtime.getRuntime().addShutdownHook(new Thread(executor::destroy));
        Thread.currentThread().join();
    }

    /** Each call leaves a mark, both in the job's log and on standard output, that no other call shares. */
    private static void register(String name, Job job) {
        Core.register(name, param -> {
            String mark = "call-" + UUID.randomUUID();
            Core.log(mark);
            int thread = System.identityHashCode(Thread.currentThread());
            OUT.printf("began %s %s shard=%s thread=%d%n", name, mark, Core.shard(), thread);
            return job.run(param);
        });
    }

    private static Result tick(String param) throws InterruptedException {
        Thread.sleep(300);
        return DONE;
    }

    /** Fails in both of the ways that a handler can, and then succeeds. */
    private static Result flaky(String param) {
        return switch (FLAKY_CALLS.incrementAndGet()) {
            case 1 -> throw new IllegalStateException("余额不足");
            case 2 -> new Result(500, "the bank said no");
            default -> DONE;
        };
    }

    /** Waits until the file exists. */
    private static Result hold(String file) throws InterruptedException {
        Core.log("等待 <b>" + file + "</b>");
        try {
            while (!Files.exists(Path.of(file))) {
                Thread.sleep(100);
            }
        } catch (InterruptedException e) {
            OUT.println("interrupted " + file);
            throw e;
        }
        Core.log("released");
        return DONE;
    }

    /** Goes on waiting after an interrupt, as a JDBC call does. */
    private static Result deaf(String file) {
        while (true) {
            try {
                return hold(file);
            } catch (InterruptedException e) {
                Core.log("goes on");
            }
        }
    }
}
