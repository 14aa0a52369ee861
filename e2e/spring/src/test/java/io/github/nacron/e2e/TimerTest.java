package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;
import static org.assertj.core.api.Assertions.catchThrowable;

import io.github.nacron.NacronTimers;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.ResultSet;
import java.sql.SQLException;
import java.sql.Savepoint;
import java.sql.Statement;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.junit.jupiter.params.provider.ValueSource;
import org.springframework.beans.factory.InitializingBean;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.DataSourceTransactionManager;
import org.springframework.jdbc.datasource.DataSourceUtils;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;
import org.springframework.transaction.IllegalTransactionStateException;
import org.springframework.transaction.PlatformTransactionManager;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;
import org.springframework.transaction.support.TransactionTemplate;

@ExtendWith(Stack.HealthyPools.class)
class TimerTest {
    @Retention(RetentionPolicy.RUNTIME)
    @ParameterizedTest
    @EnumSource(names = {"MYSQL_DRUID", "MARIADB_LAZY", "POSTGRES_JPA"})
    @interface OnEveryServer {}

    static TransactionTemplate transaction(App app) {
        return new TransactionTemplate(app.bean(PlatformTransactionManager.class));
    }

    @OnEveryStack
    void firesOnceIfItsTransactionCommitsAndNeverEarly(Stack stack) throws Exception {
        String key = "\u8ba2\u5355 '%s?;\0";
        Instant at = Instant.ofEpochMilli(System.currentTimeMillis() + 150);
        List<Object> seen = new CopyOnWriteArrayList<>();
        Timed t = new Timed(stack.app(), "transactional", (j, run) -> {
                    Collections.addAll(
                            seen,
                            run.getKey(),
                            run.getTriggerTime(),
                            Instant.now().isBefore(at));
                    j.write();
                })
                .report();
        transaction(stack.app()).executeWithoutResult(tx -> {
            t.timers.schedule(t.job.task, "rolled back", null, null);
            tx.setRollbackOnly();
        });
        transaction(stack.app()).executeWithoutResult(tx -> {
            t.timers.schedule(t.job.task, "cancelled", Instant.now().plusSeconds(3600), null);
            t.timers.schedule(t.job.task, key, Instant.now().plusSeconds(3600), null);
        });
        assertThat(Arrays.asList(t.unset("cancelled"), t.unset("cancelled"))).containsExactly(true, false);
        transaction(stack.app()).executeWithoutResult(tx -> t.timers.schedule(t.job.task, key, at, null));
        t.awaitRest(0);
        assertThat(seen).containsExactly(key, at, false);
        assertThat(t.job.rows()).isOne();
    }

    @OnEveryServer
    void cancelOrMoveThatCommitsFirstUndoesTheHandler(Stack stack) throws Exception {
        for (boolean move : new boolean[] {false, true}) {
            Timed t = new Timed(stack.app(), "transactional", (j, run) -> {
                j.write();
                j.pause();
            });
            t.report().set("k").job.awaitPause();
            if (move) {
                t.set("k");
            } else {
                assertThat(t.unset("k")).isTrue();
            }
            t.job.resume();
            t.awaitRest(0);
            assertThat(t.job.rows()).isEqualTo(move ? 1 : 0);
            assertThat(t.outcomes("k")).endsWith(move ? "cancelled rescheduled" : "cancelled requested");
        }
    }

