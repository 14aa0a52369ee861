package io.github.nacron.internal.ledger;

import java.sql.ResultSet;
import java.sql.SQLException;

/** Reads a result's columns from left to right. NULL is empty, or 0. */
final class Row {
    private final ResultSet rows;
    private final Dialect dialect;
    private int column;

    Row(ResultSet rows, Dialect dialect) {
        this.rows = rows;
        this.dialect = dialect;
    }

    String text() throws SQLException {
        return dialect.text(rows, ++column);
    }

    long number() throws SQLException {
        return rows.getLong(++column);
    }

    int count() throws SQLException {
        return rows.getInt(++column);
    }

    boolean flag() throws SQLException {
        return rows.getBoolean(++column);
    }

    void skip(int columns) {
        column += columns;
    }
}
