package io.github.nacron.node;

import io.github.nacron.NacronTask;
import io.github.nacron.Run;
import java.lang.management.ManagementFactory;
import java.sql.Connection;
import java.sql.PreparedStatement;
import java.sql.SQLException;
import org.springframework.context.annotation.Profile;
import org.springframework.dao.DataAccessException;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;

/** The handlers of e2e/faults/node. Those that a rolling restart adds are left to the Go executors. */
@Component
@Profile("!console")
class FaultTasks {
    static class Params {
        public int slowMs, takesMs, steps;
        public boolean fail, failFirst;
    }

    private static final String LOCK = "INSERT INTO contended (name) VALUES (?)";

    private final JdbcTemplate jdbc;

    FaultTasks(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    private void record(Run run, int step) {
        jdbc.update(
                "INSERT INTO work (task_id, trigger_time, shard, attempt, step, written_at) VALUES (?, ?, ?, ?, ?, ?)",
                run.getTaskId(),
                run.getTriggerTime().toEpochMilli(),
                run.getShardIndex(),
                run.getAttempt(),
                step,
                System.currentTimeMillis());
    }

    @NacronTask("work")
    void work(Run run, Params p) {
        record(run, 0);
        Traps.pass("inside");
        Node.sleep(p.takesMs + (run.getTriggerTime().getEpochSecond() % 10 == 0 ? p.slowMs : 0));
        if (p.fail || (p.failFirst && run.getAttempt() == 1)) {
            throw new IllegalStateException("failing on purpose");
        }
        run.setResult(run.getShardIndex());
    }

    @NacronTask("new0")
    void first(Run run, Params p) {
        work(run, p);
    }

    @NacronTask("copy")
    void copy(Run run) {
        record(
                run,
                Integer.parseInt(ManagementFactory.getRuntimeMXBean().getName().split("@")[0]));
    }

    @NacronTask("child")
    void child(Run run) {
        String parent = run.getParentBatchId() + " " + run.getParentResults(Integer.class);
        if (!parent.equals("sharded@" + run.getTriggerTime().toEpochMilli() + " [0, 1, 2, 3]")) {
            throw new IllegalStateException("the parent is " + parent);
        }
        record(run, 0);
    }

    @NacronTask(value = "steps", transactional = false)
    void steps(Run run, Params p) {
        for (int i = 0; i < p.steps; i++) {
            int step = i;
            run.step(String.valueOf(step), () -> {
                if (step == p.steps / 2) {
                    Traps.pass("midway");
                }
                record(run, step);
            });
        }
    }

    /** Its first attempt loses a real deadlock, ignores the error and goes on. */
    @NacronTask(value = "deadlock", repeatableWrites = "contended") // the rival writes there
    void swallowDeadlock(Run run) throws SQLException {
        if (run.getAttempt() == 1) {
            loseDeadlock(run.getBatchId() + "/");
        }
        record(run, 0);
    }

    /** MySQL ends the lighter transaction, and PostgreSQL the one that has waited longer. */
    private void loseDeadlock(String stem) throws SQLException {
        try (Connection rival = jdbc.getDataSource().getConnection();
                PreparedStatement lock = rival.prepareStatement(LOCK)) {
            rival.setAutoCommit(false);
            jdbc.update(LOCK, stem + 0);
            for (int n = 1; n < 10; n++) {
                lock.setString(1, stem + n);
                lock.execute();
            }
            lock.setString(1, stem + 0);
            java.util.concurrent.FutureTask<Boolean> closeCycle = new java.util.concurrent.FutureTask<>(() -> {
                Node.sleep(50);
                return lock.execute();
            });
            new Thread(closeCycle).start();
            try {
                jdbc.update(LOCK, stem + 1);
                throw new IllegalStateException("it was the rival that lost the deadlock");
            } catch (DataAccessException swallowed) {
                while (!closeCycle.isDone()) {
                    Node.sleep(5);
                }
            } finally {
                rival.rollback();
            }
        }
    }
}
