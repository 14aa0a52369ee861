package io.github.nacron.internal.spring;

import com.fasterxml.jackson.databind.ObjectMapper;
import io.github.nacron.NacronProperties;
import io.github.nacron.NacronTimers;
import io.github.nacron.internal.executor.Activity;
import io.github.nacron.internal.executor.Executor;
import io.github.nacron.internal.executor.Handler;
import io.github.nacron.internal.executor.Routes;
import io.github.nacron.internal.ledger.Budget;
import io.github.nacron.internal.ledger.Ledger;
import io.github.nacron.internal.ledger.TimerSetter;
import io.github.nacron.internal.logs.Taps;
import io.github.nacron.internal.protocol.TaskEntry;
import io.github.nacron.internal.work.Threads;
import io.github.nacron.internal.work.Traces;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.List;
import java.util.Objects;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.concurrent.atomic.AtomicReference;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import javax.sql.DataSource;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.DisposableBean;
import org.springframework.beans.factory.SmartInitializingSingleton;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.boot.context.event.ApplicationReadyEvent;
import org.springframework.context.ApplicationEvent;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.event.ContextClosedEvent;
import org.springframework.context.event.SmartApplicationListener;
import org.springframework.core.Ordered;
import org.springframework.util.ClassUtils;
import org.springframework.util.StringUtils;

/** Opens the ledger once the beans exist, takes runs once the application is ready, and drains before anything closes. */
public final class Lifecycle implements SmartInitializingSingleton, SmartApplicationListener, DisposableBean {
    private static final Logger LOG = LoggerFactory.getLogger(Lifecycle.class);

    final Settings settings;
    /** The service under which Spring Cloud Alibaba registers the application, and its address, if it does. */
    volatile String cloudService, cloudIp;

    private final ConfigurableApplicationContext context;
    private final NacronProperties properties;
    private final Activity activity = new Activity();
    private final JoiningTimers timers = new JoiningTimers(this::timerTarget);
    private final AtomicReference<JoiningTimers.Target> timerTarget = new AtomicReference<>();
    private final Taps taps = new Taps();
    private final Threads threads;
    private final Traces traces;
    private final AtomicBoolean closed = new AtomicBoolean();
    /** The listeners for ApplicationReadyEvent, where applications warm up, are at work. Boot accepts traffic after them. */
    private final AtomicBoolean readying = new AtomicBoolean();

    private volatile Executor executor;
    private volatile OwnRegistration registration;

    public Lifecycle(ConfigurableApplicationContext context, NacronProperties properties) {
        this.context = context;
        this.properties = properties;
        settings = new Settings(properties, context.getEnvironment());
        threads = new Threads(context.getClassLoader());
        traces = ClassUtils.isPresent("io.opentelemetry.api.OpenTelemetry", Lifecycle.class.getClassLoader())
                ? new OtelTraces(context, settings.env)
                : Traces.NONE;
    }

    public Routes routes() {
        return new Routes(settings.servletPath, settings.env, settings.secrets, settings.tags, () -> executor);
    }

    public NacronTimers timers() {
        return timers;
    }

    public Activity activity() {
        return activity;
    }

    @Override
    public void afterSingletonsInstantiated() {
        Misconfigured.unless(
                context.containsBean("servletContext"),
                "an executor needs a servlet web server: add spring-boot-starter-web. To run without an executor, set nacron.enabled=false");
        ObjectMapper json = json();
        List<HandlerMethod> methods = HandlerMethod.findAll(context.getBeanFactory());
        Managers managers = new Managers(context.getBeanFactory(), properties.getTransactionManager(), methods);
        List<Handler> handlers =
                methods.stream().map(method -> method.bind(managers, json)).collect(Collectors.toList());
        PoolSize pool = new PoolSize(managers.dataSource);
        connect(managers.dataSource);
        int poolSize = pool.size();
        Misconfigured.unless(
                poolSize == Budget.Pool.UNKNOWN || poolSize > Ledger.RESERVED_CONNECTIONS,
                "the connection pool is too small: the ledger keeps " + Ledger.RESERVED_CONNECTIONS
                        + " connections, and each handler needs one");
        if (StringUtils.hasText(properties.getNacos().getServerAddr())) {
            registration =
                    new OwnRegistration(properties.getNacos(), context.getEnvironment(), settings.metadata, threads);
        }
        Ledger ledger;
        try {
            ledger = new Ledger(managers.dataSource, settings.env, instance(), properties.getRetention(), threads);
        } catch (SQLException | IllegalStateException e) {
            throw new Misconfigured("cannot open the ledger: " + e.getMessage(), e);
        }
        Integer explicit = properties.getMaxConcurrent();
        if (poolSize == Budget.Pool.UNKNOWN && explicit == null) {
            LOG.warn(
                    "The size of the pool behind {} cannot be read, so few handlers run at once. For more, set nacron.max-concurrent",
                    managers.dataSource.getClass().getName());
        }
        Budget budget = Budget.watch(ledger, pool, explicit == null ? 0 : explicit, activity.running::get);
        executor = new Executor(ledger, handlers, budget, json, threads, activity, traces);
        managers.prove(ledger);
        JoiningTimers.Target early = timerTarget.getAndSet(
                new JoiningTimers.Target(new TimerSetter(ledger, executor::timerSet), managers, json, traces));
        Misconfigured.unless(
                early == null || early.managers.dataSource == managers.dataSource,
                "a timer was set while the beans were being made, on another data source than the handlers have: name their transaction manager in nacron.transaction-manager");
        LOG.info(
                "Nacron has the handlers {} in the environment {}, and runs up to {} at once",
                methods,
                settings.env,
                activity.capacity());
    }

