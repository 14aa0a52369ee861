package io.github.nacron.internal.ledger;

import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.node.JsonNodeFactory;
import java.sql.SQLTimeoutException;
import java.util.ArrayList;
import java.util.List;

/** The vectors' steps for a budget that has no database. */
public final class BudgetSteps {
    private final Budget budget = new Budget(null);
    private final int pool;

    public BudgetSteps(JsonNode settings) {
        pool = settings.path("pool").asInt() == 0
                ? Budget.Pool.UNLIMITED
                : settings.path("pool").asInt();
        budget.explicit = settings.path("explicit").asInt();
        budget.resize(pool);
    }

    public BudgetSteps measure(JsonNode server) {
        int share = Budget.share(
                server.path("free").asInt(),
                server.path("peers").asInt(),
                0,
                server.path("running").asInt());
        if (budget.resize(pool)) {
            budget.measured(server.has("free") ? share : null);
        }
        return this;
    }

    public BudgetSteps refuse() {
        budget.backOff("too many clients already");
        return this;
    }

    public JsonNode allows() {
        List<Runnable> turns = new ArrayList<>();
        try {
            while (true) {
                turns.add(budget.enter(Budget.Lane.CHORES, 0));
            }
        } catch (SQLTimeoutException full) {
            turns.forEach(Runnable::run);
        }
        return JsonNodeFactory.instance
                .objectNode()
                .put("now", budget.handlers())
                .put("most", budget.most())
                .put("lane", turns.size());
    }
}
