package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.catchThrowable;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import org.apache.ibatis.session.SqlSessionFactory;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;
import org.mybatis.spring.SqlSessionTemplate;

/** A handler reads what others have committed, as it did with no transaction. A row's task stands for an order's status. */
@ExtendWith(Stack.HealthyPools.class)
class FreshReadTest {
    private static Stack.Rows mapper(App app) {
        return new SqlSessionTemplate(app.bean(SqlSessionFactory.class)).getMapper(Stack.Rows.class);
    }

    private static String order(App app, String status) {
        String id = Account.unique("order");
        app.account.jdbc.update("INSERT INTO work VALUES (?, ?)", id, status);
        return id;
    }

    private static void pay(App app, String id) {
        app.account.jdbc.update("UPDATE work SET task = 'paid' WHERE id = ?", id);
    }

    /** Reads an order's status before and after somebody else pays it. */
    private static String readTwice(App app, Function<String, String> status) {
        String id = order(app, "unpaid");
        String first = status.apply(id);
        pay(app, id);
        return first + " " + status.apply(id);
    }

    @OnEveryStack
    void repeatedQuerySeesThePaymentInAHandlerAndInAStep(Stack stack) throws Exception {
        App app = stack.app();
        List<String> seen = new ArrayList<>();
        app.job((j, run) -> seen.add(readTwice(app, mapper(app)::task))).expect("success");
        app.stepped((j, run) -> run.step("only", () -> seen.add(readTwice(app, mapper(app)::task))))
                .expect("success");
        assertThat(seen).containsExactly("unpaid paid", "unpaid paid");
    }

