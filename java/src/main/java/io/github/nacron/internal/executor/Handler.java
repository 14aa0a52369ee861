package io.github.nacron.internal.executor;

import io.github.nacron.Run;
import io.github.nacron.internal.protocol.Trigger;
import java.util.List;
import org.slf4j.Logger;
import org.springframework.transaction.PlatformTransactionManager;

/** A method with {@link NacronTask}, ready to be called. */
public final class Handler {
    public interface Body {
        /** There is one run, unless the handler takes groups. Each has its trigger at the same index. */
        void call(List<Run> runs, List<Trigger> triggers) throws Throwable;
    }

    final String name;
    final boolean transactional, takesGroups;
    /** For its transaction, or for its steps. */
    final PlatformTransactionManager manager;

    final Body body;
    /** The logger of the handler's class. */
    final Logger log;

    public Handler(
            String name,
            boolean transactional,
            boolean takesGroups,
            PlatformTransactionManager manager,
            Body body,
            Logger log) {

        this.name = name;
        this.transactional = transactional;
        this.takesGroups = takesGroups;
        this.manager = manager;

        this.body = body;
        this.log = log;
    }
}
