package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** A write to a table that cannot roll back has escaped the transaction. */
@ExtendWith(Stack.HealthyPools.class)
class EngineTest {
    private static String table(App app, String engine) {
        String name = Account.unique("Table");
        app.account.jdbc.execute("CREATE TABLE " + name + " (n INT) ENGINE = " + engine);
        return name;
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "MARIADB_LAZY"})
    void failureCrashOrTimeoutAfterSuchAWriteIsPartial(Stack stack) throws Exception {
        App app = stack.app();
        String table = table(app, "MyISAM"), insert = "INSERT INTO " + table + " VALUES (1)";
        Job failed = app.job((j, run) -> {
            app.jdbc().update(insert);
            throw new IOException();
        });
        assertThat(failed.with("retryCount", 3).expectFailure("partial"))
                .containsIgnoringCase(table)
                .contains("MyISAM");
        CrashTest.expectNoSecondCall(app.job((j, run) -> {
            app.jdbc().update(insert.replace(table, app.account.name + "." + table));
            j.crash();
        }));
        app.job((j, run) -> app.jdbc().update(insert)).expect("success");
        Job slow = app.job((j, run) -> {
            app.jdbc().update(insert);
            j.pause();
        });
        assertThat(slow.with("timeoutMs", 3 * TimeoutTest.TIMEOUT_MS).expectFailure("partial"))
                .contains("MyISAM", "timeoutMs");
        slow.resume();
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "MARIADB_LAZY"})
    void serversWarningTellsOfAWriteThroughAView(Stack stack) throws Exception {
        App app = stack.app();
        String view = Account.unique("view");
        app.account.jdbc.execute("CREATE VIEW " + view + " AS SELECT n FROM " + table(app, "MyISAM"));
        Job job = app.job((j, run) -> {
            app.jdbc().update("INSERT INTO " + view + " VALUES (1)");
            throw new IOException();
        });
        assertThat(job.expectFailure("partial")).contains("MyISAM", "1196");
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "MARIADB_LAZY"})
    void temporaryTableAndReadDoNotCount(Stack stack) throws Exception {
        App app = stack.app();
        String kept = table(app, "MyISAM"), scratch = Account.unique("scratch");
        Job job = app.job((j, run) -> {
            app.jdbc().execute("CREATE TEMPORARY TABLE " + scratch + " (n INT) ENGINE = MyISAM");
            app.jdbc().update("INSERT INTO " + scratch + " SELECT COUNT(*) FROM " + kept);
            throw new IOException();
        });
        job.expectFailure("error");
    }
}
