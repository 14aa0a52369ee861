package rules_test

import (
	"testing"

	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// The rules that take a long time to show. The contract test of package ledger has the others.

func claim(l *memstore.Ledger, instant int64, position *protocol.Position, m rules.Moment) *rules.Claim {
	def := task.Default()
	def.ID = "t"
	c := &rules.Claim{Trigger: protocol.NewTrigger(def, instant), Key: rules.Key{Time: instant}, Executor: "e"}
	c.Trigger.Position = position
	l.Apply(c, m)
	return c
}

func TestOnlyARunThatNobodyFollowsIsAbandoned(t *testing.T) {
	for _, followed := range []bool{false, true} {
		l := memstore.New()
		report := &wire.Report{Periods: []wire.Period{{Schedule: "A"}}}
		state := l.Sync(wire.Sync{Tasks: []wire.TaskSync{{TaskID: "t", Report: report}}}, rules.Moment{Now: 1}).Tasks[0]
		var position *protocol.Position
		if followed {
			position = &protocol.Position{Revision: state.Revision}
		}
		claim(l, 1000, position, rules.Moment{Now: 1000}) // and its executor dies
		if c := claim(l, 2000, nil, rules.Moment{Now: 60_000}); c.Answer.Reason != protocol.ReasonQueued {
			t.Errorf("followed %t: within a minute the next run got %+v", followed, c.Answer)
		}
		if c := claim(l, 2000, nil, rules.Moment{Now: 62_000}); (c.Attempt == nil) != followed {
			t.Errorf("followed %t: after a minute the next run got %+v, %+v", followed, c.Attempt, c.Answer)
		}
	}
}

func TestGraceExtendsALease(t *testing.T) {
	l := memstore.New()
	l.Leases["e"] = 9000
	claim(l, 1000, nil, rules.Moment{Now: 1000})
	if c := claim(l, 1000, nil, rules.Moment{Now: 15_000, Grace: 10_000}); c.Answer.Status != protocol.StatusRunning {
		t.Errorf("just after a stall: %+v", c.Answer)
	}
	if c := claim(l, 1000, nil, rules.Moment{Now: 15_000}); c.Attempt == nil || c.Attempt.Number != 2 {
		t.Errorf("with no stall: %+v, %+v", c.Attempt, c.Answer)
	}
}
