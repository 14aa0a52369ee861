package io.github.nacron.e2e;

import java.util.concurrent.CompletableFuture;
import org.springframework.scheduling.annotation.Async;
import org.springframework.scheduling.annotation.EnableAsync;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.transaction.event.TransactionPhase;
import org.springframework.transaction.event.TransactionalEventListener;

/** Spring's ways for a handler to get work done. An event is the work that its listener does. */
@EnableAsync(proxyTargetClass = true)
class Services {
    interface BeforeCommit extends Runnable {}

    interface AfterCommit extends Runnable {}

    interface AfterRollback extends Runnable {}

    @Transactional
    public void joining(Runnable work) {
        work.run();
    }

    @Transactional(propagation = Propagation.REQUIRES_NEW)
    public void apart(Runnable work) {
        work.run();
    }

    @Transactional(propagation = Propagation.NOT_SUPPORTED)
    public void without(Runnable work) {
        work.run();
    }

    @Transactional(isolation = Isolation.SERIALIZABLE)
    public void serializable(Runnable work) {
        work.run();
    }

    @Async
    public CompletableFuture<Void> later(Runnable work) {
        work.run();
        return CompletableFuture.completedFuture(null);
    }

    @TransactionalEventListener(phase = TransactionPhase.BEFORE_COMMIT)
    public void beforeCommit(BeforeCommit event) {
        event.run();
    }

    @TransactionalEventListener(phase = TransactionPhase.AFTER_ROLLBACK)
    public void afterRollback(AfterRollback event) {
        event.run();
    }

    @TransactionalEventListener
    public void afterCommit(AfterCommit event) {
        event.run();
    }
}
