package io.github.nacron.internal.ledger;

import io.github.nacron.internal.history.Source;
import io.github.nacron.internal.protocol.Answer;
import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Check;
import io.github.nacron.internal.protocol.Kind;
import io.github.nacron.internal.protocol.Notes;
import io.github.nacron.internal.protocol.Reason;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.rules.AttemptRow;
import io.github.nacron.internal.rules.Cancellation;
import io.github.nacron.internal.rules.Claim;
import io.github.nacron.internal.rules.Expire;
import io.github.nacron.internal.rules.Finish;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Op;
import io.github.nacron.internal.rules.Settle;
import io.github.nacron.internal.work.Failure;
import io.github.nacron.internal.work.Supervisor;
import io.github.nacron.internal.work.Threads;
import java.security.SecureRandom;
import java.sql.SQLException;
import java.sql.SQLTimeoutException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.Semaphore;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Function;
import java.util.stream.Collectors;
import javax.sql.DataSource;
import org.springframework.transaction.PlatformTransactionManager;

/** One executor's view of the tables. */
public final class Ledger implements AutoCloseable {
    /** The writer's own connection, and one for reads: a pool full of handlers would starve the lease. */
    public static final int RESERVED_CONNECTIONS = 2;

    static final long OPEN_MS = 30_000;
    private static final long EXPIRE_MS = 1000;
    private static final SecureRandom RANDOM = new SecureRandom();

    public final TimerClaims timers;

    final Database db;
    final Lease lease;
    final Writer writer;
    final AtWork atWork;
    /** The pool has one connection to spare, so the logs of attempts that are at work are saved one at a time. */
    final Semaphore liveLog = new Semaphore(1);

    volatile boolean closed;

    private final Pruner pruner;

    /** Creates the tables if they are missing, proves that they can keep the promise, and starts to take writes. */
    public Ledger(DataSource source, String env, String instance, Duration retention, Threads threads)
            throws SQLException {
        db = new Database(source, env, threads);
        db.retentionMs = retention.toMillis();
        pruner = new Pruner(db, retention.toMillis());
        try {
            db.use(OPEN_MS, s -> {
                prepareTables(s);
                LockProof.run(s);
                pruner.enter(s);
                return NoteRows.ledgerId(s);
            });
        } catch (SQLException e) {
            throw LockProof.explain(e);
        }
        lease = new Lease(Text.clip(instance, 255));
        atWork = new AtWork(lease.id);
        writer = new Writer(db, lease);
        timers = new TimerClaims(this);
        writer.start();
        pruner.start();
    }

    static void prepareTables(Session s) throws SQLException {
        Schema.ensure(s);
        String flaw = Proof.flaw(s);
        if (flaw != null) {
            throw new SQLException(flaw);
        }
    }

    /** 26 characters, as a Go executor's: a witness is known by that length. */
    static String randomId() {
        byte[] bytes = new byte[13];
        RANDOM.nextBytes(bytes);
        return Text.hex(bytes, bytes.length);
    }

    /** Refuses a transaction manager whose transactions cannot carry an outcome. */
    public void prove(PlatformTransactionManager manager) {
        Transaction.prove(db, manager);
    }

    /**
     * Tries to start the next attempt at a run. If it starts one, {@code perform} makes it and gives the answer. The
     * caller has at most one claim or attempt for a run at a time. A claim {@code ahead} of its slot is answered "full" for
     * any attempt but the first.
     */
    public Answer claim(Trigger trigger, boolean withoutTx, boolean ahead, Function<Attempt, Answer> perform)
            throws SQLException {
        Claim claim = new Claim(trigger, withoutTx, lease.id, lease.instance);
        claim.ahead = ahead;
        Runnable leave = atWork.enter(trigger.taskId, Key.of(trigger.id()));
        try {
            return claimAndPerform(trigger, claim, perform);
        } finally {
            leave.run();
        }
    }

    private Answer claimAndPerform(Trigger trigger, Claim claim, Function<Attempt, Answer> perform)
            throws SQLException {
        try {
            writer.write(claim);
            if (claim.attempt == null && expire(claim.expired)) {
                writer.write(claim);
            }
        } catch (Writer.InDoubt e) {
            // If it did commit, it would look alive for as long as this process holds its lease.
            if (claim.attempt != null) {
                forgo(attempt(trigger, claim.attempt).group, new Failure(Reason.INTERRUPTED, e.getMessage()));
            }
            throw e;
        }
        if (claim.refusal != null) {
            throw claim.refusal;
        }
        if (claim.attempt == null) {
            return claim.answer;
        }
        Attempt attempt = attempt(trigger, claim.attempt);
        perform(attempt.group, () -> attempt.answer = perform.apply(attempt));
        return attempt.answer;
    }

