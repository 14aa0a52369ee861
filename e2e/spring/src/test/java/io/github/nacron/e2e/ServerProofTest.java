package io.github.nacron.e2e;

import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Properties;
import javax.sql.DataSource;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Servers and tables that have every column and key, and would still refuse each claim. */
class ServerProofTest {
    /** Makes a real server answer as MySQL 5.7 does, with a syntax error for SKIP LOCKED. */
    private static final class OldServer extends DriverManagerDataSource {
        OldServer(Account account) {
            super(account.url, account.name, account.password);
        }

        @Override
        protected Connection getConnectionFromDriverManager(String url, Properties properties) throws SQLException {
            Connection real = super.getConnectionFromDriverManager(url, properties);
            return (Connection) Proxy.newProxyInstance(
                    getClass().getClassLoader(), new Class<?>[] {Connection.class}, (proxy, method, args) -> {
                        if (method.getName().equals("unwrap")) {
                            return proxy;
                        }
                        if (method.getName().equals("prepareStatement")) {
                            args[0] = ((String) args[0]).replace("SKIP LOCKED", "SKIP UNHEARD");
                        }
                        try {
                            return method.invoke(real, args);
                        } catch (InvocationTargetException e) {
                            throw e.getCause();
                        }
                    });
        }
    }

    @Test
    void serverWithoutSkipLocked() {
        Account account = Server.MYSQL.shared();
        Starts.refused(
                Starts.on(account).withBean(DataSource.class, () -> new OldServer(account)),
                "SKIP LOCKED, which came with MySQL 8 and MariaDB 10.6",
                "this server is ");
    }

    @ParameterizedTest
    @CsvSource({"nacron_batch", "nacron_attempt"})
    void missingIndexThatClaimsName(String table) {
        try (Account account = new Account(Server.MYSQL)) {
            Starts.succeeds(Starts.on(account));
            account.jdbc.execute("ALTER TABLE " + table + " DROP INDEX " + table + "_by_task");
            Starts.refused(Starts.on(account), "differ from sql/mysql.sql", table + "_by_task");
        }
    }

    @Test
    void clientEncodingOtherThanUtf8() {
        Account account = Server.POSTGRES.shared();
        Starts.refused(
                Starts.on(account)
                        .withPropertyValues(
                                "spring.datasource.url=" + account.url + "&allowEncodingChanges=true",
                                "spring.datasource.hikari.connection-init-sql=SET client_encoding = 'LATIN1'"),
                "client_encoding");
    }
}
