package com.example.orders;

import io.github.nacron.NacronTask;
import io.github.nacron.Run;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.stereotype.Component;

@Component
class OrderTasks {
    private final JdbcTemplate jdbc;

    OrderTasks(JdbcTemplate jdbc) {
        this.jdbc = jdbc;
    }

    /** Fires an order's timer. */
    @NacronTask("closeOrder")
    public void closeOrder(Run run) {
        jdbc.update(
                "UPDATE orders SET status = 'closed', closed_by = ? WHERE id = ? AND status = 'unpaid'",
                run.getBatchId(),
                Long.valueOf(run.getKey()));
    }

    /**
     * The cron job, for orders that have no timer. It goes by the scheduled instant, not the clock, so a run that is late
     * closes the same orders.
     */
    @NacronTask("closeTimeoutOrder")
    public void closeTimeoutOrder(Run run) {
        int closed = jdbc.update(
                "UPDATE orders SET status = 'closed', closed_by = ? WHERE status = 'unpaid' AND pay_by < ?",
                run.getBatchId(),
                LocalDateTime.ofInstant(run.getTriggerTime(), ZoneOffset.UTC));
        run.log("closed {} overdue orders", closed);
    }
}
