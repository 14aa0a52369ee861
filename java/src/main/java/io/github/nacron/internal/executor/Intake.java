package io.github.nacron.internal.executor;

import static io.github.nacron.internal.protocol.Refusal.require;

import io.github.nacron.internal.protocol.Limits;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.work.Threads;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/**
 * Bounds the memory that callers can take before they have shown that they know a secret. A signature covers the body,
 * and so can be checked only once that is in. Go's package intake has the same rules.
 */
final class Intake {
    private static final long BODY_MS = 10_000;
    /** These cost about what the connection does, so a body of that size takes no turn. */
    private static final int SMALL_BYTES = 16 << 10;

    private final Semaphore strangers = new Semaphore(2, true);

    /** Returns the body once the check has passed it. The web server's own timeout bounds each read. */
    byte[] read(InputStream in, boolean known, Consumer<byte[]> check) {
        long deadline = Threads.millis() + BODY_MS;
        ByteArrayOutputStream body = new ByteArrayOutputStream();
        byte[] buffer = new byte[4096];
        boolean inTurn = false;
        try {
            for (int n = in.read(buffer); n >= 0; n = in.read(buffer)) {
                if (body.size() + n > Limits.REQUEST_BYTES) {
                    throw new Refusal(
                            Refusal.Code.TOO_LARGE, "the body is over the limit of " + Limits.REQUEST_BYTES + " bytes");
                }
                body.write(buffer, 0, n);
                if (!known && !inTurn && body.size() > SMALL_BYTES) {
                    inTurn = strangers.tryAcquire(BODY_MS / 2, TimeUnit.MILLISECONDS);
                    if (!inTurn) {
                        throw new Refusal(
                                Refusal.Code.UNAVAILABLE,
                                "too many large requests are being read from callers that are not yet known");
                    }
                }
                require(Threads.millis() < deadline, "the body did not arrive within 10 s");
            }
            byte[] whole = body.toByteArray();
            check.accept(whole);
            return whole;
        } catch (IOException | InterruptedException e) {
            throw new Refusal(Refusal.Code.MALFORMED, "could not read the body: " + e.getMessage());
        } finally {
            if (inTurn) {
                strangers.release();
            }
        }
    }
}