    /**
     * Ends attempts that keep places under a limit, although their leases have run out, and reports whether it has written
     * any. What it cannot write in time, the next claim finds again.
     */
    boolean expire(List<Expire> ops) {
        List<CompletableFuture<?>> writes = new ArrayList<>();
        ops.forEach(op -> writes.add(writer.submit(op, EXPIRE_MS)));
        return writes.stream().filter(write -> Failure.in(write::join) == null).count() > 0;
    }

    Attempt attempt(Trigger trigger, AttemptRow row) {
        return new Attempt(this, trigger, row, new Supervisor(db.threads));
    }

    /** Makes the call under the lease's watch, and ends the attempts if the call itself breaks down. */
    void perform(List<Attempt> group, Runnable call) {
        lease.attempts.addAll(group);
        try {
            call.run();
        } catch (RuntimeException | Error e) { // such as the JVM's refusal to start another thread
            group.get(0).stop(Failure.of(e));
            forgo(group, Failure.of(e).as(Reason.LOST, "the executor failed"));
        } finally {
            group.forEach(lease.attempts::remove);
        }
    }

    void forgo(List<Attempt> attempts, Failure cause) {
        attempts.forEach(a -> a.forgo(cause));
        finish(attempts);
    }

    /** Records how the attempts have ended, and gives each its answer. */
    void finish(List<Attempt> attempts) {
        List<Answer> answers = finish(attempts, 0);
        for (int i = 0; i < answers.size(); i++) {
            attempts.get(i).answer = answers.get(i);
        }
    }

    /**
     * Takes one attempt, or any number at one task's timers. It insists, because the attempt of an executor that keeps its
     * lease is never taken over. It is also what resolves a COMMIT in doubt: it finds the outcome, or not.
     */
    List<Answer> finish(List<Attempt> attempts, long lingeredMs) {
        List<Answer> answers = new ArrayList<>();
        for (List<Attempt> some : Sql.chunks(attempts, Sql.CHUNK)) {
            List<Finish> finishes = some.stream().map(a -> a.finish(lingeredMs)).collect(Collectors.toList());
            Op written = writer.insist(
                    () -> some.get(0).trigger.timer() ? timers.settle(some, finishes) : writer.write(finishes.get(0)));
            for (int i = 0; i < some.size(); i++) {
                answers.add(written == null ? Answer.running(some.get(i).number()) : finishes.get(i).answer);
            }
        }
        return answers;
    }

    public Answer cancel(BatchId id) throws SQLException {
        AttemptRow timer = Kind.of(id.part) == Kind.TIMER
                ? db.use(Budget.Lane.CHORES, Database.READ_MS, s -> TimerRuns.find(s, id.taskId, id.part))
                : null;
        Cancellation cancel = writer.write(new Cancellation(
                timer == null ? id : new BatchId(id.taskId, timer.key.time, id.part, id.shard, id.sharded)));
        if (cancel.refusal != null) {
            throw cancel.refusal;
        }
        if (timer != null && cancel.answer.status.equals(Answer.SUCCESS)) { // or the next claim of the row does it
            Settle settle = new Settle(id.taskId, a -> false);
            settle.timers.put(timer.caller, timer.key);
            Failure.in(() -> writer.write(settle));
        }
        return cancel.answer;
    }

    public SyncAnswer sync(Sync sync) throws SQLException {
        return new Syncing(db, writer, atWork, sync).answer();
    }

    public void note(List<Notes.Note> notes) throws SQLException {
        db.use(s -> NoteRows.insert(s, db.env, notes));
    }

    /** The source's reads are given up once they have taken that long in all. */
    public Source history(long patienceMs) {
        return new Past(db, Threads.millis() + patienceMs);
    }

    /** What keeps the ledger from its database, or null. */
    public String fault() {
        return db.faults.current();
    }

    /** Repeats the proof, since a table can be altered under a running executor. */
    public void check(long patienceMs, Check.Result result) {
        AtomicBoolean answers = new AtomicBoolean();
        try {
            String flaw = db.use(patienceMs, s -> {
                answers.set(s.one(new Sql("SELECT 1"), Row::flag));
                Schema.check(s);
                return Proof.flaw(s);
            });
            if (flaw != null) {
                result.state = Check.UNSAFE;
                result.error = flaw;
            }
        } catch (SQLException e) {
            result.state = e instanceof SQLTimeoutException && answers.get() ? Check.UNPROVEN : Check.UNAVAILABLE;
            result.error = e.getMessage();
        }
    }

    @Override
    public void close() {
        closed = true;
        pruner.stop();
        writer.stop();
    }
}
