package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Fired;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.ClaimTimers;
import io.github.nacron.internal.rules.ClaimTimers.Started;
import io.github.nacron.internal.rules.Finish;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Settle;
import io.github.nacron.internal.rules.TimerPlace;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Supervisor;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.BiPredicate;
import java.util.function.Consumer;

/** Starts and ends this process's attempts at timers, and settles the rows that no attempt will see to. */
public final class TimerClaims {
    /** How many changed rows one sweep reads, and how many one write settles. */
    private static final int MAX_UNSETTLED = 2000, SETTLED_AT_ONCE = 50;

    private static final long SWEEP_WAIT_MS = 1000;

    public final TimerHeads heads;
    private final Ledger ledger;
    private final TimerTally tally = new TimerTally();

    /** A row is known to be waiting for a sweep. */
    private volatile boolean owed;

    TimerClaims(Ledger ledger) {
        this.ledger = ledger;
        heads = new TimerHeads(ledger.db);
    }

    public List<Fired> fired() {
        return tally.all();
    }

    /** Each attempt that it starts must go to {@link #call} until that has ended it, or to {@link #forgo}. */
    public ClaimTimers claim(TimerHeads.Head head, boolean withoutTx, int slots, TimerPlace from, int limit)
            throws SQLException {
        ClaimTimers claim = new ClaimTimers(
                head.taskId,
                head.entry,
                head.definition,
                withoutTx,
                ledger.lease.id,
                ledger.lease.instance,
                ledger.db.retentionMs);
        claim.slots = slots;
        claim.from = from;
        claim.limit = limit;
        List<Started> entered = new ArrayList<>();
        try {
            // They are at work before the claim commits, or a sweep could take them for forgotten.
            ledger.writer.write(
                    claim,
                    () -> claim.started.forEach(timer -> {
                        ledger.atWork.enter(head.taskId, timer.attempt.key);
                        entered.add(timer);
                    }));
        } catch (
                SQLException e) { // if it did commit, they would look alive for as long as this process holds its lease
            forgo(entered, new Failure(Reason.INTERRUPTED, e.getMessage()));
            throw e;
        }
        if (claim.stale) {
            heads.forget(head.taskId);
        }
        tally.ended(head.taskId, claim.ended);
        if (claim.atLimit) {
            claim.next = null; // it is worth repeating only once a place has come free
            ledger.expire(claim.expired);
        }
        return claim;
    }

    /** Has the handler called for the timers together. Returns those that must be called again, as the same attempts. */
    public List<Started> call(List<Started> timers, Consumer<List<Attempt>> perform) {
        List<Attempt> group = group(timers);
        ledger.perform(group, () -> perform.accept(group));
        List<Started> left = new ArrayList<>();
        for (int i = 0; i < group.size(); i++) {
            if (group.get(i).answer == null) {
                left.add(timers.get(i));
            } else {
                tally.attempted(group.get(i), timers.get(i).due);
                ledger.atWork.leave(group.get(i).trigger.taskId, group.get(i).row.key);
            }
        }
        return left;
    }

    /** Ends attempts at one task's timers without calling the handler. */
    public void forgo(List<Started> timers, Failure cause) {
        List<Attempt> group = group(timers);
        group.forEach(a -> a.unbegun = a.firstWithoutTx);
        ledger.forgo(group, cause);
        timers.forEach(timer -> ledger.atWork.leave(timer.trigger.taskId, timer.attempt.key));
    }

    /** They are new for each call, so that a handler which has outlasted an earlier one cannot reach them. */
    private List<Attempt> group(List<Started> timers) {
        Supervisor supervisor = new Supervisor(ledger.db.threads);
        List<Attempt> group = new ArrayList<>();
        for (Started timer : timers) {
            Attempt a = new Attempt(ledger, timer.trigger, timer.attempt, supervisor);
            a.group = group;
            a.trace = timer.trace;
            a.firstWithoutTx = timer.firstWithoutTx;
            group.add(a);
        }
        return group;
    }

