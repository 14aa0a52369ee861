package io.github.nacron.node;

import io.github.nacron.NacronTask;
import io.github.nacron.NacronTimers;
import io.github.nacron.Run;
import java.time.Instant;
import java.util.Collections;
import java.util.List;
import java.util.UUID;
import java.util.concurrent.ThreadLocalRandom;
import org.slf4j.LoggerFactory;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.event.EventListener;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;
import org.springframework.transaction.support.TransactionTemplate;

/** The handlers and callers of e2e/faults/node/timers.go, which explains them. */
@Component
@ConditionalOnProperty("faults.timers")
class FaultTimers {
    static class Params {
        public int call, takesMs, polls;
        public boolean fail;
    }

    private final JdbcTemplate jdbc;
    private final NacronTimers timers;
    private final TransactionTemplate transactions;

    FaultTimers(JdbcTemplate jdbc, NacronTimers timers, TransactionTemplate transactions) {
        this.jdbc = jdbc;
        this.timers = timers;
        this.transactions = transactions;
    }

    @NacronTask("fireOne")
    void fireOne(Run run, Params p) {
        fireMany(Collections.singletonList(run), Collections.singletonList(p));
    }

    @NacronTask("fireMany")
    void fireMany(List<Run> runs, List<Params> params) {
        long began = System.currentTimeMillis();
        int takesMs = 0;
        for (int i = 0; i < runs.size(); i++) {
            Run run = runs.get(i);
            Params p = params.get(i);
            jdbc.update(
                    "INSERT INTO work_of_timers VALUES (?, ?, ?, ?, ?, ?, 'Java', ?)",
                    run.getTaskId(),
                    run.getKey(),
                    p.call,
                    run.getBatchId(),
                    run.getTriggerTime().toEpochMilli(),
                    began,
                    runs.size());
            if (p.polls > 0) {
                Params next = new Params();
                next.call = p.call + 1;
                next.polls = p.polls - 1;
                call(run.getTaskId(), run.getKey(), nextBeat(), next);
            }
            if (p.fail && run.getAttempt() == 1) {
                throw new IllegalStateException("failing on purpose");
            }
            takesMs = Math.max(takesMs, p.takesMs);
        }
        Traps.pass("inside");
        Node.sleep(takesMs);
    }

    /** Sets the timer, or cancels it if at is 0. */
    private void call(String task, String key, long at, Params p) {
        int found = 0;
        if (at != 0) {
            timers.schedule(task, key, Instant.ofEpochMilli(at), p);
        } else if (timers.unschedule(task, key)) {
            found = 1;
        }
        Integer saw = jdbc.queryForObject(
                "SELECT COALESCE(MAX(call_no), 0) FROM work_of_timers WHERE timer_key = ?", Integer.class, key);
        jdbc.update("INSERT INTO work_of_calls VALUES (?, ?, ?, ?, ?, ?, 'Java')", task, key, p.call, at, found, saw);
    }

    @EventListener(ApplicationReadyEvent.class)
    void startCallers() {
        for (int i = 0; i < 6; i++) {
            String task = i % 2 == 0 ? "timer-one" : "timer-many";
            Thread caller = new Thread(() -> {
                while (true) {
                    raceKey(task, UUID.randomUUID().toString());
                }
            });
            caller.setDaemon(true);
            caller.start();
        }
    }

    private void raceKey(String task, String key) {
        for (int n = 0, calls = anyOf(1, 2, 3); n < calls; n++) {
            long pause = nextBeat() - System.currentTimeMillis();
            Node.sleep(pause + ThreadLocalRandom.current().nextInt(120));
            long at = n == 0 || oneIn(2) ? nextBeat() + anyOf(0, 0, 0, 1000) : 0;
            Params p = new Params();
            p.call = 10 * (n + 1);
            p.takesMs = anyOf(0, 0, 40, 40, 1100);
            p.fail = task.equals("timer-many") && oneIn(10);
            p.polls = anyOf(0, 0, 0, 0, 2);
            try {
                transactions.executeWithoutResult(transaction -> {
                    call(task, key, at, p);
                    if (oneIn(6)) {
                        Node.sleep(1300);
                    }
                    if (oneIn(5)) {
                        transaction.setRollbackOnly();
                    }
                });
            } catch (RuntimeException e) {
                LoggerFactory.getLogger(getClass()).info("call {} for {} has failed: {}", p.call, key, e.toString());
            }
        }
    }

    private static long nextBeat() {
        return System.currentTimeMillis() / 1000 * 1000 + 1040;
    }

    private static boolean oneIn(int n) {
        return ThreadLocalRandom.current().nextInt(n) == 0;
    }

    private static int anyOf(int... choices) {
        return choices[ThreadLocalRandom.current().nextInt(choices.length)];
    }
}
