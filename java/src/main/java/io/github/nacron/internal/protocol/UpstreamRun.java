package io.github.nacron.internal.protocol;

import static io.github.nacron.internal.protocol.Refusal.require;

import com.fasterxml.jackson.annotation.JsonSetter;
import com.fasterxml.jackson.annotation.Nulls;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Set;

/** The run of one of the tasks that a run has waited for. */
public final class UpstreamRun {
    private static final int MAX_RUNS = 100, MAX_BYTES = 2 << 20;

    /** The batch ID is empty if the task has had no instant yet. */
    public String taskId = "", batchId = "", outcome = "";

    @JsonSetter(nulls = Nulls.SKIP, contentNulls = Nulls.SET)
    public List<Raw> results = new ArrayList<>();

    /** It refuses results that are too large as a whole. A handler that got some of them would take those for all. */
    static void check(List<UpstreamRun> runs) {
        Limits.within("the number of upstream runs", runs.size(), 0, MAX_RUNS);
        Set<String> named = new HashSet<>();
        int bytes = 0;
        for (UpstreamRun u : runs) {
            BatchId.checkTask(u.taskId);
            String whose = "upstream " + Text.quote(u.taskId);
            require(named.add(u.taskId), whose + " is named twice");
            require(
                    u.batchId.isEmpty() || BatchId.parse(u.batchId).taskId.equals(u.taskId),
                    whose + " has another task's batch ID");
            require(Outcome.ALL.contains(u.outcome), "the outcome of " + whose + " must be one of " + Outcome.ALL);
            bytes += Limits.results(whose, u.results);
        }
        require(
                bytes <= MAX_BYTES,
                "the results of the upstream runs have " + bytes + " bytes, and the limit is " + MAX_BYTES
                        + "; keep large results in the database");
    }
}
