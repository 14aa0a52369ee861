package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import com.zaxxer.hikari.HikariDataSource;
import io.github.nacron.internal.spring.Lifecycle;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicInteger;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.EnumSource;

/** How many handlers run, which of them, and what is left for the application. */
class CapacityTest {
    private static final String BY_DEFAULT = "nacron.max-concurrent=", NO_DRAIN = "nacron.drain-timeout=0";

    private final CompletableFuture<Void> gate = new CompletableFuture<>();
    private final AtomicInteger arrivals = new AtomicInteger();

    /** Ignores any interrupt. */
    private void stand() {
        arrivals.incrementAndGet();
        gate.join();
    }

    /** Reports whether the job's handler has come to the gate. If not, the executor is full. */
    private boolean offer(Job job) {
        int before = arrivals.get();
        CompletableFuture<JsonNode> answer = job.send();
        Job.eventually(() -> arrivals.get() > before || answer.isDone());
        if (arrivals.get() == before) {
            Job.check(answer.join(), "busy/full");
        }
        return arrivals.get() > before;
    }

    /** Starts runs of new tasks until the executor is full, and returns how many it took. */
    private int crowd(App app) {
        int n = 0;
        while (offer(app.job((j, run) -> stand()))) {
            n++;
        }
        return n;
    }

    private static Job at(Job job, long time) {
        return job.with("triggerTime", time).with("batchId", job.task + "@" + time);
    }

    /** The next run of a task that the executor has seen to be short. A stall can make any run long. */
    private static Job provenShort(App app, Job.Body next) {
        while (true) {
            Job job = app.job((j, run) -> {
                if (j.calls.get() > 1) {
                    next.run(j, run);
                }
            });
            long began = System.nanoTime();
            job.expect("success");
            if (System.nanoTime() - began < 1_000_000_000) {
                return at(job, job.time + 1);
            }
        }
    }

    private static void follow(Job job) {
        Job.eventually(() -> job.post("trigger").has("outcome"));
        assertThat(job.recorded("outcome")).isEqualTo("succeeded");
    }

    private static int capacity(App app) {
        return app.bean(Lifecycle.class).activity().capacity();
    }

    private static void limit(Account account, int connections) {
        account.server.administer(account.server
                        .pick("ALTER USER $ WITH MAX_USER_CONNECTIONS ", "ALTER ROLE $ CONNECTION LIMIT ")
                        .replace("$", account.name)
                + connections);
    }

    private static DataSource unpooled(Account account) {
        return new LossyDriver(account.url, account.name, account.password);
    }

    /** The connections that a busy application would get from the server. */
    private static final class Host implements AutoCloseable {
        final List<Connection> taken = new ArrayList<>();

        Host(Account account) {
            try {
                while (true) {
                    taken.add(unpooled(account).getConnection());
                }
            } catch (SQLException refused) {
                assertThat(refused.getMessage()).contains("connections");
            }
        }

        @Override
        public void close() throws SQLException {
            for (Connection c : taken) {
                c.close();
            }
        }
    }

