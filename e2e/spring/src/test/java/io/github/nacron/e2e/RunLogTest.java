package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import ch.qos.logback.classic.AsyncAppender;
import ch.qos.logback.classic.Level;
import ch.qos.logback.classic.Logger;
import ch.qos.logback.classic.spi.ILoggingEvent;
import ch.qos.logback.core.read.ListAppender;
import java.util.concurrent.CompletableFuture;
import org.junit.jupiter.api.Test;
import org.slf4j.LoggerFactory;
import org.slf4j.MDC;
import org.springframework.transaction.support.TransactionSynchronization;
import org.springframework.transaction.support.TransactionSynchronizationManager;

/** What a handler logs through SLF4J. The starter's own tests have the finer points, and Log4j 2. */
class RunLogTest {
    private static final org.slf4j.Logger LOG = LoggerFactory.getLogger(RunLogTest.class);

    private static String logOf(Job job) {
        return String.valueOf(job.stored("nacron_log", "log")).replaceAll("(?m)^\\d{4}-\\S+ ", "");
    }

    @Test
    void handlersLinesAreInTheLedgerAndNoOtherRuns() throws Exception {
        Job other = Stack.POSTGRES_LAZY.app().stepped((j, run) -> run.step("a", () -> LOG.info("in a step")));
        Job job = Stack.MYSQL_DRUID.app().job((j, run) -> {
            MDC.clear();
            LOG.debug("too fine");
            LOG.info("closed {} orders", 3);
            run.log("once");
            CompletableFuture.runAsync(() -> LOG.info("another thread"), work -> new Thread(work).start())
                    .join();
            other.expect("success");
            TransactionSynchronizationManager.registerSynchronization(new TransactionSynchronization() {
                @Override
                public void afterCommit() {
                    LOG.error("no mail", new IllegalStateException("余额不足"));
                }
            });
        });
        job.expect("success");
        assertThat(logOf(job))
                .startsWith("INFO RunLogTest: closed 3 orders\nonce\nERROR RunLogTest: no mail\n"
                        + "java.lang.IllegalStateException: 余额不足\n\tat ");
        assertThat(logOf(other)).isEqualTo("INFO RunLogTest: in a step\n");
    }

    @Test
    void loggerWithAnAsyncAppenderOfItsOwn() throws Exception {
        Logger audit = (Logger) LoggerFactory.getLogger(Account.unique("audit"));
        ListAppender<ILoggingEvent> file = new ListAppender<>();
        AsyncAppender async = new AsyncAppender();
        async.setContext(audit.getLoggerContext());
        async.addAppender(file);
        file.start();
        async.start();
        audit.addAppender(async);
        audit.setAdditive(false);
        audit.setLevel(Level.INFO);

        Job job = Stack.MYSQL_DRUID.app().job((j, run) -> audit.info("paid"));
        job.expect("success");
        async.stop();
        assertThat(logOf(job)).isEqualTo("INFO " + audit.getName() + ": paid\n");
        assertThat(file.list).hasSize(1);
    }
}
