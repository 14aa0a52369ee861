package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** A database server that docs/internals/testing.md describes. A test that needs one which is left out is skipped. */
public enum Server {
    MYSQL,
    MARIADB,
    POSTGRES;

    private static final Pattern DSN = Pattern.compile("(?:\\w+://)?([^:@]+):?(.*)@(?:tcp\\()?([^)/]+)\\)?/([^?]*).*");

    private Account shared;

    /** For tests that leave its tables as they are. */
    public synchronized Account shared() {
        if (shared == null) {
            shared = Cleanup.atExit(new Account(this));
        }
        return shared;
    }

    String pick(String mysql, String postgres) {
        return this == POSTGRES ? postgres : mysql;
    }

    /** On PostgreSQL an account finds the schema that has its name. */
    String url(String schema) {
        Matcher dsn = dsn();
        return pick(
                "jdbc:mysql://" + dsn.group(3) + "/" + schema + "?sslMode=DISABLED&allowPublicKeyRetrieval=true",
                "jdbc:postgresql://" + dsn.group(3) + "/" + dsn.group(4) + "?sslmode=disable");
    }

    void administer(String... statements) {
        Matcher dsn = dsn();
        try (Connection c = DriverManager.getConnection(url(""), dsn.group(1), dsn.group(2));
                Statement s = c.createStatement()) {
            for (String statement : statements) {
                s.execute(statement);
            }
        } catch (SQLException e) {
            throw new IllegalStateException(e);
        }
    }

    private Matcher dsn() {
        String variable = "NACRON_TEST_" + name(), value = System.getenv(variable);
        assumeTrue(value != null && !value.isEmpty(), variable + " is not set");
        Matcher dsn = DSN.matcher(value);
        assertThat(dsn.matches()).as("the form of " + variable).isTrue();
        return dsn;
    }
}
