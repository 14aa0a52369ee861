package io.github.nacron.node;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.DriverManager;
import java.sql.SQLException;
import java.util.Properties;
import org.slf4j.MDC;
import org.springframework.jdbc.datasource.DriverManagerDataSource;

/** Finds the traps' points in what is asked of the driver, so that the starter has no hook for them. */
class TrappedDataSource extends DriverManagerDataSource {
    TrappedDataSource(String url, String username, String password) {
        super(url, username, password);
    }

    /** As the data source does that Hikari makes from a URL. Without it, a handshake has no time limit. */
    @Override
    public void setLoginTimeout(int seconds) {
        DriverManager.setLoginTimeout(seconds);
    }

    @Override
    protected Connection getConnectionFromDriverManager(String url, Properties properties) throws SQLException {
        Watched watched = new Watched(super.getConnectionFromDriverManager(url, properties));
        return (Connection)
                Proxy.newProxyInstance(getClass().getClassLoader(), new Class<?>[] {Connection.class}, watched);
    }

    private static final class Watched implements InvocationHandler {
        private final Connection real;
        /** The transaction has written to the business table, and is no step: those would spring every trap. */
        private boolean working;

        Watched(Connection real) {
            this.real = real;
        }

        @Override
        public Object invoke(Object proxy, Method method, Object[] args) throws Throwable {
            if (method.getName().equals("commit") && working) {
                commit();
                return null;
            }
            if (method.getName().equals("prepareStatement")) {
                see((String) args[0]);
            }
            try {
                return method.invoke(real, args);
            } catch (InvocationTargetException e) {
                throw e.getCause();
            }
        }

        private void see(String sql) {
            if (sql.contains("nacron_attempt (")) {
                Traps.pass("claim");
            } else if (sql.contains("nacron_step (")) {
                working = false;
                Traps.pass("before");
            } else if (sql.startsWith("INSERT INTO work")) {
                working = !"steps".equals(MDC.get("taskId"));
            }
        }

        private void commit() throws SQLException {
            working = false;
            Traps.pass("commit");
            real.commit();
            Traps.pass("committed");
            if (Traps.pass("reply")) { // the server has committed, and the caller never hears
                real.abort(Runnable::run);
                throw new SQLException("the reply to the COMMIT was lost", "08S01");
            }
        }
    }
}
