package io.github.nacron.internal.spring;

import io.github.nacron.NacronTimers;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnMissingBean;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.context.annotation.Bean;

/** Lets an application whose beans need {@link NacronTimers} start with {@code nacron.enabled=false}, as in its tests. */
@AutoConfiguration
@ConditionalOnProperty(name = "nacron.enabled", havingValue = "false")
public class WithoutExecutor {
    @Bean
    @ConditionalOnMissingBean
    NacronTimers nacronTimers() {
        return new JoiningTimers(() -> {
            throw new IllegalStateException(
                    "timers need the executor's ledger, and nacron.enabled is false. In a test, mock NacronTimers");
        });
    }
}
