package io.github.nacron.internal.executor;

import io.github.nacron.Run;
import org.slf4j.Logger;
import org.springframework.transaction.PlatformTransactionManager;

/** A method with {@link NacronTask}, ready to be called. */
public final class Handler {
    public interface Body {
        void call(Run run, String params) throws Throwable;
    }

    final String name;
    final boolean transactional;
    /** For its transaction, or for its steps. */
    final PlatformTransactionManager manager;

    final Body body;
    /** The logger of the handler's class. */
    final Logger log;

    public Handler(String name, boolean transactional, PlatformTransactionManager manager, Body body, Logger log) {

        this.name = name;
        this.transactional = transactional;
        this.manager = manager;

        this.body = body;
        this.log = log;
    }
}