    /** Under load the slots may not look brisk in time, so it tries until they have. */
    @Test
    void runThatIsClaimedAheadAndGetsNoSlotSpendsNoRetry() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        for (boolean seen = false; !seen; ) {
            Job late = provenShort(app, (j, run) -> j.write());
            List<Job> holders = new ArrayList<>();
            while (holders.size() < capacity(app)) {
                holders.add(provenShort(app, (j, run) -> j.pause()));
            }
            holders.forEach(Job::sendUntilPaused);
            try {
                late.expect("busy/full");
            } finally {
                holders.forEach(Job::resume);
            }
            holders.forEach(CapacityTest::follow);
            seen = !app.account
                    .jdbc
                    .queryForList(
                            "SELECT 1 FROM nacron_attempt WHERE task_id = ? AND failure = 'interrupted'", late.task)
                    .isEmpty();
            assertThat(late.expect("success").path("attempt").asInt()).isEqualTo(seen ? 2 : 1);
            assertThat(late.rows()).isOne();
        }
    }

    @Test
    void handlersTakeHalfOfThePoolAndLongOnesNotAllOfThat() {
        HikariDataSource pool = Server.MYSQL.shared().hikari();
        pool.setMaximumPoolSize(10);
        try (App app = new App(Server.MYSQL.shared(), pool).start(BY_DEFAULT, NO_DRAIN)) {
            Job quick = provenShort(app, (j, run) -> stand());
            assertThat(crowd(app)).isEqualTo(4);
            assertThat(offer(quick)).isTrue();
            app.job((j, run) -> {}).with("timeoutMs", 1000).expect("busy/full");
            Job.eventually(() -> pool.getHikariPoolMXBean().getActiveConnections() == 6);
        } finally {
            gate.complete(null);
        }
    }

    @Test
    void theLedgersReadsTakeTwoConnectionsOfASmallPool() throws Exception {
        HikariDataSource pool = Server.POSTGRES.shared().hikari();
        try (App app = new App(Server.POSTGRES.shared(), pool).start("nacron.max-concurrent=2")) {
            app.job((j, run) -> {}).expect("success");
            List<Connection> all = new ArrayList<>();
            while (all.size() < App.POOL - 1) {
                all.add(pool.getConnection());
            }
            List<CompletableFuture<App.Reply>> replies = new ArrayList<>();
            for (String route : new String[] {"sync", "sync", "sync", "history", "history"}) {
                replies.add(CompletableFuture.supplyAsync(
                        () -> app.send("/internal/task/" + route, "{}", App.SECRET), work -> new Thread(work).start()));
            }
            Job.eventually(() -> Thread.getAllStackTraces().values().stream()
                            .filter(stack -> Arrays.toString(stack).contains("Budget.enter"))
                            .count()
                    >= 3);
            Job.eventually(() -> pool.getHikariPoolMXBean().getThreadsAwaitingConnection() == 2);
            for (Connection c : all) {
                c.close();
            }
            replies.forEach(reply -> assertThat(reply.join().status).isEqualTo(200));
        }
    }

    @Test
    void aShortTaskIsKnownAfterARestart() {
        Account account = Server.POSTGRES.shared();
        Job earlier;
        try (App before = new App(account).start()) {
            earlier = provenShort(before, (j, run) -> {});
        }
        try (App app = new App(account).start("nacron.max-concurrent=2", "nacron.env=" + earlier.app.env, NO_DRAIN)) {
            assertThat(crowd(app)).isOne();
            String trigger = earlier.request();
            Job.eventually(() ->
                    app.send("/internal/task/trigger", trigger, App.SECRET).body.contains("succeeded"));
            app.job((j, run) -> {}).expect("busy/full");
        } finally {
            gate.complete(null);
        }
    }

    @Test
    void aLongRunCanBeSkippedThroughTheKeptSlot() {
        try (App app = new App(Server.POSTGRES.shared()).start("nacron.max-concurrent=2", NO_DRAIN)) {
            Job job = app.job((j, run) -> stand()).with("overlap", "skip");
            assertThat(offer(job)).isTrue();
            at(job, job.time + 1).expect("skipped/overlap");
        } finally {
            gate.complete(null);
        }
    }

    @Test
    void anAbandonedHandlerKeepsItsSlotAndNoShutdownWaitsForIt() {
        try (App app = new App(Server.POSTGRES.shared()).start("nacron.max-concurrent=1", "nacron.drain-timeout=1h")) {
            for (String handler : new String[] {"transactional", "stepped"}) {
                Job job = new Job(app, handler, (j, run) -> j.pause()), next = app.job((j, run) -> {});
                CompletableFuture<JsonNode> answer = job.sendUntilPaused();
                job.cancel();
                answer.join();
                next.expect("busy/full");
                job.resume();
                follow(next);
            }
            Job last = app.job((j, run) -> stand());
            assertThat(offer(last)).isTrue();
            last.cancel();
        } finally {
            gate.complete(null);
        }
    }

    @Test
    void anAbandonedBroadcastHoldsItsTask() {
        try (App app = new App(Server.POSTGRES.shared()).start("nacron.drain-timeout=1h")) {
            AtomicInteger timeouts = new AtomicInteger();
            Job job = app.stepped((j, run) -> {
                        if (j.calls.get() == 1) {
                            try {
                                Thread.sleep(60_000);
                            } catch (InterruptedException ignored) {
                                timeouts.incrementAndGet();
                            }
                            stand();
                        }
                    })
                    .with("broadcast", true)
                    .with("timeoutMs", 500)
                    .with("retryCount", 3);
            long time = System.currentTimeMillis();
            at(job, time).expect("running");
            Job.eventually(() -> timeouts.get() == 1);
            at(job, time + 1).expect("busy/queued");
            at(job, time + 2).with("overlap", "skip").expect("skipped/overlap");
            at(job, time + 3).with("overlap", "replace").expect("running");
            at(job, time + 4).expect("running");
            at(job, time + 5).with("overlap", "queue").expect("busy/queued");
            assertThat(job.calls).hasValue(1);
            gate.complete(null);
            Job.eventually(() -> job.calls.get() == 2);
        } finally {
            gate.complete(null);
        }
    }

    @ParameterizedTest
    @EnumSource(Server.class)
    void handlersStayWellInsideWhatTheServerHasLeft(Server server) throws SQLException {
        try (Account account = new Account(server)) {
            limit(account, 20);
            try (App app = new App(account, unpooled(account)).start(BY_DEFAULT, NO_DRAIN)) {
                assertThat(crowd(app)).isBetween(3, 6);
                try (Host host = new Host(account)) {
                    assertThat(host.taken).hasSizeGreaterThanOrEqualTo(10);
                }
            } finally {
                gate.complete(null);
            }
        }
    }

    @Test
    void aShortTaskStartsAfterTheServersRoomHasShrunkBelowTheLongWork() {
        try (Account account = new Account(Server.POSTGRES)) {
            limit(account, 30);
            try (App app = new App(account, unpooled(account)).start(BY_DEFAULT, NO_DRAIN)) {
                Job quick = provenShort(app, (j, run) -> stand());
                int slow = crowd(app);
                limit(account, slow + 10);
                Job.eventually(() -> capacity(app) <= slow);
                assertThat(offer(quick)).isTrue();
                assertThat(crowd(app)).isZero();
            } finally {
                gate.complete(null);
            }
        }
    }

    @ParameterizedTest
    @CsvSource({"MYSQL,transactional,false", "POSTGRES,stepped,false", "MARIADB,transactional,true"})
    void aRefusedConnectionSpendsNoRetryAndLowersTheCapForAWhile(Server server, String handler, boolean broadcast)
            throws SQLException {
        try (Account account = new Account(server)) {
            limit(account, 20);
            try (App app = new App(account, unpooled(account)).start("nacron.max-concurrent=32")) {
                app.job((j, run) -> {}).expect("success");
                Job job = new Job(app, handler, (j, run) -> {
                    if (handler.equals("stepped")) {
                        run.step("write", j::write);
                    } else {
                        j.write();
                    }
                });
                try (Host host = new Host(account)) {
                    assertThat(host.taken).isNotEmpty();
                    at(job, System.currentTimeMillis())
                            .with("broadcast", broadcast)
                            .expect(broadcast ? "running" : "failure/interrupted");
                    Job.eventually(() -> capacity(app) == 0);
                }
                if (!broadcast) {
                    follow(job);
                }
                Job.eventually(() -> job.rows() == 1 && capacity(app) >= 4);
            }
        }
    }
}
