package io.github.nacron;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;
import org.springframework.transaction.annotation.Isolation;

/**
 * Makes a bean's method the handler of the tasks whose {@code executorMethod} is {@link #value}.
 *
 * <p>The method returns {@code void}. It may take a {@link Run}, and one other parameter, into which Jackson reads the
 * task's {@code params}. If it returns within the task's timeout, what it wrote in its transaction commits, once. Any
 * exception, a rollback-only mark or the timeout rolls all of it back.
 *
 * <p>A method that takes a {@code List<Run>} gets a group of timers that are due, and commits them together. Its other
 * parameter, if it has one, is a list of their params in the same order.
 */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target(ElementType.METHOD)
public @interface NacronTask {
    /** The name that tasks give as {@code executorMethod}. */
    String value();

    /**
     * Whether the method runs in a transaction. Without one it may run more than once for a run, and only what it
     * commits with {@link Run#step} takes effect once.
     */
    boolean transactional() default true;

    /**
     * The bean name of the transaction manager, in place of {@code nacron.transaction-manager}. The ledger lives in its
     * data source, which must be the same for all handlers.
     */
    String transactionManager() default "";

    /**
     * The isolation level of the method's transaction, or of its steps. At the default, each query sees what others have
     * committed, as it does with no transaction. {@link Isolation#DEFAULT} leaves the connection's own level. A level
     * in a {@code @Transactional} on the method takes the place of this one.
     */
    Isolation isolation() default Isolation.READ_COMMITTED;

    /**
     * Tables or procedures, such as an audit log, whose writes may outlive a failed attempt and be repeated by the next.
     * If any other write escapes the transaction and the attempt then fails, the run fails as {@code partial} and is not
     * retried. Case does not matter, and a name without a schema stands for that table in any.
     */
    String[] repeatableWrites() default {};
}
