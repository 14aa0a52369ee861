package io.github.nacron.e2e;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.nacron.NacronAutoConfiguration;
import io.github.nacron.internal.protocol.Signature;
import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import java.net.HttpURLConnection;
import java.net.URI;
import java.time.Instant;
import javax.sql.DataSource;
import org.springframework.boot.autoconfigure.ImportAutoConfiguration;
import org.springframework.boot.autoconfigure.aop.AopAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.DataSourceTransactionManagerAutoConfiguration;
import org.springframework.boot.autoconfigure.jdbc.JdbcTemplateAutoConfiguration;
import org.springframework.boot.autoconfigure.transaction.TransactionAutoConfiguration;
import org.springframework.boot.autoconfigure.web.servlet.DispatcherServletAutoConfiguration;
import org.springframework.boot.autoconfigure.web.servlet.ServletWebServerFactoryAutoConfiguration;
import org.springframework.boot.builder.SpringApplicationBuilder;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Import;
import org.springframework.context.support.GenericApplicationContext;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.util.StreamUtils;

/** A running Boot application with the starter, in an environment of its own. */
final class App implements AutoCloseable {
    static final int POOL = 5;
    static final String SECRET = "test-secret";

    static {
        System.setProperty("org.springframework.boot.logging.LoggingSystem", "none");
    }

    final Account account;
    final String env = Account.unique("env");
    ConfigurableApplicationContext context;
    String prefix = "";

    private final SpringApplicationBuilder builder = new SpringApplicationBuilder(Base.class);

    /** Names the auto-configurations, as trying all of Boot's would cost more than the tests do. */
    @ImportAutoConfiguration({
        NacronAutoConfiguration.class,
        ServletWebServerFactoryAutoConfiguration.class,
        DispatcherServletAutoConfiguration.class,
        AopAutoConfiguration.class,
        DataSourceTransactionManagerAutoConfiguration.class,
        JdbcTemplateAutoConfiguration.class,
        TransactionAutoConfiguration.class
    })
    @Import({Handlers.class, Services.class})
    static class Base {}

    /** With no pool, the application makes its own data source. */
    App(Account account, DataSource pool) {
        this.account = account;
        builder.properties("nacron.env=" + env, "nacron.max-concurrent=" + (POOL - 2))
                .initializers((GenericApplicationContext c) -> {
                    context = c;
                    if (pool != null) {
                        c.registerBean(
                                "dataSource",
                                DataSource.class,
                                () -> pool,
                                bean -> bean.setDestroyMethodName("(inferred)"));
                    }
                });
    }

    App(Account account) {
        this(account, account.hikari());
    }

    App with(Class<?>... sources) {
        builder.sources(sources);
        return this;
    }

    App start(String... properties) {
        builder.properties(properties).run();
        return this;
    }

    <T> T bean(Class<T> type) {
        return context.getBean(type);
    }

    JdbcTemplate jdbc() {
        return bean(JdbcTemplate.class);
    }

    Services services() {
        return bean(Services.class);
    }

    /** A run of a new task, whose handler is in a transaction. */
    Job job(Job.Body body) {
        return new Job(this, "transactional", body);
    }

    Job stepped(Job.Body body) {
        return new Job(this, "stepped", body);
    }

    static final class Reply {
        int status;
        String body;
    }

    /** A null body makes a GET. */
    Reply send(String path, String body, String secret) {
        String method = body == null ? "GET" : "POST";
        byte[] bytes = body == null ? new byte[0] : body.getBytes(UTF_8);
        String stamp = String.valueOf(Instant.now().getEpochSecond());
        try {
            String port = context.getEnvironment().getProperty("local.server.port");
            HttpURLConnection http = (HttpURLConnection) URI.create("http://127.0.0.1:" + port + prefix + path)
                    .toURL()
                    .openConnection();
            http.setInstanceFollowRedirects(false);
            http.setReadTimeout(Account.PATIENCE_SECONDS * 1000);
            http.setRequestProperty("Content-Type", "application/json");
            http.setRequestProperty(
                    Signature.HEADER,
                    "t=" + stamp + ",v1=" + Signature.sign(secret, stamp, method, prefix + path, bytes));
            if (body != null) {
                http.setDoOutput(true);
                http.getOutputStream().write(bytes);
            }
            Reply reply = new Reply();
            reply.status = http.getResponseCode();
            try (InputStream in = reply.status < 400 ? http.getInputStream() : http.getErrorStream()) {
                reply.body = StreamUtils.copyToString(in, UTF_8);
            }
            return reply;
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    @Override
    public void close() {
        context.close();
    }
}
