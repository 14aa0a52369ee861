package ledger_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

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

// limited returns a run of a task of its own, under the clause's limit.
func (t *trial) limited(name string, second, size int) protocol.Trigger {
	def := t.def
	def.ID, def.Limit, def.LimitSize, def.RetryCount = t.def.ID+"."+name, t.def.ID, size, 1
	return protocol.NewTrigger(def, t.at(second))
}

func sharesPlacesOldestFirst(t *trial) {
	shards := [2]protocol.Trigger{t.limited("订单", 5, 2), t.limited("订单", 5, 2)}
	shards[0].Narrow("#a", 0, 2)
	shards[1].Narrow("#a", 1, 2)
	first, second := t.start(t.a, shards[0]), t.start(t.b, shards[1])
	old, young := t.limited("old", 1, 2), t.limited("young", 2, 2)
	t.refuse(t.a, young, "busy limit")
	t.start(t.a, t.trigger(1))(true)

	// A turn lasts two seconds or more, and a loaded machine may take longer than that between two claims.
	asked := time.Now()
	t.refuse(t.b, old, "busy limit")
	state := t.a.sync(wire.Sync{Tasks: []wire.TaskSync{{TaskID: wire.LimitTask(old.Limit.Key)}}}).Tasks[0].Limit
	t.expect(first(true), "success succeeded")
	end, _, _ := t.a.claim(young)
	if time.Since(asked) < 2*time.Second && (end != nil || state == nil || len(state.Holders) != 2 || state.Waiters[0] != old.BatchID) {
		t.Fatalf("the younger run has started: %t; the limit was %+v", end != nil, state)
	}
	if end != nil {
		end(true)
		young = t.limited("young", 3, 2)
	}
	third := t.start(t.b, old)
	t.refuse(t.a, young, "busy limit")

	t.expect(second(false), "failure error") // a run that waits for its retry has no place
	t.expect(t.start(t.a, young)(false), "failure error")
	t.expect(t.start(t.a, young)(true), "success succeeded") // and the waiting has spent none
	t.expect(third(true), "success succeeded")
}

func freesThePlaceOfALostAttempt(t *trial) {
	frozen, lost, next := t.join(), t.limited("lost", 1, 1), t.limited("next", 2, 1)
	t.start(frozen, lost)
	t.refuse(t.a, next, "busy limit")
	frozen.leave()
	end := t.start(t.a, next)
	if s := t.a.sync(wire.Sync{Tasks: []wire.TaskSync{{TaskID: lost.TaskID, Runs: []int64{lost.TriggerTime}}}}).Tasks[0].Runs[0].Shards[0]; s.RetryAt == 0 {
		t.Errorf("the attempt that lost its place is not marked, and would be live again if its executor woke: %+v", s)
	}
	t.refuse(t.b, lost, "busy limit")
	t.expect(end(true), "success succeeded")
	t.expect(t.start(t.b, lost)(true), "success succeeded")
}
