package io.github.nacron.internal.spring;

import java.util.function.Predicate;
import org.springframework.beans.DirectFieldAccessor;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronizationUtils;

/**
 * Tells whether the thread's transaction may have ended. Spring keeps it bound while its last callbacks run, and lets
 * code join it, though nothing commits what that writes. Only the stack shows such a callback. Within one, only a
 * {@code @Transactional} method says that it has begun a new transaction: a TransactionTemplate does not.
 */
abstract class AfterCommit extends TransactionAspectSupport {
    /** {@code ours} recognises the managers of the ledger's data source. */
    static boolean isNow(Predicate<Object> ours) {
        int methods = 0;
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String type = frame.getClassName(), method = frame.getMethodName();
            if (type.equals(TransactionAspectSupport.class.getName())) { // one that commits is no longer current
                methods += method.equals("invokeWithinTransaction")
                        ? 1
                        : method.equals("commitTransactionAfterReturning") ? -1 : 0;
            }
            if (type.equals(TransactionSynchronizationUtils.class.getName()) && method.startsWith("invokeAfter")) {
                return !hasBegunOne(methods, ours);
            }
        }
        return false;
    }

    /** Looks at that many of the innermost {@code @Transactional} methods. */
    private static boolean hasBegunOne(int methods, Predicate<Object> ours) {
        TransactionInfo info = currentTransactionInfo();
        for (int n = 0; n < methods && info != null; n++) {
            if (info.hasTransaction()
                    && info.getTransactionStatus().isNewTransaction()
                    && ours.test(info.getTransactionManager())) {
                return true;
            }
            info = (TransactionInfo) new DirectFieldAccessor(info).getPropertyValue("oldTransactionInfo");
        }
        return false;
    }
}
