package io.github.nacron.node;

import com.zaxxer.hikari.HikariDataSource;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.autoconfigure.jdbc.DataSourceProperties;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.context.annotation.Bean;
import org.springframework.context.event.EventListener;

/** An executor for the Go tests: the starter as a user has it, with the conformance check's and the fault suite's handlers. */
@SpringBootApplication(proxyBeanMethods = false)
public class Node {
    public static void main(String[] args) {
        SpringApplication.run(Node.class, args);
    }

    @Bean
    @ConfigurationProperties("spring.datasource.hikari")
    HikariDataSource dataSource(DataSourceProperties p) {
        HikariDataSource pool = new HikariDataSource();
        // Only by the URL does Hikari know to set MySQL's timeouts in order, as it does in an ordinary service.
        pool.setJdbcUrl(p.determineUrl());
        pool.setDataSource(new TrappedDataSource(p.getUrl(), p.getUsername(), p.getPassword()));
        pool.setMaximumPoolSize(20);
        return pool;
    }

    @EventListener
    void ready(AvailabilityChangeEvent<ReadinessState> event) {
        if (event.getState() == ReadinessState.ACCEPTING_TRAFFIC) {
            System.out.println("node ready");
        }
    }

    /** Sleeps on through an interrupt, as a careless handler would. */
    static void sleep(long millis) {
        for (long end = System.nanoTime() + millis * 1_000_000; end - System.nanoTime() > 0; Thread.interrupted()) {
            java.util.concurrent.locks.LockSupport.parkNanos(end - System.nanoTime());
        }
    }
}
