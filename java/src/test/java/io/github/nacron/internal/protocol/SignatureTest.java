package io.github.nacron.internal.protocol;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Arrays;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class SignatureTest {
    private static final long NOW = 1_700_000_000;
    /** From openssl, as docs/reference/protocol.md shows. */
    private static final String HEADER =
            "t=1700000000,v1=0386945e84f2e61fee31a3bd2a96bc0c57fa830bb4cc016d9174ba0019907687";

    private static Refusal.Code refusal(String header, long now, String secret, String request) {
        String[] parts = request.split(" ");
        try {
            new Signature(header, now)
                    .verify(Arrays.asList("other", secret), parts[0], parts[1], parts[2].getBytes(UTF_8));
            return null;
        } catch (Refusal refusal) {
            return refusal.code;
        }
    }

    @Test
    void validForFiveMinutesEitherWay() {
        for (int sign : new int[] {-1, 1}) {
            assertThat(refusal(HEADER, NOW + sign * 300, "secret", "POST /p?q {}"))
                    .isNull();
            assertThat(refusal(HEADER, NOW + sign * 301, "secret", "POST /p?q {}"))
                    .isEqualTo(Refusal.Code.BAD_SIGNATURE);
        }
    }

    @ParameterizedTest
    @CsvSource({"wrong,POST /p?q {}", "secret,GET /p?q {}", "secret,POST /p {}", "secret,POST /p?q []"})
    void coversSecretMethodTargetAndBody(String secret, String request) {
        assertThat(refusal(HEADER, NOW, secret, request)).isEqualTo(Refusal.Code.BAD_SIGNATURE);
    }

    @Test
    void missingAndMalformedHeadersAreToldApart() {
        assertThat(refusal(null, NOW, "secret", "POST /p?q {}")).isEqualTo(Refusal.Code.UNSIGNED);
        for (String header : Arrays.asList(",", "t=1700000000", "v1=00", "t=99999999999999999999,v1=00")) {
            assertThat(refusal(header, NOW, "secret", "POST /p?q {}")).isEqualTo(Refusal.Code.BAD_SIGNATURE);
        }
    }
}
