package io.github.nacron.e2e;

import com.zaxxer.hikari.HikariDataSource;
import java.util.UUID;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.jdbc.datasource.SingleConnectionDataSource;

/** A schema, an account with rights on it alone, and the table in which handlers leave their work. */
public final class Account implements AutoCloseable {
    /** JUnit's timeout cannot interrupt a socket, so each wait on one has this limit, and its failure says what stalled. */
    static final int PATIENCE_SECONDS = 60;

    final Server server;
    final String name = unique("junit_"), password = unique("pw");
    final String url;
    /** Outside the application's pool. */
    final JdbcTemplate jdbc;

    private final SingleConnectionDataSource own;

    Account(Server server) {
        this.server = server;
        url = server.url(name);
        server.administer(server.pick(
                        "CREATE DATABASE $; CREATE USER $ IDENTIFIED BY '#'; GRANT ALL ON $.* TO $",
                        "CREATE ROLE $ LOGIN PASSWORD '#'; CREATE SCHEMA $ AUTHORIZATION $")
                .replace("$", name)
                .replace("#", password)
                .split(";"));
        own = new SingleConnectionDataSource(url, name, password, true);
        jdbc = new JdbcTemplate(own);
        jdbc.setQueryTimeout(PATIENCE_SECONDS);
        jdbc.execute("CREATE TABLE work (id VARCHAR(64) PRIMARY KEY, task VARCHAR(64) NOT NULL)");
    }

    static String unique(String prefix) {
        return prefix + UUID.randomUUID().toString().replace("-", "").substring(0, 12);
    }

    public HikariDataSource hikari() {
        HikariDataSource pool = new HikariDataSource();
        pool.setDataSource(new LossyDriver(url, name, password));
        pool.setJdbcUrl(url); // by it Hikari knows MySQL, whose network timeout it must not set in the background
        pool.setMaximumPoolSize(App.POOL);
        return pool;
    }

    /** For Boot's own data source. */
    String[] properties() {
        return new String[] {
            "spring.datasource.url=" + url,
            "spring.datasource.username=" + name,
            "spring.datasource.password=" + password,
            "spring.datasource.hikari.minimum-idle=1"
        };
    }

    @Override
    public void close() {
        own.destroy();
        server.administer(server.pick("DROP DATABASE $; DROP USER $", "DROP OWNED BY $; DROP ROLE $")
                .replace("$", name)
                .split(";"));
    }
}
