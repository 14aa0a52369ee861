package io.github.nacron.internal.executor;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.Signature;
import java.io.ByteArrayInputStream;
import java.io.InputStream;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import org.junit.jupiter.api.Test;

class IntakeTest {
    private static final String PATH = "/internal/task/sync";
    /** With no executor behind it, this is the answer to a request that has been let in. */
    private static final String ADMITTED = "the ledger is not open yet";

    private final Routes routes =
            new Routes("", "prod", Collections.singletonList("secret"), Collections.emptyMap(), () -> null);

    private String send(String secret, boolean prefaced, byte[] body, InputStream in) {
        String stamp = String.valueOf(Instant.now().getEpochSecond()), start = "t=" + stamp + ",v1=";
        String signature = start + Signature.sign(secret, stamp, "POST", PATH, body);
        String preface = prefaced ? start + Signature.sign(secret, stamp, "PREFACE", PATH, new byte[0]) : null;
        return new String(
                routes.serve("POST", PATH, null, name -> name.equals(Signature.HEADER) ? signature : preface, in).body,
                UTF_8);
    }

    @Test
    void callersWithoutTheSecretShareOneBudgetAndHoldNobodyUp() throws Exception {
        byte[] large = new byte[Limits.REQUEST_BYTES], small = new byte[100];
        AtomicLong taken = new AtomicLong();
        CompletableFuture<Void> open = new CompletableFuture<>();
        List<Thread> strangers = new ArrayList<>();
        for (int n = 0; n < 50; n++) {
            InputStream stalling = new ByteArrayInputStream(large) {
                @Override
                public synchronized int read(byte[] into, int offset, int length) {
                    int read = super.read(into, offset, length);
                    if (read < 0) {
                        open.join();
                    }
                    taken.addAndGet(Math.max(0, read));
                    return read;
                }
            };
            strangers.add(new Thread(() -> send("a guess", true, small, stalling)));
            strangers.get(n).start();
        }
        while (taken.get() < 2L * large.length) {
            Thread.sleep(10);
        }
        try {
            assertThat(send("secret", true, large, new ByteArrayInputStream(large)))
                    .contains(ADMITTED);
            assertThat(send("secret", false, small, new ByteArrayInputStream(small)))
                    .contains(ADMITTED);
            assertThat(taken.get()).isLessThan(3L * large.length);
        } finally {
            open.complete(null);
        }
        for (Thread stranger : strangers) {
            stranger.join();
        }
        assertThat(send("secret", false, large, new ByteArrayInputStream(large)))
                .contains(ADMITTED);
    }
}