    /** Records how attempts have ended, and brings their rows in line in the same write. */
    Settle settle(List<Attempt> attempts, List<Finish> finishes) throws SQLException {
        Settle settle = new Settle(attempts.get(0).trigger.taskId, a -> false);
        attempts.forEach(a -> settle.timers.put(a.trigger.caller, a.row.key));
        settle.finishes.addAll(finishes);
        tally.ended(settle.taskId, ledger.writer.write(settle).ended);
        if (settle.left > 0) {
            oweSweep();
        }
        return settle;
    }

    public void oweSweep() {
        owed = true;
    }

    public boolean owesSweep() {
        return owed;
    }

    /** Settles the rows that were changed after they had started or whose attempt is gone, and reports whether it could settle any. */
    public boolean sweep() throws SQLException {
        owed = false;
        // A run that ends during the read has left no row, and locking an absent key can touch the next one.
        BiPredicate<String, Key> wasAtWork = ledger.atWork.snapshot();
        Map<String, Map<String, Key>> byTask = new HashMap<>();
        ledger.db.use(
                Budget.Lane.SCHEDULING,
                Database.READ_MS,
                s -> s.list(unsettled(s.db), row -> {
                    String taskId = row.text(), key = row.text();
                    Key run = Key.of(row.number(), row.text());
                    if (wasAtWork.test(taskId, run)
                            || ledger.atWork.has(taskId, run)) { // its seal must find the row free
                        return null;
                    }
                    return byTask.computeIfAbsent(taskId, id -> new LinkedHashMap<>())
                            .put(key, run);
                }));
        // A task whose row is held must not keep the others waiting.
        int settled = 0;
        for (Map.Entry<String, Map<String, Key>> timers : byTask.entrySet()) {
            AtomicInteger left = new AtomicInteger(timers.getValue().size());
            Failure.in(() -> sweep(timers.getKey(), timers.getValue(), left));
            settled += timers.getValue().size() - left.get();
            if (left.get() > 0) {
                oweSweep();
            }
        }
        return settled > 0;
    }

    /** It judges no lost attempt before it has them all, since any of them may have the lock of its group's connection. */
    private void sweep(String taskId, Map<String, Key> timers, AtomicInteger left) throws SQLException {
        List<AttemptRow> lost = settleAll(taskId, timers, Collections.emptyMap(), left);
        Map<String, Key> judged = new LinkedHashMap<>();
        lost.forEach(a -> judged.put(a.caller, a.key));
        settleAll(taskId, judged, Witnesses.judge(ledger, taskId, lost), left);
    }

    /** Returns the lost attempts that want a verdict, and takes the rows that it has settled off {@code left}. */
    private List<AttemptRow> settleAll(
            String taskId, Map<String, Key> timers, Map<Key, Settle.Verdict> verdicts, AtomicInteger left)
            throws SQLException {
        List<AttemptRow> unjudged = new ArrayList<>();
        for (List<String> some : Sql.chunks(timers.keySet(), SETTLED_AT_ONCE)) {
            Settle settle =
                    new Settle(taskId, a -> a.executor.equals(ledger.lease.id) && !ledger.atWork.has(taskId, a.key));
            some.forEach(key -> settle.timers.put(key, timers.get(key)));
            settle.verdicts = verdicts;
            Database.join(ledger.writer.submit(settle, SWEEP_WAIT_MS));
            tally.ended(taskId, settle.ended);
            unjudged.addAll(settle.unjudged);
            left.addAndGet(settle.left - some.size());
        }
        return unjudged;
    }

    /**
     * It does not sort, since each row that is settled leaves the selection. It takes all the running rows, which are no
     * more than executors have claimed, or a group's members might be judged without the one that has its lock.
     */
    private Sql unsettled(Database db) {
        String select = "SELECT * FROM (SELECT task_id, timer_key, run_time, run_part FROM nacron_timer r"
                + db.dialect.byDue() + " WHERE env = ? AND ";
        return new Sql(select + "state = 'changed' LIMIT " + MAX_UNSETTLED + ") c UNION ALL ", db.env)
                .add(
                        select + "state = 'running' AND (executor_id = ? OR " + Loader.LEASE_UNTIL + " + ? < "
                                + db.dialect.now + ")) u",
                        db.env,
                        ledger.lease.id,
                        db.grace);
    }
}
