package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.micrometer.core.instrument.MeterRegistry;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.springframework.beans.factory.annotation.Autowired;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration;
import org.springframework.boot.test.context.SpringBootTest;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.annotation.Import;
import org.springframework.test.annotation.DirtiesContext;
import org.springframework.test.context.DynamicPropertyRegistry;
import org.springframework.test.context.DynamicPropertySource;

/** A user's own test of the whole application: all of Boot's auto-configuration, and a mock web environment. */
@SpringBootTest(
        properties = {
            "nacron.env=mock",
            "spring.datasource.dynamic.enabled=false",
            "spring.datasource.type=com.zaxxer.hikari.HikariDataSource"
        })
@DirtiesContext
class SpringBootTestTest {
    @Configuration(proxyBeanMethods = false)
    @EnableAutoConfiguration(exclude = HibernateJpaAutoConfiguration.class)
    @Import(Handlers.class)
    static class Application {}

    @BeforeAll
    static void needsAServer() {
        Server.POSTGRES.shared();
    }

    @DynamicPropertySource
    static void database(DynamicPropertyRegistry properties) {
        for (String property : Server.POSTGRES.shared().properties()) {
            String[] pair = property.split("=", 2);
            properties.add(pair[0], () -> pair[1]);
        }
    }

    @Test
    void startsWithHalfOfHikarisDefault(@Autowired MeterRegistry meters) {
        assertThat(meters.get("nacron.executor.capacity").gauge().value()).isEqualTo(5);
    }
}
