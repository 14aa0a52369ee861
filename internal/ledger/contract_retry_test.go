package ledger_test

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func (t *trial) id(second int, part string) protocol.BatchID {
	return protocol.BatchID{TaskID: t.def.ID, TriggerTime: t.at(second), Part: part}
}

func retryOf(id protocol.BatchID) wire.Request {
	return wire.Request{Part: wire.RetryPart(id.String()), TriggerTime: id.TriggerTime, Retries: id.String()}
}

// retry has a run retried, and returns the retry's part and its entry.
func (t *trial) retry(second int, part string) (string, wire.Pending) {
	t.Helper()
	request := retryOf(t.id(second, part))
	request.Since, request.ShardTotal = 1, 99 // neither is the caller's to say
	state := t.sync(wire.TaskSync{Requests: []wire.Request{request, request}, Pending: true})
	for _, p := range state.Pending {
		if p.Part == request.Part && p.Child == "" && p.Request.Since > t.at(3000) && state.Stored[p.Part] == t.at(second) {
			return p.Part, p
		}
	}
	t.Fatalf("the retry of %s is not stored as of now: %+v", request.Retries, state)
	return "", wire.Pending{}
}

func carriesShards(t *trial) {
	t.def.Children = []string{"next"}
	state, result := t.report("v1", t.period("A", 0, 0)), 0
	shard := func(part string, index, total int) protocol.Trigger {
		trigger := t.followed(1, state)
		trigger.Narrow(part, index, total)
		result++
		trigger.Params = json.RawMessage(fmt.Sprint(result))
		return trigger
	}
	for index, succeeds := range []bool{true, false, false, true} {
		t.start(t.a, shard("", index, 4))(succeeds)
	}
	first, entry := t.retry(1, "")
	t.expect(fmt.Sprint(entry.Request.ShardTotal, entry.Run.StartedAt, entry.Run.Outcome, entry.Run.Shards),
		fmt.Sprint(4, 0, protocol.Outcome(""), []wire.ShardState{{Index: 0, Outcome: protocol.Succeeded}, {Index: 3, Outcome: protocol.Succeeded}}))

	// The retry holds the task from its first attempt, and not before.
	t.def.Children = nil
	other := t.start(t.b, t.followed(2, state))
	t.def.Children = []string{"next"}
	t.refuse(t.a, shard(first, 1, 4), "busy queued")
	other(true)
	t.start(t.a, shard(first, 1, 4))(true) // its result is 6
	t.refuse(t.b, t.followed(3, state), "busy queued")
	t.refuse(t.a, shard(first, 0, 4), "duplicated succeeded carried")
	t.refuse(t.a, shard(first, 0, 1), "shard_total")
	t.start(t.a, shard(first, 2, 4))(false)

	second, _ := t.retry(1, first)
	t.start(t.a, shard(second, 2, 4))(true)
	entries := t.pending(wire.TaskSync{})
	for _, want := range []string{"1>next failed error", "1" + first + ">next failed error", "1" + second + ">next succeeded [1 6 10 4]"} {
		if !strings.Contains(entries, want) || strings.Count(entries, ">next") != 3 {
			t.Errorf("the entries are %s; want %s among three for the child", entries, want)
		}
	}
	if again, entry := t.retry(1, ""); again != first || entry.Run.Outcome != protocol.Failed {
		t.Errorf("asking again gave %s: %+v", again, entry.Run)
	}
}

