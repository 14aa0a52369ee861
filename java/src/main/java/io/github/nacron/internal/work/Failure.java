package io.github.nacron.internal.work;

import io.github.nacron.internal.protocol.Reason;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.List;

/** An error that knows how the ledger should count it. */
public final class Failure extends RuntimeException {
    private static final long serialVersionUID = 1L;
    private static final int MAX_CAUSES = 20;

    public final String reason;

    public Failure(String reason, String message) {
        this(reason, message, null);
    }

    public Failure(String reason, String message, Throwable cause) {
        super(message, cause, false, false);
        this.reason = reason;
    }

    public static Failure shutdown() {
        return new Failure(Reason.INTERRUPTED, "the executor is shutting down");
    }

    public static Failure ousted() {
        return new Failure(Reason.SUPERSEDED, "the run was cancelled, or another attempt took it over");
    }

    /** Runs the work, and returns null unless it throws. */
    public static Failure in(Work work) {
        try {
            work.run();
            return null;
        } catch (Throwable e) {
            return of(e);
        }
    }

    /** What names no reason is the handler's own doing. An {@link Error} counts as a panic. */
    public static Failure of(Throwable e) {
        if (e instanceof Failure) {
            return (Failure) e;
        }
        String own = e instanceof Error ? Reason.PANIC : Reason.ERROR;
        String reason = causes(e).stream()
                .filter(Failure.class::isInstance)
                .map(f -> ((Failure) f).reason)
                .findFirst()
                .orElse(own);
        return new Failure(reason, describe(e), e);
    }

    /** Names an exception and, unless it repeats that, its root cause. */
    public static String describe(Throwable e) {
        List<Throwable> causes = causes(e);
        Throwable root = causes.get(causes.size() - 1);
        String text = e instanceof Failure ? e.getMessage() : e.toString();
        return root == e || text.contains(String.valueOf(root.getMessage())) ? text : text + "; caused by " + root;
    }

    /** The exception, its cause, and so on. */
    public static List<Throwable> causes(Throwable e) {
        List<Throwable> causes = new ArrayList<>();
        for (Throwable cause = e; cause != null && causes.size() < MAX_CAUSES; cause = cause.getCause()) {
            causes.add(cause);
        }
        return causes;
    }

    /** Reports whether a server has refused to write because it is not the primary. MySQL's 1290 stands for other options too. */
    public static boolean isReadOnly(Throwable error) {
        return causes(error).stream()
                .filter(SQLException.class::isInstance)
                .map(SQLException.class::cast)
                .anyMatch(e -> "25006".equals(e.getSQLState())
                        || e.getErrorCode() == 1792
                        || e.getErrorCode() == 1836
                        || (e.getErrorCode() == 1290
                                && String.valueOf(e.getMessage()).matches("(?s).*read[-_]only.*")));
    }

    /** The same failure, explained and counted otherwise. */
    public Failure as(String otherReason, String explanation) {
        return new Failure(otherReason, explanation + ": " + getMessage(), getCause());
    }
}
