package io.github.nacron.internal.logs;

import static org.assertj.core.api.Assertions.assertThatCode;

import java.net.URL;
import java.net.URLClassLoader;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.slf4j.Logger;
import org.springframework.util.ClassUtils;

class TapsTest {
    @Test
    void applicationNeedsNeitherLoggingSystem() throws Exception {
        URL[] jars = Stream.of(Capture.class, Logger.class, ClassUtils.class)
                .map(type -> type.getProtectionDomain().getCodeSource().getLocation())
                .toArray(URL[]::new);
        BiConsumer<String, Throwable> sink = (text, thrown) -> {};
        try (URLClassLoader bare = new URLClassLoader(jars, null)) {
            assertThatCode(() -> {
                        Object taps = bare.loadClass(Taps.class.getName())
                                .getConstructor()
                                .newInstance();
                        bare.loadClass(Capture.class.getName())
                                .getConstructor(String.class, BiConsumer.class)
                                .newInstance("Job", sink);
                        ((AutoCloseable) taps).close();
                    })
                    .doesNotThrowAnyException();
        }
    }
}
