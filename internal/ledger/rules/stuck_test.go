package rules_test

import (
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestARunThatKeepsBeingInterruptedIsAConcernAndThenFails(t *testing.T) {
	def := task.Default()
	def.ID = "settle"
	rec, m := &rules.Records{TaskID: def.ID}, rules.Moment{Now: 2000}
	trigger := protocol.NewTrigger(def, 1000)
	stuck := func() bool {
		new(rules.Review).Apply(rec, m)
		return rec.Task.Marks.Stuck.At != 0 && rec.Task.Marks.Stuck.OverAt == 0
	}
	var answer protocol.Answer
	for answer.Outcome == "" && answer.Attempt < 1000 {
		m.Now += answer.RetryAfterMs
		claim := &rules.Claim{Trigger: trigger, Key: rules.Key{Time: 1000}}
		claim.Apply(rec, m)
		if got, want := stuck(), answer.Attempt >= 5; got != want {
			t.Fatalf("after %d attempts, stuck is %t", answer.Attempt, got)
		}
		finish := &rules.Finish{Trigger: trigger, Attempt: *claim.Attempt, Failure: protocol.ReasonInterrupted, Error: "no connection"}
		finish.Apply(rec, m)
		answer = finish.Answer
	}
	if answer.Attempt != 101 || answer.Outcome != protocol.Failed || answer.Error != "no connection" {
		t.Errorf("the run ended with %+v", answer)
	}
	if mark := rec.Task.Marks.Stuck; stuck() || mark.Count != 1 || !strings.Contains(mark.Error, "no connection") {
		t.Errorf("the mark is %+v", rec.Task.Marks.Stuck)
	}
}

func TestAnAbandonedHandlerIsStuckOnlyWhileItsExecutorSaysSo(t *testing.T) {
	rec := &rules.Records{TaskID: "settle"}
	stuckAt := func(now int64) bool {
		new(rules.Review).Apply(rec, rules.Moment{Now: now})
		return rec.Task.Marks.Stuck.OverAt == 0
	}
	first := &rules.Abandoned{Attempt: rules.Attempt{Key: rules.Key{Time: 1000}, Number: 1}}
	other := &rules.Abandoned{Attempt: rules.Attempt{Key: rules.Key{Time: 2000}, Number: 1}, Returned: true}
	first.Apply(rec, rules.Moment{Now: 5000})
	first.Apply(rec, rules.Moment{Now: 10_000})
	other.Apply(rec, rules.Moment{Now: 11_000})
	if !stuckAt(19_000) || stuckAt(20_000) || rec.Task.Marks.Stuck.Count != 1 {
		t.Errorf("the mark is %+v", rec.Task.Marks.Stuck)
	}
}
