package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.Limit;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer;
import io.github.nacron.internal.rules.Marks;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Records;
import io.github.nacron.internal.rules.Review;
import io.github.nacron.internal.rules.SyncView;
import io.github.nacron.internal.rules.SyncWrite;
import io.github.nacron.internal.work.Threads;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.CompletableFuture;
import java.util.stream.Collectors;

/** Answers one sync: makes its writes, and then reads its tasks without taking any lock. */
final class Syncing {
    /** The dispatcher sees what was not written in time, and says it again. The answer does not depend on a review. */
    private static final long WRITE_WAIT_MS = 1000, REVIEW_WAIT_MS = 250;

    private static final int MAX_MARKED_TASKS = 1000, MAX_PENDING_TASKS = 10_000;

    private final Database db;
    private final Writer writer;
    private final AtWork atWork;
    private final Sync sync;
    private final SyncAnswer answer = new SyncAnswer();
    private final List<CompletableFuture<?>> reviews = new ArrayList<>();

    Syncing(Database db, Writer writer, AtWork atWork, Sync sync) {
        this.atWork = atWork;
        this.db = db;
        this.writer = writer;
        this.sync = sync;
    }

    SyncAnswer answer() throws SQLException {
        List<SyncWrite> writes = sync.tasks.stream().map(SyncWrite::new).collect(Collectors.toList());
        List<CompletableFuture<?>> written = new ArrayList<>();
        writes.forEach(w ->
                written.add(w.writes() ? writer.submit(w, WRITE_WAIT_MS) : CompletableFuture.completedFuture(null)));
        awaitAll(written, WRITE_WAIT_MS);
        db.use(Budget.Lane.SCHEDULING, Database.READ_MS, s -> {
            Moment m = readTasks(s, writes);
            if (sync.marks != null) {
                readMarks(s, m);
            }
            listTasks(s);
            if (sync.ledger) {
                answer.ledger = NoteRows.ledgerId(s);
            }
            return answer;
        });
        for (int i = 0; i < writes.size(); i++) {
            if (written.get(i).isDone() && !written.get(i).isCompletedExceptionally()) {
                answer.tasks.get(i).decided = writes.get(i).decided;
            }
        }
        awaitAll(reviews, REVIEW_WAIT_MS);
        return answer;
    }

    private static void awaitAll(List<CompletableFuture<?>> futures, long millis) {
        Threads.await(CompletableFuture.allOf(futures.toArray(new CompletableFuture<?>[0])), millis);
    }

    private Moment readTasks(Session s, List<SyncWrite> writes) throws SQLException {
        Loader loader = new Loader(s);
        loader.loadTasks(sync.tasks.stream().map(t -> t.taskId).collect(Collectors.toSet()), "");
        Queues.load(
                s,
                loader,
                sync.tasks.stream().filter(t -> t.pending).map(t -> t.taskId).collect(Collectors.toSet()));
        LimitRows.read(s, loader.tasks.keySet().stream().filter(Limit::isRow).collect(Collectors.toList()), "")
                .forEach((name, places) -> loader.of(name).places = places);
        List<SyncView> views = new ArrayList<>();
        for (Sync.Entry task : sync.tasks) {
            SyncView view = new SyncView(task, loader.of(task.taskId));
            loader.want(task.taskId, view.reads());
            loader.wantRequests(task.taskId, view.shownParts(), true);
            views.add(view);
        }
        writes.forEach(w -> loader.wantRequests(w.taskId, w.parts(), false));
        Moment m = loader.load(" AND (shard_total > 1 OR NOT " + Loader.HAS_OUTCOME + ")");
        answer.now = m.now;
        answer.timers = true;
        answer.workflows = true;
        answer.prunedBefore = m.prunedBefore;
        if (sync.ledger) {
            // The caller takes a record that is missing for one that was lost, so it hears of all that may be pruned.
            loader.tasks
                    .values()
                    .forEach(rec -> answer.prunedBefore =
                            Math.max(answer.prunedBefore, Math.max(rec.prunedBefore, m.now - db.retentionMs)));
        }
        views.forEach(view -> answer.tasks.add(view.view(m)));
        loader.tasks.values().forEach(rec -> atWork.forgotten(rec, m).forEach(op -> writer.submit(op, WRITE_WAIT_MS)));
        return m;
    }

    /** Reads the rows of the listed tasks, and records only of those that have started a run since their mark. */
    private void readMarks(Session s, Moment before) throws SQLException {
        Loader loader = new Loader(s);
        loader.loadTasks(
                s.list(
                        new Sql(
                                "SELECT task_id FROM nacron_trouble WHERE env = ? AND listed_until > ? ORDER BY listed_until DESC LIMIT "
                                        + MAX_MARKED_TASKS,
                                db.env,
                                Math.min(sync.marks.since, before.now)),
                        Row::text),
                "");
        List<Records> due = Review.due(loader.tasks.values(), before);
        due.forEach(rec -> loader.want(rec.taskId, new Review(rec.taskId).reads(rec.task)));
        Moment m = due.isEmpty() ? before : loader.load("");
        for (Records rec : due) {
            String stored = rec.task.marks.column();
            Review review = new Review(rec.taskId);
            review.apply(rec, m);
            // What has changed is written, so that later syncs need not read the same again.
            if (!Objects.equals(stored, rec.task.marks.column())) {
                reviews.add(writer.submit(review, REVIEW_WAIT_MS));
            }
        }
        answer.marks.addAll(Marks.show(loader.tasks.values(), sync.marks.since, m));
    }

    /** Answers the parts that name no task. */
    private void listTasks(Session s) throws SQLException {
        if (!sync.sources.isEmpty()) {
            s.list(
                    new Sql(
                                    "SELECT source, task_id FROM nacron_task WHERE env = ? AND source <> '' AND source IN ",
                                    db.env)
                            .add(Sql.list(sync.sources))
                            .add(" ORDER BY task_id")
                            .add(Session.BOUND),
                    row -> answer.scheduled
                            .computeIfAbsent(row.text(), source -> new ArrayList<>())
                            .add(row.text()));
        }
        if (sync.pending) {
            answer.pending.addAll(Queues.distinct(s, "task_id", new Sql(""), MAX_PENDING_TASKS));
        }
    }
}
