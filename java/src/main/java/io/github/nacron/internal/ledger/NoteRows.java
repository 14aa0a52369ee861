package io.github.nacron.internal.ledger;

import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.Notes.Note;
import io.github.nacron.internal.protocol.Text;
import java.sql.SQLException;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Collectors;

/** The table nacron_note. */
final class NoteRows {
    private NoteRows() {}

    /** Stores each note whose key is new to its task. In the order of the key, two executors cannot deadlock. */
    static Void insert(Session s, String env, List<Note> notes) throws SQLException {
        List<Sql> rows = notes.stream()
                .sorted(Comparator.comparing((Note n) -> n.taskId, Text::compare)
                        .thenComparing(n -> n.key, Text::compare))
                .map(n -> row(s.db.dialect, env, n))
                .collect(Collectors.toList());
        s.insert(s.db.dialect.ifAbsent(Table.NOTE.insert()), rows);
        return null;
    }

    /** A note keeps its own time, if it has one that is past. */
    private static Sql row(Dialect dialect, String env, Note n) {
        long at = n.at == 0 ? Long.MAX_VALUE : n.at;
        return new Sql("(?, ?, ?, ?, ?, ?, ?", env, n.taskId, n.key, n.user, n.action, n.batchId, n.detail)
                .add(", CASE WHEN ? < " + dialect.now + " THEN ? ELSE " + dialect.now + " END)", at, at);
    }

    static List<Note> read(Session s, History.NotesQuery q) throws SQLException {
        Sql where = q.taskId.isEmpty()
                ? new Sql(" WHERE env = ?", s.db.env)
                : new Sql(s.db.dialect.byTask("nacron_note") + " WHERE env = ? AND task_id = ?", s.db.env, q.taskId);
        where = where.add(q.spans ? " AND action = 'span'" : " AND action <> 'span'");
        if (!q.batchId.isEmpty()) {
            where = where.add(" AND batch_id = ?", q.batchId);
        }
        String order = "noted_at DESC, task_id DESC, note_key DESC";
        if (q.from != 0) {
            where = where.add(" AND noted_at >= ?", q.from);
            order = "noted_at, task_id, note_key";
        }
        return s.list(
                new Sql("SELECT task_id, note_key, " + Table.NOTE.fields + " FROM nacron_note")
                        .add(where)
                        .add(" ORDER BY " + order + " LIMIT " + q.limit),
                row -> {
                    Note n = new Note();
                    n.taskId = row.text();
                    n.key = row.text();
                    n.user = row.text();
                    n.action = row.text();
                    n.batchId = row.text();
                    n.detail = row.text();
                    n.at = row.number();
                    return n;
                });
    }

    /** What tells this ledger from others: a random text, kept as a note of no environment, so never listed or pruned. */
    static String ledgerId(Session s) throws SQLException {
        Sql query = new Sql("SELECT detail FROM nacron_note WHERE env = '' AND task_id = '' AND note_key = 'ledger'");
        String id = s.one(query, Row::text);
        if (id != null) {
            return id;
        }
        Note note = new Note();
        note.key = "ledger";
        note.detail = Ledger.randomId();
        insert(s, "", Collections.singletonList(note));
        return s.one(query, Row::text);
    }
}
