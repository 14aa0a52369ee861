package io.github.nacron.internal.spring;

import org.springframework.beans.DirectFieldAccessor;
import org.springframework.transaction.interceptor.TransactionAspectSupport;
import org.springframework.transaction.support.TransactionSynchronizationUtils;
import org.springframework.transaction.support.TransactionTemplate;

/**
 * Tells whether the thread's transaction has already ended. Spring keeps it bound while its last callbacks run, and lets a
 * method join it, though nothing commits what that writes. Only the stack shows this.
 */
abstract class AfterCommit extends TransactionAspectSupport {
    static boolean isNow() {
        int methods = 0;
        for (StackTraceElement frame : new Throwable().getStackTrace()) {
            String type = frame.getClassName(), method = frame.getMethodName();
            if (type.equals(TransactionTemplate.class.getName())) {
                return false; // it does not say whether it has begun one
            }
            if (type.equals(TransactionAspectSupport.class.getName()) && method.equals("invokeWithinTransaction")) {
                methods++;
            }
            if (type.equals(TransactionSynchronizationUtils.class.getName())) {
                return method.startsWith("invokeAfter") && !hasBegunOne(methods);
            }
        }
        return false;
    }

    /** Looks at that many of the innermost {@code @Transactional} methods. */
    private static boolean hasBegunOne(int methods) {
        TransactionInfo info = currentTransactionInfo();
        for (int n = 0; n < methods && info != null; n++) {
            if (info.hasTransaction() && info.getTransactionStatus().isNewTransaction()) {
                return true;
            }
            info = (TransactionInfo) new DirectFieldAccessor(info).getPropertyValue("oldTransactionInfo");
        }
        return false;
    }
}
