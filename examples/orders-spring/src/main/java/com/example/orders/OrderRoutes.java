package com.example.orders;

import io.github.nacron.NacronTimers;
import java.time.Instant;
import java.time.LocalDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import org.springframework.http.HttpStatus;
import org.springframework.jdbc.core.JdbcTemplate;
import org.springframework.transaction.annotation.Transactional;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RequestParam;
import org.springframework.web.bind.annotation.ResponseStatus;
import org.springframework.web.bind.annotation.RestController;
import org.springframework.web.server.ResponseStatusException;

@RestController
class OrderRoutes {
    /** It is in the task list, which gives its timers their handler and their retries. */
    private static final String CLOSE_ORDER = "close_order";

    private final JdbcTemplate jdbc;
    private final NacronTimers timers;

    OrderRoutes(JdbcTemplate jdbc, NacronTimers timers) {
        this.jdbc = jdbc;
        this.timers = timers;
    }

    /** Stores the order and its timer in one transaction, so there is never one without the other. */
    @PostMapping("/orders")
    @ResponseStatus(HttpStatus.CREATED)
    @Transactional
    public Map<String, Long> place(@RequestParam(defaultValue = "1800") int payWithinSeconds) {
        if (payWithinSeconds < 0 || payWithinSeconds > 86_400) {
            throw new ResponseStatusException(HttpStatus.BAD_REQUEST, "payWithinSeconds must be 0 to 86400");
        }
        Instant payBy = Instant.now().plusSeconds(payWithinSeconds).truncatedTo(ChronoUnit.MILLIS);
        jdbc.update("INSERT INTO orders (pay_by) VALUES (?)", LocalDateTime.ofInstant(payBy, ZoneOffset.UTC));
        Long id = jdbc.queryForObject("SELECT LAST_INSERT_ID()", Long.class);
        timers.schedule(CLOSE_ORDER, String.valueOf(id), payBy, null);
        return Collections.singletonMap("id", id);
    }

    /** Goes by the order's status and not by what unschedule finds, because an imported order has no timer. */
    @PostMapping("/orders/{id}/pay")
    @Transactional
    public Map<String, String> pay(@PathVariable long id) {
        if (jdbc.update("UPDATE orders SET status = 'paid' WHERE id = ? AND status = 'unpaid'", id) == 0) {
            throw new ResponseStatusException(HttpStatus.CONFLICT, "there is no such unpaid order");
        }
        timers.unschedule(CLOSE_ORDER, String.valueOf(id));
        return Collections.singletonMap("status", "paid");
    }

    @GetMapping("/orders")
    public List<Map<String, Object>> latest() {
        return jdbc.queryForList("SELECT id, status, pay_by, closed_by FROM orders ORDER BY id DESC LIMIT 100");
    }
}
