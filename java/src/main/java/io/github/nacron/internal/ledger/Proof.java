package io.github.nacron.internal.ledger;

import java.sql.SQLException;
import java.sql.SQLSyntaxErrorException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Tries the unique keys out, because a table can have the right columns and still not work: no key, a prefix key, a
 * collation that merges IDs, an engine without transactions. Its rows are rolled back.
 */
final class Proof {
    /** Endings that a collation, or an index on a prefix, takes for one another. */
    private static final List<String> LOOKALIKES = Arrays.asList("e", "E", "\u00e9", "e ", "ef", "eg");

    private Proof() {}

    /** Returns why the ledger could let a run commit twice, or null. It throws if the tables cannot be used. */
    static String flaw(Session s) throws SQLException {
        for (Table t : Table.values()) {
            String flaw = t.vital ? flaw(s, t) : null;
            if (flaw != null) {
                // A read-only server or a broken connection fails the proof too, and is no fault of the table's.
                s.update(new Sql("DELETE FROM " + t + " WHERE 1 = 0"));
                return "table " + t + " cannot keep a run from committing twice: " + flaw + "; it needs PRIMARY KEY ("
                        + t.key + ") and the column types of sql/" + s.db.dialect.schemaFile;
            }
        }
        tryClaim(s);
        return null;
    }

    /** An older server, or a table without an index that is named, passes all else and would then refuse every claim. */
    private static void tryClaim(Session s) throws SQLException {
        Loader loader = new Loader(s);
        Sql nothing = new Sql("1 = 0");
        try {
            loader.loadAttempts(nothing, "");
            loader.loadOutcomes(nothing, "", 0);
        } catch (SQLException e) {
            throw new SQLException(
                    "the ledger's tables differ from sql/" + s.db.dialect.schemaFile + ": " + e.getMessage(), e);
        }
        try {
            s.list(new Sql("SELECT env FROM nacron_task WHERE 1 = 0 FOR UPDATE SKIP LOCKED"), Row::text);
        } catch (SQLSyntaxErrorException e) {
            throw new SQLException(
                    "the ledger needs SELECT ... FOR UPDATE SKIP LOCKED, which came with MySQL 8 and MariaDB 10.6, and this server is "
                            + s.raw.getMetaData().getDatabaseProductVersion() + ": " + e.getMessage(),
                    e);
        }
    }

    private static String flaw(Session s, Table t) throws SQLException {
        List<List<String>> choices =
                Arrays.stream(t.key.split(", ")).map(Proof::values).collect(Collectors.toList());
        List<String> first = choices.stream().map(values -> values.get(0)).collect(Collectors.toList());
        List<String> repeat = new ArrayList<>(first);
        int others = t.fields.split(", ").length;
        first.addAll(Collections.nCopies(others, "1")); // a column of any type takes these
        repeat.addAll(Collections.nCopies(others, "0"));
        List<Sql> distinct = new ArrayList<>(Collections.singleton(Sql.list(first)));
        for (int column = 0; column < choices.size(); column++) {
            for (String value :
                    choices.get(column).subList(1, choices.get(column).size())) {
                List<String> row = new ArrayList<>(first);
                row.set(column, value);
                distinct.add(Sql.list(row));
            }
        }
        String flaw = s.transact("ROLLBACK", session -> tryOut(session, t, distinct, Sql.list(repeat)));
        Sql probes = new Sql(" FROM " + t + " WHERE env IN ").add(Sql.list(choices.get(0)));
        if (s.one(new Sql("SELECT COUNT(*)").add(probes), Row::count) == 0) {
            return flaw;
        }
        s.update(new Sql("DELETE").add(probes));
        return "its rows survive a rollback, so its engine is not InnoDB";
    }

    private static String tryOut(Session s, Table t, List<Sql> distinct, Sql repeat) throws SQLException {
        try {
            s.insert(t.insert(), distinct);
        } catch (SQLException e) {
            if (Faults.isFull(e)) {
                throw new SQLException(
                        "the database has no space left, so free some or add more: " + e.getMessage(), e);
            }
            if (Faults.isUnloggable(e)) {
                throw new SQLException(
                        "the ledger and its handlers write at READ COMMITTED, which needs a binlog_format of ROW or MIXED: "
                                + e.getMessage(),
                        e);
            }
            return s.db.dialect.isDuplicate(e)
                    ? "its unique index takes different batch IDs for the same one"
                    : "it refuses a row: " + e.getMessage();
        }
        try {
            s.insert(t.insert(), repeat);
            return "it takes the same batch ID twice";
        } catch (SQLException e) {
            if (s.db.dialect.isDuplicate(e)) {
                return null;
            }
            throw e;
        }
    }

    /** Distinct values for a column of the key. Those of text are as long as it allows, and no executor has them. */
    private static List<String> values(String column) {
        int bytes = column.equals("env")
                ? 64
                : column.equals("task_id") ? 128 : column.matches("part|step|timer_key") ? 200 : 0;
        if (bytes == 0) {
            return Arrays.asList("1", "2");
        }
        String stem = String.format("%-" + (bytes - 2) + "s", "probe/" + Ledger.randomId())
                .replace(' ', '-');
        return LOOKALIKES.stream().map(ending -> stem + ending).collect(Collectors.toList());
    }
}