    /** The caller has the timer and waits for the handler's row, and then the handler comes to the timer. */
    @OnEveryServer
    void firingGivesWayToACallerAndSpendsNoRetry(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "transactional", (j, run) -> {
            j.write(j.task);
            j.pause();
        });
        t.report().set("k").job.awaitPause();
        transaction(stack.app()).executeWithoutResult(tx -> {
            assertThat(t.timers.unschedule(t.job.task, "k")).isTrue();
            new Thread(t.job::resume).start();
            t.job.write(t.job.task);
            tx.setRollbackOnly();
        });
        t.awaitRest(0);
        assertThat(t.job.rows()).isOne();
        assertThat(t.find("k").at("/runs/0/attempts").asInt()).isEqualTo(2);
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "MARIADB_LAZY"})
    void openCallerKeepsNoOtherKeyWaiting(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "grouped", (j, run) -> {}).report();
        transaction(stack.app()).executeWithoutResult(tx -> {
            assertThat(t.timers.unschedule(t.job.task, "absent")).isFalse();
            t.timers.schedule(t.job.task, "open", null, null);
            new Thread(() -> t.set("b", "c", "d", "e", "f")).start();
            Job.eventually(() -> t.count("nacron_batch", "outcome = 'succeeded'") == 5);
            tx.setRollbackOnly();
        });
    }

    @OnEveryServer
    void handlerSetsItsOwnKeyAsTheNextTimer(Stack stack) throws Exception {
        List<Boolean> found = new CopyOnWriteArrayList<>();
        NacronTimers timers = stack.app().bean(NacronTimers.class);
        Timed t = new Timed(stack.app(), "transactional", (j, run) -> {
            j.write();
            found.add(timers.unschedule(j.task, run.getKey()));
            timers.schedule(j.task, run.getKey(), null, null);
            found.add(timers.unschedule(j.task, run.getKey()));
            j.app.jdbc().execute((Connection c) -> {
                Savepoint before = c.setSavepoint();
                timers.schedule(j.task, run.getKey(), null, null);
                if (j.calls.get() == 2) {
                    c.rollback(before);
                }
                return null;
            });
        });
        t.report().set("k").awaitRest(0);
        assertThat(found).containsExactly(false, true, false, true);
        assertThat(t.job.rows()).isEqualTo(2);
        assertThat(t.outcomes("k")).containsExactly("succeeded", "succeeded");
    }

    @OnEveryServer
    void groupCommitsTogetherAndIsolatesAFailureAndACancel(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "grouped", (j, run) -> {
            j.write(j.task + run.getKey());
            j.pause();
            if (run.getKey().equals("7")) {
                throw new IllegalStateException("no such order");
            }
        });
        transaction(stack.app()).executeWithoutResult(tx -> {
            for (int i = 0; i < 8; i++) {
                t.timers.schedule(t.job.task, "" + i, null, Collections.singletonMap("count", i));
            }
        });
        t.report().job.awaitPause();
        assertThat(t.unset("0")).isTrue();
        t.job.resume();
        t.awaitRest(1);
        assertThat(t.job.rows()).isEqualTo(6);
        assertThat(t.count("nacron_attempt", "1 = 1")).isEqualTo(8);
        assertThat(t.count("nacron_batch", "result IN ('[3,1]', '[3,2]', '[3,3]')"))
                .isEqualTo(3);
        assertThat(t.outcomes("0")).containsExactly("cancelled requested");
        assertThat(t.find("7").at("/found/error").asText()).contains("no such order");

        String fired = "\"taskId\":\"" + t.job.task + "\",\"outcomes\":{\"cancelled\":1,\"failed\":1,\"succeeded\":6}";
        App app = stack.app();
        Job.eventually(
                () -> app.send("/internal/task/info", null, App.SECRET).body.contains(fired));
    }

    @Test
    void halvesThatHungHandlersLeaveNoSlotForAreGivenBack() throws Exception {
        Timed t = new Timed(Stack.POSTGRES_LAZY.app(), "grouped", (j, run) -> j.pause());
        t.with("timeoutMs", 300).with("retryCount", 100);
        t.set("a", "b", "c", "d", "e", "f", "g", "h").report();
        try {
            Job.eventually(() -> t.count("nacron_attempt", "failure = 'superseded'") > 0);
        } finally {
            t.job.resume();
        }
        t.awaitRest(0);
    }

    @Test
    void deferredCheckThatWaitsForACallerHasNoTimerLocked() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        JdbcTemplate own = app.account.jdbc;
        own.execute("CREATE TABLE item (work VARCHAR(64) REFERENCES work DEFERRABLE INITIALLY DEFERRED)");
        Timed t = new Timed(app, "transactional", (j, run) -> app.jdbc().update("INSERT INTO item VALUES (?)", j.task));
        own.update("INSERT INTO work (id, task) VALUES (?, '')", t.set("k").job.task);
        cancelWhileTheHandlerWaits(app, t, "work");
        own.execute("DROP TABLE item");
    }

    /** The caller has the row that the handler's last write waits for, and then comes to the timer. */
    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void writeAtTheVeryEndHasNoTimerLocked(boolean byHibernate) throws Exception {
        App app = Stack.POSTGRES_JPA.app();
        JdbcTemplate own = app.account.jdbc;
        Timed t = new Timed(app, "transactional", (j, run) -> {
            if (byHibernate) {
                j.app.bean(Jpa.class).raiseVersion(j.task);
                return;
            }
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void beforeCompletion() {
                    app.jdbc().update("UPDATE versioned SET version = 2 WHERE id = ?", j.task);
                }
            });
        });
        own.execute("CREATE TABLE IF NOT EXISTS versioned (id VARCHAR(64) PRIMARY KEY, balance INT, version INT)");
        own.update("INSERT INTO versioned VALUES (?, 0, 1)", t.set("k").job.task);
        cancelWhileTheHandlerWaits(app, t, "versioned");
        assertThat(own.queryForObject("SELECT version FROM versioned WHERE id = ?", Integer.class, t.job.task))
                .isOne();
    }

    /** Holds the table's row until the handler waits for it, and must then find the timer free and cancel it. */
    private void cancelWhileTheHandlerWaits(App app, Timed t, String table) throws Exception {
        JdbcTemplate own = app.account.jdbc;
        String waiting = "SELECT COUNT(*) FROM pg_stat_activity WHERE usename = USER AND wait_event = 'transactionid'";
        transaction(app).executeWithoutResult(tx -> {
            app.jdbc().queryForList("SELECT id FROM " + table + " WHERE id = ? FOR UPDATE", t.job.task);
            t.report();
            Job.eventually(() -> own.queryForObject(waiting, Integer.class) > 0);
            app.jdbc().queryForList("SELECT 1 FROM nacron_timer WHERE task_id = ? FOR UPDATE NOWAIT", t.job.task);
            assertThat(t.timers.unschedule(t.job.task, "k")).isTrue();
        });
        t.awaitRest(0);
        assertThat(t.outcomes("k")).containsExactly("cancelled requested");
    }

    @Test
    void settingOneSendsOneStatementOnDruid() throws Exception {
        Timed t = new Timed(Stack.MYSQL_DRUID.app(), "transactional", (j, run) -> {});

        transaction(t.job.app).executeWithoutResult(tx -> {
            int before = questions(t.job.app);
            t.timers.schedule(t.job.task, "k", null, null);
            assertThat(questions(t.job.app) - before)
                    .as("with the question itself")
                    .isEqualTo(2);
            tx.setRollbackOnly();
        });
        assertThat(t.count("nacron_timer", "1 = 1")).isZero();
    }

    /** How many statements the transaction's connection has had. It asks past the pool, which must see none. */
    private static int questions(App app) {
        try (Statement s = DataSourceUtils.getConnection(app.bean(DataSource.class))
                        .unwrap(Connection.class)
                        .createStatement();
                ResultSet row = s.executeQuery("SHOW SESSION STATUS LIKE 'Questions'")) {
            row.next();
            return row.getInt(2);
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    @Test
    void beanSetsOneWhileItIsBeingMade() {
        try (Account account = new Account(Server.POSTGRES)) {
            Starts.succeeds(Starts.on(account).withBean(Eager.class));
            assertThat(account.jdbc.queryForList("SELECT timer_key FROM nacron_timer", String.class))
                    .containsExactly("first");
        }
    }

    static class Eager implements InitializingBean {
        @Autowired
        NacronTimers timers;

        @Autowired
        TransactionTemplate transaction;

        @Override
        public void afterPropertiesSet() {
            transaction.executeWithoutResult(tx -> timers.schedule("warm_up", "first", null, null));
        }
    }

    @Test
    void partlyCommittedGroupFailsWholeAndIsNotRetriedWithTheRest() throws Exception {
        Timed t = new Timed(Stack.MYSQL_JPA.app(), "grouped", (j, run) -> {
            j.write();
            j.app.jdbc().execute("COMMIT");
            throw new IllegalStateException("too late");
        });
        t.with("retryCount", 3).set("a", "b", "c").report().awaitRest(3);
        assertThat(t.job.rows()).isOne();
        assertThat(t.outcomes("c")).containsExactly("failed partial");
        assertThat(t.ask("retry", "'to': 99999999999999").path("changed").asInt())
                .isZero();
    }

    @OnEveryServer
    void failedTimerKeepsItsStepsForAnOperatorsRetry(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "stepped", (j, run) -> {
            run.step("first", j::write);
            if (j.calls.get() <= 2) {
                throw new IllegalStateException("the bank is away");
            }
        });
        t.with("retryCount", 1).report().set("k").awaitRest(1);
        for (String table : Arrays.asList("nacron_attempt", "nacron_batch", "nacron_step")) { // as a pruner would
            t.job.app.account.jdbc.update(
                    "DELETE FROM " + table + " WHERE task_id = ? AND trigger_time < 9999999999999", t.job.task);
        }
        assertThat(t.ask("counts", "'upTo': 9").at("/counts/0/failed").asInt()).isOne();
        assertThat(t.ask("list", "'state': 'failed', 'limit': 1")
                        .at("/timers/0/reason")
                        .asText())
                .isEqualTo("error");
        assertThat(t.ask("retry", "'to': 99999999999999").path("changed").asInt())
                .isOne();
        t.awaitRest(0);
        assertThat(t.job.calls).hasValue(3);
        assertThat(t.job.rows()).isOne();
        assertThat(t.count("nacron_step", "part LIKE '%.2' AND trigger_time < 9999999999999"))
                .isOne();
    }

    @Test
    void cancelComesTooLateForAHandlerWithoutATransaction() throws Exception {
        Timed t = new Timed(Stack.POSTGRES_LAZY.app(), "stepped", (j, run) -> {
            j.pause();
            throw new IllegalStateException("the bank is away");
        });
        t.with("retryCount", 9).report().set("k").job.awaitPause();
        assertThat(t.unset("k")).isFalse();
        t.job.resume();
        t.awaitRest(0);
        assertThat(t.job.calls).hasValue(1);
    }

    /** As an executor that has claimed the timers, committed some work of the one called partial, and lost its lease. */
    private static void die(Timed t) {
        for (String statement : Arrays.asList(
                "INSERT INTO nacron_attempt SELECT env, due, task_id, part, 0, 1, 1, CONCAT(task_id, '@', at_time, part), 'dead', '', timer_key, TRUE, due, '', 0, 0, '' FROM nacron_timer WHERE task_id = ?",
                "INSERT INTO nacron_step SELECT env, due, task_id, part, 0, 'witness:ABCDEFGHIJKLMNOPQRSTUVWXYZ', 1, due FROM nacron_timer WHERE task_id = ? AND timer_key = 'partial'",
                "UPDATE nacron_timer SET state = 'running', run_part = part, run_time = due, executor_id = 'dead' WHERE task_id = ?")) {
            t.job.app.account.jdbc.update(statement, t.job.task);
        }
    }

    @OnEveryServer
    void lostTimersWitnessIsReadBeforeItCanGetANewRun(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "transactional", (j, run) -> j.write()).set("clean", "partial");
        die(t);
        Job.eventually(() -> t.count("nacron_timer", "state = 'running'") == 0);
        assertThat(t.outcomes("partial")).containsExactly("failed partial");
        for (String table : Arrays.asList("nacron_attempt", "nacron_batch", "nacron_step")) { // as a pruner would
            t.job.app.account.jdbc.update("DELETE FROM " + table + " WHERE task_id = ?", t.job.task);
        }
        assertThat(t.ask("retry", "'to': 99999999999999").path("changed").asInt())
                .isZero();
        t.report().awaitRest(1);
        assertThat(t.job.rows()).isOne();

        String fire = "'key': 'partial', 'action': 'fire', 'batchId': "
                + t.find("partial").at("/found/batchId");
        assertThat(t.ask("change", fire).path("refused").asText()).isEqualTo("another");
        assertThat(t.ask("change", fire + ", 'risk': 'partial'").path("changed").asInt())
                .isOne();
        t.awaitRest(0);
        assertThat(t.job.rows()).isEqualTo(2);
    }

    /** The group is larger than one write settles, and its connection has the lock of the member that is found last. */
    @Test
    void noMemberIsTakenOverWhileItsGroupsConnectionLives() throws Exception {
        Timed t = new Timed(Stack.POSTGRES_LAZY.app(), "grouped", (j, run) -> {});
        t.set(Stream.iterate(100, i -> i + 1).limit(51).map(String::valueOf).toArray(String[]::new));
        JdbcTemplate jdbc = t.job.app.account.jdbc;
        SingleConnectionDataSource own = (SingleConnectionDataSource) jdbc.getDataSource();
        try (Connection group = DriverManager.getConnection(own.getUrl(), own.getUsername(), own.getPassword())) {
            int pid = new JdbcTemplate(new SingleConnectionDataSource(group, true))
                    .queryForObject(
                            "SELECT pg_backend_pid() FROM nacron_timer, pg_advisory_lock_shared(('x' || substr(encode(sha256(convert_to(CONCAT('dead ', task_id, '@', at_time, part, ' 1'), 'UTF8')), 'hex'), 1, 15))::bit(60)::bigint) WHERE timer_key = '150' AND task_id = ?",
                            Integer.class,
                            t.job.task);
            jdbc.execute(
                    "CREATE FUNCTION early() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN IF EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND pid = "
                            + pid + ") THEN NEW.error = 'early'; END IF; RETURN NEW; END $$");
            jdbc.execute(
                    "CREATE TRIGGER early BEFORE UPDATE ON nacron_timer FOR EACH ROW WHEN (NEW.state = 'waiting') EXECUTE FUNCTION early()");
            die(t);
            Job.eventually(() -> t.count("nacron_timer", "state = 'running'") == 0);
        } finally {
            jdbc.execute("DROP FUNCTION IF EXISTS early CASCADE");
        }
        assertThat(t.count("nacron_timer", "error = 'early'"))
                .as("taken over early")
                .isZero();
        t.report().awaitRest(0);
    }

    /** An executor of version 1 may have pruned it, and knows nothing of timers. */
    @Test
    void lostTimerBehindTheHorizonIsNotRunAgain() throws Exception {
        Timed t = new Timed(Stack.MYSQL_DRUID.app(), "transactional", (j, run) -> j.write()).set("k");
        t.job.app.account.jdbc.update("UPDATE nacron_timer SET due = 1000 WHERE task_id = ?", t.job.task);
        die(t);
        t.awaitRest(1);
        assertThat(t.find("k").at("/found/error").asText()).contains("its records were pruned");
    }

    @Test
    void timerOfADeadExecutorIsTakenOver() throws Exception {
        Timed t = new Timed(Stack.MYSQL_DRUID.app(), "transactional", (j, run) -> j.write()).set("k");
        die(t);
        Job.eventually(() -> t.count("nacron_attempt", "failure = 'lost'") == 1);
        assertThat(t.count("nacron_task", "retention = 0"))
                .as("not adopted by a sweep")
                .isOne();
        t.report().awaitRest(0);
        assertThat(t.job.rows()).isOne();
    }

    @Test
    void timersWaitWhileTheirEntryIsNotThisExecutors() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        Map<String, Object> obstacles = new HashMap<>();
        obstacles.put("held", true);
        obstacles.put("service", "another");
        obstacles.put("method", "unknown");
        obstacles.put("tags", Collections.singletonMap("zone", "b"));
        List<Timed> waiting = new ArrayList<>();
        obstacles.forEach((field, value) -> waiting.add(new Timed(app, "transactional", (j, run) -> {})
                .with(field, value)
                .report()
                .set("k")));
        Timed paused = new Timed(app, "transactional", (j, run) -> {}).report().set("k");
        paused.awaitRest(0);
        // As through another instance, so that this one still has the old entry.
        app.account.jdbc.update("UPDATE nacron_task SET definition = 'off' WHERE task_id = ?", paused.job.task);
        waiting.add(paused.set("k"));
        for (int look = 0; look < 2; look++) {
            new Timed(app, "transactional", (j, run) -> {}).report().set("k").awaitRest(0);
        }
        waiting.forEach(t -> assertThat(t.count("nacron_timer", "state = 'waiting' AND run_part = ''"))
                .isOne());
        for (Timed t : waiting) {
            t.with("held", false)
                    .with("service", "shop")
                    .with("method", "transactional")
                    .with("tags", null)
                    .report()
                    .awaitRest(0);
        }
    }

    @Test
    void timerInAnotherTransactionOfAHandlerEscapes() throws Exception {
        App app = Stack.MYSQL_JPA.app();
        NacronTimers timers = app.bean(NacronTimers.class);
        Job job = app.job((j, run) -> {
            app.services().apart(() -> timers.unschedule(j.task, "k"));
            throw new IllegalStateException("afterwards");
        });
        assertThat(job.expectFailure("partial")).contains("nacron_timer");

        Timed own = new Timed(
                app, "transactional", (j, run) -> app.services().apart(() -> timers.schedule(j.task, "k", null, null)));
        own.report().set("k").awaitRest(1);
        assertThat(own.find("k").at("/found/error").asText()).contains("join the handler's transaction");
    }

    @Test
    void ownParamsMayHaveKeysThatTheHandlerHasLost() throws Exception {
        App app = Stack.POSTGRES_LAZY.app();
        Map<String, Integer> params = Collections.singletonMap("coupon", 1);
        Timed t = new Timed(app, "typed", (j, run) -> {}).with("params", params);
        app.services().joining(() -> t.timers.schedule(t.job.task, "own", null, params));
        t.set("listed").report().awaitRest(1);
        assertThat(t.outcomes("own")).containsExactly("succeeded");
    }

    @ParameterizedTest
    @EnumSource(names = {"POSTGRES_JPA", "POSTGRES_LAZY"})
    void afterTheCommitOnlyANewTransactionWillDo(Stack stack) throws Exception {
        Timed t = new Timed(stack.app(), "transactional", (j, run) -> {});
        Services services = stack.app().services();
        Runnable set = () -> t.timers.schedule(t.job.task, "k", null, null);
        List<Throwable> thrown = new ArrayList<>();
        Services.AfterCommit late = () -> {
            thrown.add(catchThrowable(set::run));
            services.joining(() -> thrown.add(catchThrowable(set::run)));
            transaction(t.job.app).executeWithoutResult(tx -> thrown.add(catchThrowable(set::run)));
            services.apart(() -> transaction(t.job.app).executeWithoutResult(tx -> t.set(Account.unique("key"))));
        };
        services.joining(() -> {
            t.job.app.context.publishEvent(late);
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    late.run();
                }
            });
        });
        assertThat(thrown).hasSize(6).allMatch(IllegalTransactionStateException.class::isInstance);
        assertThat(t.count("nacron_timer", "1 = 1")).isEqualTo(2);
        t.report().awaitRest(0);
    }

    @Test
    void badInputLeavesTheTransactionUsable() throws Exception {
        Timed t = new Timed(Stack.POSTGRES_JPA.app(), "transactional", (j, run) -> {});
        String task = t.job.task, large = new String(new char[64 << 10]).replace('\0', 'x');
        t.job.app.services().joining(() -> {
            Stream.<Runnable>of(
                            () -> t.timers.schedule("no task", "k", null, null),
                            () -> t.timers.schedule(null, "k", null, null),
                            () -> t.timers.schedule(task, "", null, null),
                            () -> t.timers.schedule(task, large.substring(0, 201), null, null),
                            () -> t.timers.schedule(task, "\ud800", null, null),
                            () -> t.timers.schedule(task, "k", Instant.EPOCH, null),
                            () -> t.timers.schedule(task, "k", Instant.MAX, null),
                            () -> t.timers.schedule(task, "k", null, large),
                            () -> t.timers.schedule(task, "k", null, new Object()),
                            () -> t.timers.unschedule(task, null))
                    .forEach(call -> assertThatThrownBy(call::run).isInstanceOf(IllegalArgumentException.class));
            t.timers.schedule(task, large.substring(0, 200), null, large.substring(2));
        });
        t.with("method", "text").report().awaitRest(1); // it has got its params, which are too large for a result
        assertThat(t.job.recorded("error")).contains("65536 bytes");
    }

    @Test
    void needsAWritingTransactionOnTheLedgersDataSource() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Timed t = new Timed(app, "transactional", (j, run) -> {});
        Consumer<String> refused = why -> assertThatThrownBy(() -> t.timers.schedule(t.job.task, "k", null, null))
                .isInstanceOf(IllegalTransactionStateException.class)
                .hasMessageContaining(why);
        refused.accept("has none");
        TransactionTemplate readOnly = transaction(app);
        readOnly.setReadOnly(true);
        readOnly.executeWithoutResult(tx -> refused.accept("read-only"));

        Plus.Switches switches = app.bean(Plus.Switches.class);
        switches.crmApart(() -> refused.accept("\"crm\""));
        switches.crmApart(() -> switches.master(() -> refused.accept("another data source")));
        new TransactionTemplate(new DataSourceTransactionManager(Plus.crm().jdbc.getDataSource()))
                .executeWithoutResult(tx -> {
                    app.jdbc().execute("SELECT 1"); // binds a connection of the ledger's, which is in no transaction
                    refused.accept("another data source");
                });
        AtomicReference<Throwable> late = new AtomicReference<>();
        app.services()
                .joining(() -> app.context.publishEvent((Services.AfterCommit)
                        () -> late.set(catchThrowable(() -> t.timers.unschedule(t.job.task, "k")))));
        assertThat(late.get()).hasMessageContaining("has none");
        assertThat(t.count("nacron_timer", "1 = 1")).isZero();
    }
}