    @Test
    void orderThatIsPaidMeanwhileStaysPaid() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Plus.Works orders = app.bean(Plus.Works.class);
        String unpaid = Account.unique("unpaid"), paid = order(app, unpaid), overdue = order(app, unpaid);
        app.job((j, run) -> {
                    List<String> due = mapper(app).ids(unpaid);
                    orders.selectById(paid);
                    pay(app, paid);
                    due.sort((a, b) -> Boolean.compare(b.equals(paid), a.equals(paid)));
                    for (String id : due) {
                        Plus.Work order = orders.selectById(id);
                        if (order.task.equals(unpaid)) {
                            order.task = "closed";
                            orders.updateById(order);
                        }
                    }
                })
                .expect("success");
        assertThat(orders.selectById(paid).task).isEqualTo("paid");
        assertThat(orders.selectById(overdue).task).isEqualTo("closed");
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "POSTGRES_LAZY"})
    void loopThatMarksRowsInRequiresNewSendsEachOnce(Stack stack) throws Exception {
        App app = stack.app();
        List<String> sent = new ArrayList<>();
        Job job = app.job((j, run) -> {
            for (List<String> ids; sent.size() < 50 && !(ids = mapper(app).ids(j.task)).isEmpty(); ) {
                for (String id : ids) {
                    sent.add(id);
                    app.services().apart(() -> app.jdbc().update("UPDATE work SET task = 'sent' WHERE id = ?", id));
                }
            }
        });
        for (int i = 0; i < 5; i++) {
            order(app, job.task);
        }
        job.expect("success");
        assertThat(sent).hasSize(5).doesNotHaveDuplicates();
    }

    @Test
    void applicationsOwnTransactionsKeepTheirLevelAndTheirCache() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Plus.Works orders = app.bean(Plus.Works.class);
        String id = order(app, "unpaid");
        app.job((j, run) -> orders.selectById(id)).expect("success");
        app.services().joining(() -> {
            assertThat(orders.selectById(id)).isSameAs(orders.selectById(id));
            assertThat(app.jdbc().queryForObject("SELECT @@transaction_isolation", String.class))
                    .isEqualTo("REPEATABLE-READ");
        });
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_PLUS", "POSTGRES_JPA"})
    void levelThatTheHandlerAsksForWins(Stack stack) throws Exception {
        App app = stack.app();
        String id = order(app, "unpaid");
        Job job = new Job(
                app,
                "snapshot",
                (j, run) -> run.step("only", () -> {
                    mapper(app).task(id);
                    pay(app, id);
                    run.setResult(mapper(app).task(id));
                }));
        job.expect("success");
        assertThat(job.recorded("result")).isEqualTo("\"unpaid\"");
    }

    /** Code that takes a lock by writing, and then reads, counts on that. */
    @Test
    void snapshotBeginsAtTheHandlersOwnFirstRead() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        String id = order(app, "unpaid"), table = Account.unique("locks");
        app.account.jdbc.execute("CREATE TABLE " + table + " (n INT)");
        Job job = new Job(
                app,
                "snapshot",
                (j, run) -> run.step("only", () -> {
                    app.jdbc().update("INSERT INTO " + table + " VALUES (1)");
                    pay(app, id);
                    run.setResult(mapper(app).task(id));
                }));
        job.expect("success");
        assertThat(job.recorded("result")).isEqualTo("\"paid\"");
    }

    @Test
    void methodThatNeedsAHigherLevelDoesNotJoinUnseen() throws Exception {
        App app = Stack.MYSQL_PLUS.app();
        Job.Body body = (j, run) -> catchThrowable(() -> app.services().serializable(j::write));
        assertThat(app.job(body).expectFailure("error")).contains("Services.serializable", "Isolation.SERIALIZABLE");
        Job asked = new Job(app, "annotated", body);
        asked.expect("success");
        assertThat(asked.rows()).isOne();
    }

    /** The ledger's own writes are at READ COMMITTED, so no handler ever meets such a server. */
    @Test
    void serverThatLogsStatementsIsRefusedAtTheStart() {
        try (Account account = new Account(Server.MYSQL)) {
            Server.MYSQL.administer("GRANT SESSION_VARIABLES_ADMIN ON *.* TO " + account.name);
            if (!account.jdbc.queryForObject("SELECT @@log_bin", Boolean.class)) { // it must then be made to answer so
                Starts.succeeds(Starts.on(account));
                for (String table : new String[] {"nacron_batch", "nacron_attempt", "nacron_step"}) {
                    account.jdbc.execute("CREATE TRIGGER " + table + " BEFORE INSERT ON " + table
                            + " FOR EACH ROW SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1665");
                }
            }
            Starts.refused(
                    Starts.on(account)
                            .withPropertyValues(
                                    "spring.datasource.hikari.connection-init-sql=SET binlog_format = STATEMENT"),
                    "needs a binlog_format of ROW or MIXED");
        }
    }

    @ParameterizedTest
    @EnumSource(names = {"MYSQL_JPA", "POSTGRES_JPA"})
    void entityThatIsReadAgainIsFreshAndKeepsTheHandlersChanges(Stack stack) throws Exception {
        App app = stack.app();
        Jpa jpa = app.bean(Jpa.class);
        String changed = order(app, "unpaid");
        Job job = app.job((j, run) -> {
            jpa.entities.find(Entry.class, changed).task = j.task;
            assertThat(jpa.entities.find(Entry.class, changed).task).isEqualTo(j.task);
            assertThat(readTwice(app, id -> jpa.entities.find(Entry.class, id).task))
                    .isEqualTo("unpaid paid");
            assertThat(readTwice(
                            app,
                            id -> jpa.entities
                                    .createQuery("SELECT e FROM Entry e WHERE e.id = :id", Entry.class)
                                    .setParameter("id", id)
                                    .getResultList()
                                    .get(0)
                                    .task))
                    .isEqualTo("unpaid paid");
        });
        job.expect("success");
        assertThat(job.rows()).isOne();
    }

    @Test
    void versionStillGuardsAWriteThatWasWorkedOutFromTheFirstRead() throws Exception {
        App app = Stack.MYSQL_JPA.app();
        Jpa jpa = app.bean(Jpa.class);
        app.account.jdbc.execute("CREATE TABLE versioned (id CHAR(1) PRIMARY KEY, balance INT, version INT)");
        app.account.jdbc.execute("INSERT INTO versioned VALUES ('a', 100, 1)");
        Job job = app.job((j, run) -> {
            int left = jpa.entities.find(Versioned.class, "a").balance - 10;
            app.account.jdbc.execute("UPDATE versioned SET balance = 500, version = 2");
            jpa.entities.find(Versioned.class, "a").balance = left;
        });
        assertThat(job.expectFailure("error")).contains("Optimistic");
    }
}