func retriesOnlyFailures(t *trial) {
	refused := func(r wire.Request, want string) {
		t.Helper()
		if state := t.sync(wire.TaskSync{Requests: []wire.Request{r}}); len(state.Stored) > 0 || !strings.Contains(state.Refused[r.Part], want) {
			t.Errorf("%+v: stored %v and refused %v; want it refused as %q", r, state.Stored, state.Refused, want)
		}
	}
	t.report("v1", t.period("A", 0, 0))
	refused(retryOf(t.id(1, "")), "no record")
	t.start(t.a, t.shard(1, 0, 2))(false)
	last := t.start(t.a, t.shard(1, 1, 2))
	refused(retryOf(t.id(1, "")), "no outcome yet")
	t.def.Overlap = task.OverlapSkip
	t.refuse(t.b, t.trigger(2), "skipped skipped overlap")
	refused(retryOf(t.id(2, "")), "is skipped")
	last(true)
	t.start(t.a, t.trigger(3))(true)
	refused(retryOf(t.id(3, "")), "is succeeded")

	good := retryOf(t.id(1, ""))
	refused(retryOf(protocol.BatchID{TaskID: "other", TriggerTime: t.at(1)}), "another task")
	refused(retryOf(protocol.BatchID{TaskID: t.def.ID, TriggerTime: t.at(1), Sharded: true}), "names a shard")
	refused(wire.Request{Part: "#twin", TriggerTime: t.at(1), Retries: good.Retries}, "has the part")
	refused(wire.Request{Part: good.Part, TriggerTime: t.at(2), Retries: good.Retries}, "the trigger time")

	stray := t.trigger(1)
	stray.Narrow(good.Part, 1, 2)
	t.refuse(t.a, stray, "unknown_run")
	t.expect(words(t.a.cancel(t.id(1, good.Part))), "unknown_run")
	t.retry(1, "")
}

// A retry that was skipped could not be retried, and its run has no other.
func cancelsRetryItWouldSkip(t *trial) {
	state := t.report("v1", t.period("A", 0, 0))
	shard := func(part string, index int) protocol.Trigger {
		trigger := t.trigger(1)
		trigger.Narrow(part, index, 3)
		return trigger
	}
	for index := range 3 {
		t.start(t.a, shard("", index))(index == 0)
	}
	part, _ := t.retry(1, "")
	t.sync(wire.TaskSync{Position: &protocol.Position{Revision: state.Revision},
		Withdraw: []wire.Withdrawal{{TriggerTime: t.at(1), Part: part, Reason: protocol.ReasonCatchUp}}})
	t.refuse(t.a, shard(part, 2), "duplicated cancelled catch_up")

	part, _ = t.retry(1, part)
	holder := t.start(t.b, t.trigger(2))
	t.def.Overlap = task.OverlapSkip
	t.refuse(t.a, shard(part, 1), "skipped cancelled overlap")
	holder(true)

	part, _ = t.retry(1, part)
	t.expect(words(t.a.cancel(t.id(1, part))), "success cancelled requested")

	part, _ = t.retry(1, part)
	t.refuse(t.a, shard(part, 0), "duplicated succeeded carried")
	t.start(t.a, shard(part, 1))(true)
	t.start(t.a, shard(part, 2))(true)
	_, entry := t.retry(1, "")
	t.expect(string(entry.Run.Outcome), "cancelled")
}

func keepsTotalOfStartedRun(t *trial) {
	t.report("v1", t.period("A", 0, 0))
	shard := func(second int, part string, total int) protocol.Trigger {
		trigger := t.trigger(second)
		trigger.Narrow(part, 0, total)
		return trigger
	}
	t.start(t.a, shard(1, "#asked", 1))(false)
	part, _ := t.retry(1, "#asked")
	t.a.cancel(t.id(1, part))
	part, _ = t.retry(1, part)
	t.refuse(t.a, shard(1, part, 2), "shard_total") // though no shard was carried
	t.start(t.a, shard(1, part, 1))(true)

	t.a.cancel(t.id(2, ""))
	part, _ = t.retry(2, "")
	t.start(t.a, shard(2, part, 2))(true)
}

func waitsBehindRerun(t *trial) {
	rerun := t.trigger(1)
	rerun.Narrow(wire.KindRerun.Part("1"), 0, 1)
	end := t.start(t.a, rerun)
	for _, t.def.Overlap = range []task.Overlap{task.OverlapSkip, task.OverlapReplace} {
		t.refuse(t.b, t.trigger(2), "busy queued")
	}
	t.expect(end(true), "success succeeded")
	t.start(t.b, t.trigger(2))(true)
}
