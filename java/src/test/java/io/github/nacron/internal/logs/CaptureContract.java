package io.github.nacron.internal.logs;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.slf4j.MDC;

/** What holds for each logging system. The test's thread stands for the handler's. */
abstract class CaptureContract {
    static final String OWN = "com.shop.orders.Job", LIBRARY = "org.library.Client";

    final List<String> kept = new CopyOnWriteArrayList<>();
    /** What the service's own appender has got. */
    final List<String> written = new CopyOnWriteArrayList<>();

    private final Taps taps = new Taps();
    private Capture capture;

    /** Replaces the configuration as Boot does. Its root and the non-additive "audit" write to {@link #written}. */
    abstract void configure(String rootLevel);

    abstract void setLevel(String logger, String level);

    abstract void log(String logger, String level, String format, Object... arguments);

    abstract boolean isInfoEnabled(String logger);

    /** Adds a filter of the application's for the whole system. */
    abstract void deny(String word);

    abstract boolean isTapped();

    @BeforeEach
    void begin() {
        configure("INFO");
        follow();
    }

    private void follow() {
        capture = new Capture(OWN, (text, thrown) -> kept.add(text + (thrown == null ? "" : " / " + thrown)));
        capture.follow();
    }

    @AfterEach
    void end() {
        capture.close();
        taps.close();
        assertThat(isTapped()).as("something is left in the logging system").isFalse();
    }

    @Test
    void linesFromInfoUpAreKeptOnceWithTheirExceptions() {
        configure("DEBUG");
        MDC.clear();
        log(OWN, "DEBUG", "fine");
        log(OWN, "INFO", "closed {} of {}", 1, "订单");
        log(LIBRARY, "WARN", "slow");
        log("audit.Trail", "ERROR", "order {}", 7, new IllegalStateException("no"));
        Capture.without(() -> log(OWN, "INFO", "kept already"));
        assertThat(isInfoEnabled(OWN)).isTrue();

        assertThat(kept)
                .containsExactly(
                        "INFO Job: closed 1 of 订单",
                        "WARN Client: slow",
                        "ERROR Trail: order 7 / java.lang.IllegalStateException: no");
        assertThat(written).containsExactly("fine", "closed 1 of 订单", "slow", "order 7", "kept already");
    }

    @Test
    void underAQuietRootOnlyTheApplicationsOwnLinesAreAdded() {
        configure("WARN");
        setLevel("com.shop.cards", "WARN");
        log("com.shop.billing.Service", "INFO", "paid {}", 3, new Error("yet"));
        log("com.shop.cards.Client", "INFO", "a card's number");
        log("com.shopping.Client", "INFO", "a password");
        log(LIBRARY, "WARN", "slow");

        assertThat(isInfoEnabled(OWN)).isFalse();
        assertThat(kept).containsExactly("INFO Service: paid 3 / java.lang.Error: yet", "WARN Client: slow");
        assertThat(written).containsExactly("slow");
    }

    @Test
    void linesOfTheStarterAndOfPoolsAreWithheld() {
        log("io.github.nacron.internal.ledger.Transaction", "WARN", "one");
        log("com.zaxxer.hikari.pool.ProxyConnection", "WARN", "two");
        log("com.alibaba.druid.filter.stat.StatFilter", "ERROR", "three");
        assertThat(kept).isEmpty();
        assertThat(written).hasSize(3);
    }

    @Test
    void theApplicationsFilterAndThresholdHold() {
        deny("secret");
        follow();
        log(OWN, "ERROR", "secret");
        setLevel(Capture.THRESHOLD, "WARN");
        log(OWN, "INFO", "one");
        log(OWN, "WARN", "two");
        assertThat(kept).containsExactly("WARN Job: two");
        assertThat(written).containsExactly("one", "two");
    }

    @Test
    void otherThreadsAndOtherRunsStayOut() {
        List<String> theirs = new CopyOnWriteArrayList<>();
        CompletableFuture.runAsync(
                        () -> {
                            log(OWN, "INFO", "a thread that the handler started");
                            try (Capture other = new Capture(OWN, (text, thrown) -> theirs.add(text))) {
                                other.follow();
                                log(OWN, "INFO", "theirs");
                            }
                            log(OWN, "INFO", "after their attempt");
                        },
                        work -> new Thread(work).start())
                .join();
        log(OWN, "INFO", "mine");
        assertThat(kept).containsExactly("INFO Job: mine");
        assertThat(theirs).containsExactly("INFO Job: theirs");
    }

    @Test
    void anotherContextMayClose() {
        new Taps().close();
        log(OWN, "INFO", "one");
        assertThat(kept).containsExactly("INFO Job: one");
    }

    @Test
    void newConfigurationsInMidRunLoseNothing() {
        for (String root : new String[] {"WARN", "INFO"}) {
            configure(root);
            log(OWN, "INFO", root);
            log("audit.Trail", "WARN", root);
        }
        assertThat(kept).containsExactly("INFO Job: WARN", "WARN Trail: WARN", "INFO Job: INFO", "WARN Trail: INFO");
    }

    @Test
    void argumentThatLogsAndThrowsDoesNotReachTheHandler() {
        configure("WARN");
        log(OWN, "INFO", "order {}", new Object() {
            @Override
            public String toString() {
                log(OWN, "INFO", "again {}", this);
                throw new IllegalStateException("a lazy field");
            }
        });
        assertThat(kept).hasSize(1);
    }
}
