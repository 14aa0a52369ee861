package io.github.nacron.e2e;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.fasterxml.jackson.databind.util.RawValue;
import io.github.nacron.Run;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.junit.jupiter.api.Test;

class UpstreamTest {
    @Test
    void handlerReadsEachUpstreamRun() throws Exception {
        Map<String, Run.Upstream> seen = new ConcurrentHashMap<>();
        Job job = Stack.POSTGRES_LAZY.app().job((j, run) -> seen.putAll(run.getUpstream()));
        String upstream =
                "[{'taskId': 'orders', 'batchId': 'orders@1', 'outcome': 'succeeded', 'results': [{'count': 7}, null]},"
                        + " {'taskId': 'refunds', 'outcome': 'skipped'}]";
        job.with("upstream", new RawValue(upstream.replace('\'', '"'))).expect("success");

        assertThat(seen).containsOnlyKeys("orders", "refunds");
        Run.Upstream orders = seen.get("orders"), refunds = seen.get("refunds");
        assertThat(orders.getBatchId()).isEqualTo("orders@1");
        assertThat(orders.getOutcome()).isEqualTo("succeeded");
        assertThat(orders.getResults(Handlers.Order.class))
                .extracting(order -> order == null ? null : order.count)
                .containsExactly(7, null);
        assertThatThrownBy(() -> orders.getResults(Integer.class)).hasMessageContaining("shard 0 of orders");
        assertThat(refunds.getBatchId()).isNull();
        assertThat(refunds.getOutcome()).isEqualTo("skipped");
        assertThat(refunds.getResults(Object.class)).isEmpty();
    }
}
