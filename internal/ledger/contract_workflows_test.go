package ledger_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// atInstants makes the writes of ask, and tells of the runs at those seconds as "1 started failed, 1#a, 2-5 skipped".
func (t *trial) atInstants(ask wire.TaskSync, seconds ...int) string {
	for _, second := range seconds {
		ask.Instants = append(ask.Instants, t.at(second))
	}
	var runs []string
	for _, r := range t.sync(ask).AtInstants {
		run := fmt.Sprint((r.TriggerTime-t.origin)/1000, r.Part)
		if r.Through > r.TriggerTime {
			run += fmt.Sprint("-", (r.Through-t.origin)/1000)
		}
		if r.StartedAt != 0 {
			run += " started"
		}
		if run += fmt.Sprint(" ", r.Outcome, " ", r.Cause); r.Results != nil {
			run += fmt.Sprintf("%s", r.Results)
		}
		runs = append(runs, strings.TrimSpace(run))
	}
	return strings.Join(runs, ", ")
}

func readsEveryRunAtAnInstant(t *trial) {
	t.def.Overlap, t.def.Params = task.OverlapAllow, json.RawMessage(`{"n":"<订单>"}`)
	state := t.report("v1", t.period("A", 0, 0))
	t.start(t.a, t.trigger(1))(false)
	t.start(t.a, t.trigger(2))(true)
	t.expect(t.atInstants(wire.TaskSync{Requests: []wire.Request{{Part: "#a", TriggerTime: t.at(1)}, {Part: "#z", TriggerTime: t.at(9)}}}, 1),
		"1 started failed, 1#a")

	shard := t.trigger(1)
	shard.Narrow("#a", 0, 2)
	t.start(t.a, shard)(true)
	t.expect(t.atInstants(wire.TaskSync{Results: true}, 1), "1 started failed, 1#a started")
	shard.Narrow("#a", 1, 2)
	t.start(t.b, shard)(true)
	t.expect(t.atInstants(wire.TaskSync{Results: true, Pending: true, Runs: []int64{t.at(1)}}, 1),
		`1 started failed, 1#a started succeeded [{"n":"<订单>"} {"n":"<订单>"}]`)

	t.expect(t.atInstants(wire.TaskSync{Position: &protocol.Position{Revision: state.Revision},
		Skip:     &wire.Skip{From: t.at(3), Through: t.at(5), Reason: protocol.ReasonUpstream, Cause: wire.NewCause("订单@1", wire.FateFailed)},
		Withdraw: []wire.Withdrawal{{TriggerTime: t.at(9), Part: "#z", Reason: protocol.ReasonUpstream, Cause: wire.NewCause("u", wire.FateAbsent)}},
	}, 9, 5, 4, 2, 6), "2 started succeeded, 3-5 skipped 订单@1 failed, 9#z skipped u absent")
}
