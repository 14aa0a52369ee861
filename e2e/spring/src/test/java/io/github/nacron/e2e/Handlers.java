package io.github.nacron.e2e;

import io.github.nacron.NacronTask;
import io.github.nacron.NacronTimers;
import io.github.nacron.Run;
import java.math.BigDecimal;
import java.util.Arrays;
import java.util.List;
import org.springframework.transaction.annotation.Isolation;
import org.springframework.transaction.annotation.Transactional;

/** Each runs the body that a test gave its job. */
class Handlers {
    /** The ledger waits for the beans with handlers, which must not keep those from having this. */
    Handlers(NacronTimers timers) {}

    @NacronTask("grouped")
    public void grouped(List<Run> runs, List<Order> orders) throws Throwable {
        for (int i = 0; i < runs.size(); i++) {
            runs.get(i).setResult(Arrays.asList(runs.size(), orders.get(i).count));
            Job.perform(runs.get(i));
        }
    }

    @NacronTask("transactional")
    public void transactional(Run run) throws Throwable {
        Job.perform(run);
    }

    @NacronTask(value = "stepped", transactional = false)
    public void stepped(Run run) throws Throwable {
        Job.perform(run);
    }

    @NacronTask("annotated")
    @Transactional(isolation = Isolation.SERIALIZABLE)
    public void annotated(Run run) throws Throwable {
        Job.perform(run);
    }

    @NacronTask(value = "snapshot", transactional = false, isolation = Isolation.REPEATABLE_READ)
    public void snapshot(Run run) throws Throwable {
        Job.perform(run);
    }

    @NacronTask(value = "audited", repeatableWrites = "Audit")
    public void audited(Run run) throws Throwable {
        Job.perform(run);
    }

    static class Order {
        public int count;
        public BigDecimal amount;
        public List<Long> ids;
    }

    @NacronTask("typed")
    public void typed(Order order, Run run) {
        run.setResult(order);
    }

    @NacronTask("text")
    public void text(Run run, String params) {
        run.setResult(params);
    }
}
