package io.github.nacron.e2e;

import com.alibaba.druid.pool.DruidDataSource;
import com.baomidou.dynamic.datasource.DynamicRoutingDataSource;
import com.baomidou.dynamic.datasource.annotation.DS;
import com.baomidou.dynamic.datasource.annotation.DSTransactional;
import com.baomidou.mybatisplus.annotation.TableId;
import com.baomidou.mybatisplus.annotation.TableName;
import com.baomidou.mybatisplus.core.mapper.BaseMapper;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;
import org.apache.ibatis.annotations.Mapper;
import org.mybatis.spring.annotation.MapperScan;
import org.springframework.boot.autoconfigure.EnableAutoConfiguration;
import org.springframework.context.annotation.Import;
import org.springframework.transaction.annotation.Propagation;
import org.springframework.transaction.annotation.Transactional;

/** MyBatis-Plus, Druid and dynamic-datasource on MySQL, each set up by its own starter, with a second database "crm". */
@EnableAutoConfiguration(
        excludeName = {
            "org.springframework.boot.autoconfigure.orm.jpa.HibernateJpaAutoConfiguration",
            "org.springframework.boot.autoconfigure.security.servlet.SecurityAutoConfiguration",
            "org.springframework.boot.actuate.autoconfigure.security.servlet.ManagementWebSecurityAutoConfiguration"
        })
@MapperScan(basePackageClasses = Plus.class, annotationClass = Mapper.class)
@Import(Plus.Switches.class)
class Plus {
    @TableName("work")
    public static class Work {
        @TableId
        public String id;

        public String task;

        static Work of(Job job) {
            Work work = new Work();
            work.id = Account.unique("row");
            work.task = job.task;
            return work;
        }
    }

    @Mapper
    public interface Works extends BaseMapper<Work> {}

    @Mapper
    @DS("crm")
    public interface CrmWorks extends BaseMapper<Work> {}

    static class Switches {
        @DS("crm")
        public void crm(Runnable work) {
            work.run();
        }

        @DS("crm")
        @Transactional(propagation = Propagation.REQUIRES_NEW)
        public void crmApart(Runnable work) {
            work.run();
        }

        @DS("master")
        public void master(Runnable work) {
            work.run();
        }

        @DSTransactional
        public void together(Runnable work) {
            work.run();
        }
    }

    /** On another server than the ledger. */
    static Account crm() {
        return Server.MARIADB.shared();
    }

    static String[] properties() {
        List<String> properties = new ArrayList<>();
        for (Account account : new Account[] {Server.MYSQL.shared(), crm()}) {
            String source = "spring.datasource.dynamic.datasource." + (account == crm() ? "crm." : "master.");
            properties.add(source + "url=" + account.url);
            properties.add(source + "username=" + account.name);
            properties.add(source + "password=" + account.password);
            properties.add(source + "druid.max-active=" + App.POOL);
        }

        return properties.toArray(new String[0]);
    }

    static App start() {
        return new App(Server.MYSQL.shared(), null).with(Plus.class).start(properties());
    }

    static DruidDataSource primaryPool(App app) throws SQLException {
        return app.bean(DynamicRoutingDataSource.class).getDataSource("master").unwrap(DruidDataSource.class);
    }
}
