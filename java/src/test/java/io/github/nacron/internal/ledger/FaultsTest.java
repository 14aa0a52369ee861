package io.github.nacron.internal.ledger;

import static org.assertj.core.api.Assertions.assertThat;

import java.net.ConnectException;
import java.sql.SQLTransientConnectionException;
import org.junit.jupiter.api.Test;

class FaultsTest {
    private final Faults faults = new Faults();

    @Test
    void aBusyPoolIsExhaustedUntilItLendsAgain() {
        faults.noteNotLent(new SQLTransientConnectionException("request timed out"), 250);
        assertThat(faults.current()).isEqualTo("the connection pool is exhausted: it gave no connection within 250 ms");
        faults.noteLent();
        assertThat(faults.current()).isNull();
    }

    @Test
    void aPoolThatCannotConnectIsNotExhausted() {
        faults.noteNotLent(new SQLTransientConnectionException("timed out", new ConnectException("refused")), 250);
        assertThat(faults.current()).contains("refused").doesNotContain("exhausted");
    }
}
