package io.github.nacron;

import io.github.nacron.internal.spring.CloudRegistration;
import io.github.nacron.internal.spring.JakartaFilter;
import io.github.nacron.internal.spring.JavaxFilter;
import io.github.nacron.internal.spring.Lifecycle;
import io.github.nacron.internal.spring.Meters;
import io.github.nacron.internal.watch.DataSources;
import io.github.nacron.internal.watch.FreshQueries;
import io.github.nacron.internal.watch.TaskExecutors;
import org.springframework.beans.factory.ObjectProvider;
import org.springframework.boot.autoconfigure.AutoConfiguration;
import org.springframework.boot.autoconfigure.condition.ConditionalOnClass;
import org.springframework.boot.autoconfigure.condition.ConditionalOnProperty;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.ConfigurableApplicationContext;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;

/** Makes the application an executor, unless {@code nacron.enabled} is false. */
@AutoConfiguration
@ConditionalOnProperty(name = "nacron.enabled", matchIfMissing = true)
@EnableConfigurationProperties(NacronProperties.class)
public class NacronAutoConfiguration {
    @Bean
    Lifecycle nacronLifecycle(ConfigurableApplicationContext context, NacronProperties properties) {
        return new Lifecycle(context, properties);
    }

    @Bean
    NacronTimers nacronTimers(Lifecycle lifecycle) {
        return lifecycle.timers();
    }

    @Bean
    static DataSources nacronDataSources() {
        return new DataSources();
    }

    @Bean
    static TaskExecutors nacronTaskExecutors() {
        return new TaskExecutors();
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "org.apache.ibatis.session.SqlSessionFactory")
    static class MyBatis {
        @Bean
        static FreshQueries nacronFreshQueries() {
            return new FreshQueries();
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "javax.servlet.Filter")
    static class Javax {
        @Bean
        JavaxFilter nacronJavaxFilter(Lifecycle lifecycle) {
            return new JavaxFilter(lifecycle.routes());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "jakarta.servlet.Filter")
    static class Jakarta {
        @Bean
        JakartaFilter nacronJakartaFilter(Lifecycle lifecycle) {
            return new JakartaFilter(lifecycle.routes());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = "io.micrometer.core.instrument.MeterRegistry")
    static class Micrometer {
        @Bean
        Meters nacronMeters(Lifecycle lifecycle) {
            return new Meters(lifecycle.activity());
        }
    }

    @Configuration(proxyBeanMethods = false)
    @ConditionalOnClass(name = CloudRegistration.PROPERTIES)
    static class SpringCloudAlibaba {
        @Bean
        static CloudRegistration nacronCloudRegistration(ObjectProvider<Lifecycle> lifecycle) {
            return new CloudRegistration(lifecycle);
        }
    }
}
