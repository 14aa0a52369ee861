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
	b, m := &rules.Book{TaskID: def.ID}, rules.Moment{Now: 2000}
	trigger := protocol.NewTrigger(def, 1000)
	stuck := func() bool {
		new(rules.Review).Apply(b, m)
		return b.Task.Trouble.Stuck.At != 0 && b.Task.Trouble.Stuck.OverAt == 0
	}
	var answer protocol.Answer
	for answer.Outcome == "" && answer.Attempt < 1000 {
		m.Now += answer.RetryAfterMs
		claim := &rules.Claim{Trigger: trigger, Key: rules.Key{Time: 1000}}
		claim.Apply(b, m)
		if got, want := stuck(), answer.Attempt >= 5; got != want {
			t.Fatalf("after %d attempts, stuck is %t", answer.Attempt, got)
		}
		finish := &rules.Finish{Trigger: trigger, Attempt: *claim.Attempt, Failure: protocol.ReasonInterrupted, Error: "no connection"}
		finish.Apply(b, m)
		answer = finish.Answer
	}
	if answer.Attempt != 101 || answer.Outcome != protocol.Failed || answer.Error != "no connection" {
		t.Errorf("the run ended with %+v", answer)
	}
	if mark := b.Task.Trouble.Stuck; stuck() || mark.Count != 1 || !strings.Contains(mark.Error, "no connection") {
		t.Errorf("the mark is %+v", b.Task.Trouble.Stuck)
	}
}

func TestAnAbandonedHandlerIsStuckOnlyWhileItsExecutorSaysSo(t *testing.T) {
	b := &rules.Book{TaskID: "settle"}
	stuckAt := func(now int64) bool {
		new(rules.Review).Apply(b, rules.Moment{Now: now})
		return b.Task.Trouble.Stuck.OverAt == 0
	}
	first := &rules.Abandoned{Attempt: rules.Attempt{Key: rules.Key{Time: 1000}, Number: 1}}
	other := &rules.Abandoned{Attempt: rules.Attempt{Key: rules.Key{Time: 2000}, Number: 1}, Returned: true}
	first.Apply(b, rules.Moment{Now: 5000})
	first.Apply(b, rules.Moment{Now: 10_000})
	other.Apply(b, rules.Moment{Now: 11_000})
	if !stuckAt(19_000) || stuckAt(20_000) || b.Task.Trouble.Stuck.Count != 1 {
		t.Errorf("the mark is %+v", b.Task.Trouble.Stuck)
	}
}