    private ObjectMapper json() {
        return context.getBeanProvider(ObjectMapper.class)
                .getIfUnique(() -> new ObjectMapper().findAndRegisterModules());
    }

    /**
     * A bean may set a timer while it is being made, before the ledger is open. That needs only the tables. No lock is
     * held meanwhile, since Spring has one on its beans.
     */
    private JoiningTimers.Target timerTarget() {
        if (timerTarget.get() == null) {
            Managers managers = new Managers(
                    context.getBeanFactory(),
                    properties.getTransactionManager(),
                    HandlerMethod.findAll(context.getBeanFactory()));
            try {
                TimerSetter setter = TimerSetter.withoutLedger(managers.dataSource, settings.env, threads);
                timerTarget.compareAndSet(null, new JoiningTimers.Target(setter, managers, json(), traces));
            } catch (SQLException | IllegalStateException e) {
                throw new Misconfigured("cannot open the ledger: " + e.getMessage(), e);
            }
        }
        return timerTarget.get();
    }

    /** Hikari does not know its default size until it has connected. */
    private static void connect(DataSource source) {
        try (Connection connection = source.getConnection()) {
            connection.getMetaData(); // a lazy proxy connects now
        } catch (SQLException | RuntimeException e) {
            throw new Misconfigured("cannot open the ledger: " + e.getMessage(), e);
        }
    }

    /** How the ledger names this process to people: by its address, or else by its process ID and host. */
    private String instance() {
        String ip = registration != null ? registration.ip : cloudIp;
        Integer own = properties.getNacos().getPort();
        int port = own != null ? own : context.getEnvironment().getProperty("server.port", Integer.class, 8080);
        return ip != null && port > 0
                ? ip + ":" + port
                : java.lang.management.ManagementFactory.getRuntimeMXBean().getName();
    }

    @Override
    public boolean supportsEventType(Class<? extends ApplicationEvent> type) {
        return type == ApplicationReadyEvent.class
                || type == AvailabilityChangeEvent.class
                || type == ContextClosedEvent.class;
    }

    /** It drains before the web server and the application's thread pools stop. */
    @Override
    public int getOrder() {
        return Ordered.HIGHEST_PRECEDENCE;
    }

    /** The events of child contexts, such as Feign's, arrive here too. */
    @Override
    public void onApplicationEvent(ApplicationEvent event) {
        if (event instanceof ContextClosedEvent && event.getSource() == context) {
            destroy();
        } else if (event instanceof ApplicationReadyEvent
                && ((ApplicationReadyEvent) event).getApplicationContext() == context) {
            readying.set(true);
        } else if (event instanceof AvailabilityChangeEvent
                && ((AvailabilityChangeEvent<?>) event).getState() == ReadinessState.ACCEPTING_TRAFFIC
                && event.getSource() == context
                && readying.getAndSet(false)) {
            executor.takeRuns(settings.tags, services(), registration == null);
            register();
        }
    }

    /** The names under which it registers, as an entry has them. */
    private List<String> services() {
        return Stream.of(cloudService, registration == null ? null : registration.service)
                .filter(Objects::nonNull)
                .map(TaskEntry::serviceOf)
                .collect(Collectors.toList());
    }

    private void register() {
        if (cloudService != null && (registration == null || registration.service.equals(cloudService))) {
            registration = null; // two registrations of one address would overwrite each other
            LOG.info("The executor is registered in Nacos with the application, as {}", cloudService);
        } else if (registration != null) {
            registration.start();
        } else {
            LOG.warn(
                    "The executor is not registered in Nacos, so only dispatchers that have its URL will call it. To register it, set nacron.nacos.server-addr");
        }
    }

    @Override
    public void destroy() {
        if (closed.getAndSet(true)) {
            return;
        }
        if (executor != null) {
            executor.refuseRuns();
            if (registration != null) {
                registration.stop();
            }
            executor.close(properties.getDrainTimeout());
        }
        taps.close();
        threads.close();
    }
}
