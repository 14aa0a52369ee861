package io.github.nacron.internal.ledger;

import static org.assertj.core.api.Assertions.assertThat;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Proxy;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class SessionTest {
    private final List<Integer> limitsInForce = new ArrayList<>();
    private int networkTimeout;

    @Test
    void itsLimitOnSilenceOutlastsAPoolThatRestoresItsOwnLate() throws SQLException {
        Session s = new Session(null, connection());
        s.hurry(5000);
        networkTimeout = 0;
        s.send("BEGIN");
        s.relax();
        s.send("COMMIT");
        assertThat(limitsInForce).containsExactly(5000, 0);
    }

    private Connection connection() {
        Statement statement = fake(Statement.class, (self, method, args) -> {
            return method.getName().equals("execute") ? limitsInForce.add(networkTimeout) : null;
        });
        return fake(Connection.class, (self, method, args) -> {
            switch (method.getName()) {
                case "createStatement":
                    return statement;
                case "getNetworkTimeout":
                    return networkTimeout;
                case "setNetworkTimeout":
                    networkTimeout = (Integer) args[1];
                    return null;
                default:
                    return self;
            }
        });
    }

    private static <T> T fake(Class<T> type, InvocationHandler handler) {
        return type.cast(Proxy.newProxyInstance(SessionTest.class.getClassLoader(), new Class<?>[] {type}, handler));
    }
}
