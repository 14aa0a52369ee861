package io.github.nacron.internal.spring;

import io.github.nacron.NacronProperties;
import io.github.nacron.internal.executor.Routes;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.regex.Pattern;
import org.springframework.core.env.Environment;
import org.springframework.util.StringUtils;

/** The properties once they are checked, and what follows from them. A later refresh does not change them. */
final class Settings {
    private static final Pattern ENV = Pattern.compile("[A-Za-z0-9_.:-]{1,64}");
    private static final Pattern PLACEHOLDER = Pattern.compile("\\$\\{[\\w.-]+}");

    final String env;
    /** The routes are under it, because a web server calls no filter for a path that no servlet has. */
    final String servletPath;

    final List<String> secrets = new ArrayList<>();
    final Map<String, String> tags;
    /** What dispatchers read from the instance's Nacos entry. */
    final Map<String, String> metadata;

    Settings(NacronProperties p, Environment environment) {
        env = p.getEnv();
        Misconfigured.unless(
                env != null && ENV.matcher(env).matches(),
                "nacron.env must be 1 to 64 ASCII letters, digits or \"_-.:\", such as prod. To run without an executor, set nacron.enabled=false");
        for (String secret : Arrays.asList(p.getSecret(), p.getOtherSecret())) {
            // Boot binds a placeholder that it cannot resolve as it is written, and anyone could guess that.
            Misconfigured.unless(
                    secret == null || !PLACEHOLDER.matcher(secret).find(),
                    "nacron.secret or nacron.other-secret has a placeholder for a variable that is not set");
            if (StringUtils.hasLength(secret)) {
                secrets.add(secret);
            }
        }
        Misconfigured.unless(
                StringUtils.hasLength(p.getSecret()) || p.isAllowUnsigned(),
                "nacron.secret is empty: set it to the dispatchers' secret, or set nacron.allow-unsigned to take requests from anyone");
        Misconfigured.unless(
                secrets.isEmpty() || !p.isAllowUnsigned(),
                "nacron.allow-unsigned and a secret are both set: choose one");
        Misconfigured.unless(
                p.getMaxConcurrent() == null || p.getMaxConcurrent() > 0, "nacron.max-concurrent must be 1 or more");
        Misconfigured.unless(!p.getDrainTimeout().isNegative(), "nacron.drain-timeout must not be negative");
        Misconfigured.unless(
                p.getRetention().getSeconds() >= 1, "nacron.retention must be a second or more, such as 7d");
        tags = new TreeMap<>(p.getTags());
        metadata = new TreeMap<>(tags);
        metadata.put("nacron.protocol", String.valueOf(Routes.VERSION));
        metadata.put("nacron.env", env);
        servletPath = path(environment, "spring.mvc.servlet.path");
        String prefix = path(environment, "server.servlet.context-path") + servletPath;
        if (!prefix.isEmpty()) {
            metadata.put("nacron.prefix", prefix);
        }
    }

    private static String path(Environment environment, String property) {
        return StringUtils.trimTrailingCharacter(
                environment.getProperty(property, "").trim(), '/');
    }
}
