package io.github.nacron.internal.executor;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.github.nacron.internal.protocol.BatchId;
import io.github.nacron.internal.protocol.Cancel;
import io.github.nacron.internal.protocol.Check;
import io.github.nacron.internal.protocol.Fired;
import io.github.nacron.internal.protocol.History;
import io.github.nacron.internal.protocol.Json;
import io.github.nacron.internal.protocol.Message;
import io.github.nacron.internal.protocol.Notes;
import io.github.nacron.internal.protocol.Refusal;
import io.github.nacron.internal.protocol.Signature;
import io.github.nacron.internal.protocol.Sync;
import io.github.nacron.internal.protocol.SyncAnswer;
import io.github.nacron.internal.protocol.Text;
import io.github.nacron.internal.protocol.Timers;
import io.github.nacron.internal.protocol.Trigger;
import io.github.nacron.internal.work.Failure;
import java.io.InputStream;
import java.sql.SQLException;
import java.time.Instant;
import java.util.Arrays;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Turns an HTTP request under /internal/task/ into a call of the executor. */
public final class Routes {
    private static final String PATH = "/internal/task/";
    public static final int VERSION = 1;
    private static final Logger LOG = LoggerFactory.getLogger(Routes.class);
    private static final List<String> POSTED =
            Arrays.asList("trigger", "sync", "cancel", "history", "notes", "check", "timers");

    public static final class Reply {
        public final int status;
        public final byte[] body;

        Reply(int status, Object message) {
            this.status = status;
            body = (Json.write(message) + "\n").getBytes(UTF_8);
        }
    }

    private final Intake intake = new Intake();
    private final String base;
    private final String env;
    private final List<String> secrets;
    private final Map<String, String> tags;
    private final Supplier<Executor> executor;

    /** With no secret it takes requests from anyone. The executor is null until its ledger is open. */
    public Routes(
            String servletPath,
            String env,
            List<String> secrets,
            Map<String, String> tags,
            Supplier<Executor> executor) {
        base = servletPath + PATH;
        this.env = env;
        this.secrets = secrets;
        this.tags = tags;
        this.executor = executor;
    }

    public boolean serves(String path, String contextPath) {
        return path.startsWith(base, contextPath.length());
    }

    /** The path and the query, which may be null, are as they were sent. */
    public Reply serve(String method, String path, String query, UnaryOperator<String> headers, InputStream in) {
        try {
            String route = path.substring(path.lastIndexOf(PATH) + PATH.length());
            if (!(method.equals("POST") ? POSTED.contains(route) : method.equals("GET") && route.equals("info"))) {
                throw new Refusal(Refusal.Code.UNKNOWN_ROUTE, "there is no route " + Text.quote(method + " " + path));
            }
            Signature signature = secrets.isEmpty()
                    ? null
                    : new Signature(
                            headers.apply(Signature.HEADER), Instant.now().getEpochSecond());
            String target = query == null ? path : path + "?" + query;
            byte[] body = intake.read(in, isPrefaced(headers.apply(Signature.PREFACE), target), whole -> {
                if (signature != null) {
                    signature.verify(secrets, method, target, whole);
                }
            });
            return new Reply(200, call(route, body));
        } catch (Refusal refusal) {
            return new Reply(refusal.code.status, refusal.body());
        } catch (SQLException | RuntimeException e) {
            if (!(e instanceof SQLException)) {
                LOG.error("Could not serve a dispatcher's request", e);
            }
            Refusal refusal = new Refusal(Refusal.Code.UNAVAILABLE, "the ledger is out of reach: " + e.getMessage());
            return new Reply(refusal.code.status, refusal.body());
        }
    }

    /** A preface that is wrong only makes its sender a stranger. */
    private boolean isPrefaced(String preface, String target) {
        return preface != null
                && Failure.in(() -> new Signature(preface, Instant.now().getEpochSecond())
                                .verify(secrets, "PREFACE", target, new byte[0]))
                        == null;
    }

    private Object call(String route, byte[] body) throws SQLException {
        Executor e = executor.get();
        if (e == null) {
            throw new Refusal(Refusal.Code.UNAVAILABLE, "the ledger is not open yet");
        }
        switch (route) {
            case "trigger":
                return e.trigger(admit(body, Trigger.class));
            case "sync":
                return e.sync(admit(body, Sync.class));
            case "cancel":
                return e.ledger.cancel(BatchId.parse(admit(body, Cancel.class).batchId));
            case "history":
                return e.history(admit(body, History.class));
            case "timers":
                return e.timers(admit(body, Timers.class));
            case "check":
                return e.check(admit(body, Check.class));
            case "notes":
                e.note(admit(body, Notes.class).notes);
                return Collections.emptyMap();
            default:
                return info(e);
        }
    }

    private <T extends Message> T admit(byte[] body, Class<T> type) {
        T message = Json.parse(body, type);
        message.check();
        if (!message.env.isEmpty() && !message.env.equals(env)) {
            throw new Refusal(
                    Refusal.Code.WRONG_ENV,
                    "this executor serves the environment " + Text.quote(env) + ", not " + Text.quote(message.env));
        }
        return message;
    }

    private Map<String, Object> info(Executor e) {
        Map<String, Object> info = new LinkedHashMap<>();
        info.put("protocol", VERSION);
        info.put("env", env);
        info.put("ready", e.ready());
        info.put("handlers", e.handlers.keySet());
        info.put("tags", tags);
        String fault = e.ledger.fault();
        if (fault != null) {
            info.put("ledgerError", Text.abridge(fault, 512));
        }
        List<SyncAnswer.TaskMarks> broadcasts = e.broadcastMarks();
        if (!broadcasts.isEmpty()) {
            info.put("broadcasts", broadcasts);
        }
        info.put("timers", true);
        info.put("workflows", true);
        List<Fired> fired = e.ledger.timers.fired();
        if (!fired.isEmpty()) {
            info.put("fired", fired);
        }
        return info;
    }
}
