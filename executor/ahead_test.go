package executor_test

import (
	"context"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/protocol"
)

// fullService has one slot, which a short task has just taken and keeps until the gate opens.
type fullService struct {
	*service
	gate *gate
	// next is a run of another short task, not yet sent.
	next protocol.Trigger
}

// untilUnstalled repeats a story that needs its steps to come within a second of each other, each time on a new executor.
func (d *database) untilUnstalled(t *testing.T, story func(fullService) bool) {
	t.Helper()
	eventually(t, "the story to go as told", func() bool {
		s := fullService{service: d.start(t, atMost(1), func(c *executor.Config) { c.DrainTimeout = patience }), gate: newGate(t)}
		defer s.stop()
		defer s.gate.open()
		s.HandleWithoutTx("wait", s.gate.wait)
		first := s.proveShort(t, "pay")
		first.ExecutorMethod, s.next = "wait", s.proveShort(t, "pay")
		s.sendAsync(t, first)
		s.gate.awaitArrival(t)
		return story(s)
	})
}

func (d *database) attemptsAt(t *testing.T, run protocol.Trigger) int {
	return len(d.column(t, "SELECT failure FROM nacron_attempt WHERE batch_id = ?", run.BatchID))
}

// sendAndThen calls then once the run has been claimed, unless it is answered first. It returns the answer in short.
func (d *database) sendAndThen(t *testing.T, s fullService, then func()) string {
	answered := make(chan protocol.Answer, 1)
	go func() { answered <- s.send(t, s.next) }()
	eventually(t, "a claim or an answer", func() bool { return len(answered) > 0 || d.attemptsAt(t, s.next) > 0 })
	if len(answered) == 0 {
		then()
	}
	return summary(<-answered)
}

func TestARunIsClaimedWhileItWaitsForASlot(t *testing.T) {
	d := onSQLite(t)
	d.untilUnstalled(t, func(s fullService) bool {
		if d.sendAndThen(t, s, func() { d.wantPayments(t, s.next); s.gate.open() }) != "success succeeded" {
			return false
		}
		d.wantAttempts(t, s.next, "")
		d.wantPayments(t, s.next, "paid")
		return true
	})
}

func TestAClaimWhoseSlotDoesNotComeIsGivenBackAndSpendsNoRetry(t *testing.T) {
	for _, want := range []string{"busy full", "busy draining"} {
		t.Run(want, func(t *testing.T) {
			d := onSQLite(t)
			other := d.start(t)
			d.untilUnstalled(t, func(s fullService) bool {
				got := d.sendAndThen(t, s, func() {
					if want == "busy draining" {
						go s.stop()
					}
				})
				if got != want || d.attemptsAt(t, s.next) == 0 {
					return false
				}
				wantAnswer(t, other.follow(t, s.next), "success succeeded")
				d.wantAttempts(t, s.next, "interrupted", "")
				d.wantPayments(t, s.next, "paid")
				return true
			})
		})
	}
}

func TestARunThatIsCancelledWhileItWaitsForASlotNeverStarts(t *testing.T) {
	d := onSQLite(t)
	d.untilUnstalled(t, func(s fullService) bool {
		s.next.ExecutorMethod = s.handle(func(context.Context, executor.Run, *gorm.DB) error {
			t.Error("the handler was called")
			return nil
		}).ExecutorMethod
		return d.sendAndThen(t, s, func() { s.cancel(t, s.next); s.gate.open() }) == "failure cancelled requested"
	})
}

func TestOnlyTheFirstAttemptOfAShortTransactionIsClaimedAhead(t *testing.T) {
	for _, kind := range []string{"a retry", "no transaction", "a new handler"} {
		t.Run(kind, func(t *testing.T) {
			d := onSQLite(t)
			other := d.start(t)
			other.Handle("decline", func(context.Context, executor.Run, *gorm.DB) error { return errDeclined })
			d.untilUnstalled(t, func(s fullService) bool {
				run := s.next
				switch kind {
				case "a retry":
					run.RetryCount, run.ExecutorMethod = 1, "decline"
					wantAnswer(t, other.send(t, run), "failure error")
					run.ExecutorMethod = "pay"
				case "no transaction":
					run.ExecutorMethod = "wait"
				default:
					run = s.handle(func(context.Context, executor.Run, *gorm.DB) error { return nil })
				}
				before := d.attemptsAt(t, run)
				wantAnswer(t, s.send(t, run), "busy full")
				wantEqual(t, "the attempts", d.attemptsAt(t, run), before)
				return true
			})
		})
	}
}
