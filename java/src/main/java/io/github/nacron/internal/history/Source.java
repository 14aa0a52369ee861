package io.github.nacron.internal.history;

import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.HistoryAnswer;
import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.Notes;
import io.github.nacron.internal.rules.Key;
import io.github.nacron.internal.rules.Moment;
import io.github.nacron.internal.rules.Records;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;

/** Fetches a ledger's records. It takes no lock. */
public interface Source {
    /** What tells this ledger from others. */
    String id() throws SQLException;

    Moment moment() throws SQLException;

    /** A listing for each window. */
    List<Listing> list(List<Window> windows) throws SQLException;

    /** By task, what a summary needs of the runs, which are given newest first. */
    Map<String, Records> load(Map<String, List<Key>> runs) throws SQLException;

    /** A run's records, with the logs and the latest attempts of the shard in the key. A timer's go by its part alone. */
    RunRecords run(String taskId, Key key) throws SQLException;

    /** The outcomes of a task, or with an empty ID of all. */
    Samples samples(String taskId, long from, long through) throws SQLException;

    /** Those that reach into the same span, in any order. */
    List<HistoryAnswer.Stretch> stretches(String taskId, long from, long through) throws SQLException;

    /** The newest first. */
    List<Notes.Note> notes(History.NotesQuery query) throws SQLException;

    /** Asks which runs a task has from an instant up to, but without, a run. A stretch that reaches the instant is one. */
    final class Window {
        public final String taskId;
        public long from;
        public Key before = Key.at(Limits.INSTANT + 1);
        /** If set, the source may leave out runs that have no shard with it. */
        public String outcome = "";
        /** Asks for the runs of timers too; and lets the source leave out those that are costly to find. */
        public boolean timers, rough;

        /** How many of each kind of record are worth reading, newest first. */
        public int rows = 1;

        Window(String taskId) {
            this.taskId = taskId;
        }
    }

    /** Stands for one record of a run. Its key names no shard. */
    final class Entry {
        public final Key key;
        final int shardTotal;

        public Entry(Key key, int shardTotal) {
            this.key = key;
            this.shardTotal = shardTotal;
        }
    }

    /** Has an entry, or several, for each run of a window from the floor on. It may have others too, in any order. */
    final class Listing {
        public final List<Entry> entries = new ArrayList<>();
        public Key floor = Key.NONE;

        /** Says that some kind of record was not read beyond this run. */
        public void cut(Key key) {
            floor = key.compareTo(floor) > 0 ? key : floor;
        }
    }

    final class RunRecords {
        final Records records;
        /** By attempt. */
        public final Map<Integer, String> logs = new HashMap<>();
        /** By shard. */
        public final Map<Integer, Integer> steps = new HashMap<>();

        public RunRecords(Records records) {
            this.records = records;
        }
    }

    final class Samples {
        public final List<Sample> all = new ArrayList<>();
        /** If there were too many, it has all of them only from this later instant. */
        public long from;
    }

    /** One outcome, with what a chart needs of its request and attempts. An instant is 0 if there is no such record. */
    final class Sample {
        public String outcome;
        /** The one that ended the shard, or 0. */
        public int attempt;

        public long time, since, firstStart, lastStart, lastEnd;
    }
}
