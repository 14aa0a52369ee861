package bridge

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// A mock's job, once killed, is idle and sends no result until the test says so: its handler ignores the interrupt.

// awaitHeld sends a run until the ledger shows that a killed handler is keeping it back.
func (n *node) awaitHeld(m *mock, waiting protocol.Trigger) {
	n.s.Helper()
	eventually(n.s, "the task is stuck", func() bool {
		if n.send(waiting); len(m.taken()) > 1 {
			n.s.Fatal("a second job was sent while the first was at work")
		}
		var answer wire.SyncAnswer
		n.call(wire.SyncPath, wire.Sync{Marks: &wire.MarksQuery{}}, &answer)
		return len(answer.Marks) > 0 && answer.Marks[0].Stuck != nil
	})
}

func TestAKilledHandlerHoldsItsTaskUntilItHasReturned(t *testing.T) {
	t.Parallel()
	for _, by := range []string{"timeout", "cancel", "replace"} {
		t.Run(by, func(t *testing.T) {
			onEachEngine(t, func(s *site) {
				m := newMock(s.T)
				s.cfg.pace.patience[jobIdle] = 200 * time.Millisecond
				n, first, next := s.start(m), runOf("report", 0), runOf("report", 1)
				switch by {
				case "timeout":
					first.TimeoutMs, first.RetryCount = 1, 1
					next = first
					next.TimeoutMs = 0
				case "replace":
					next.Overlap = task.OverlapReplace
				}
				n.send(first)
				j := m.await(1)
				if by == "cancel" {
					n.call(wire.CancelPath, wire.Cancel{BatchID: first.BatchID}, new(any))
				}
				n.awaitHeld(m, next)
				// That is what makes a retry need a confirmation, and a backfill pass the run over.
				if a := n.attempts(first)[0]; by != "timeout" && a.Failure != protocol.ReasonUnknown {
					s.Errorf("the job may have done its work, and its attempt is %+v", a)
				}

				m.end(n, j, 500, "killed")
				answer := n.drive(next)
				if m.end(n, m.await(2), 200, ""); answer().Outcome != protocol.Succeeded || len(m.killed()) != 1 {
					s.Errorf("the answer is %+v, after %d kills", answer(), len(m.killed()))
				}
			})
		})
	}
}

// timedOut returns a bridge whose run has failed at its timeout, and whose handler is still at work.
func timedOut(s *site, m *mock) *node {
	n, run := s.start(m), runOf("report", 0)
	run.TimeoutMs = 1
	n.expect(run, n.drive(run)(), protocol.Failed, protocol.ReasonTimeout)
	eventually(s, "the job is killed", func() bool { return len(m.killed()) > 0 })
	return n
}

func TestTheNextBridgeGoesOnHoldingTheTask(t *testing.T) {
	s, m, next := newSite(t, inSQLite), newMock(t), runOf("report", 1)
	s.cfg.pace.patience[jobIdle] = 200 * time.Millisecond
	timedOut(s, m).stop()
	n := s.start(m)
	n.awaitHeld(m, next)
	m.end(n, m.await(1), 200, "it had just finished")
	n.drive(next)
	m.await(2)
	eventually(t, "the late success is in the log", func() bool {
		return strings.Contains(n.attempts(runOf("report", 0))[0].Log, "reported success] it had just finished")
	})
}

func TestAHoldEndsWithoutAResult(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(*site, *mock){
		"the executor dies": func(s *site, m *mock) {
			s.cfg.pace.patience[jobGone] = 300 * time.Millisecond
			timedOut(s, m)
			m.die()
		},
		"it falls silent": func(s *site, m *mock) {
			s.cfg.pace.patience[jobSilent] = 300 * time.Millisecond
			timedOut(s, m)
			m.with(func() { m.token = "changed" })
		},
		"it has restarted unseen": func(s *site, m *mock) {
			s.cfg.pace.unseen = 300 * time.Millisecond
			timedOut(s, m).stop()
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, m, other := newSite(t, inSQLite), newMock(t), newMock(t)
			s.cfg.Fixed = map[string][]string{testApp: {m.url}}
			end(s, m)
			s.cfg.Fixed = map[string][]string{testApp: {other.url}}
			n := s.start()
			n.awaitInstances(1)
			n.drive(runOf("report", 1))
			other.await(1)
		})
	}
}

func TestACancelledJobThatItsExecutorHasLostHoldsNothing(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		n, run := s.start(m), runOf("report", 0)
		n.send(run)
		m.await(1)
		m.with(func() { clear(m.running) })
		n.call(wire.CancelPath, wire.Cancel{BatchID: run.BatchID}, new(any))
		n.drive(runOf("report", 1))
		m.await(2)
	})
}

func TestAHoldEndsWhenItsExecutorIsBackFromARestart(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n := timedOut(s, m)
	m.die()
	eventually(t, "the bridge has found the port closed", func() bool { return strings.Contains(s.logged(), string(jobGone)) })
	m.revive()
	n.awaitInstances(1)
	n.drive(runOf("report", 1))
	m.await(2)
}

func TestAHoldThatNoBridgeFollowsEnds(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		timedOut(s, m).stop()
		s.exec("UPDATE nacron_xxl_handover SET kept_until = 1") // as a bridge of version 1 does after its kill
		s.start(m).drive(runOf("report", 1))
		m.await(2)
	})
}

func TestAHoldIsNotRenewedAfterAnotherBridgeHasEndedIt(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		n, j := timedOut(s, m), m.await(1)
		thawed := &follower{b: n.Bridge, row: must(n.store.load(s.Context(), j.LogID))[j.LogID]}
		m.end(n, j, 500, "killed")
		eventually(s, "the hold is over", func() bool { return n.watch.heldFor("report") == 0 })
		if _, err := thawed.linger(thawed.overran(), time.Minute); !errors.Is(err, errChanged) {
			s.Errorf("the reminder got %v", err)
		}
	})
}

func TestKilledHandlersCountInTheirTasksShare(t *testing.T) {
	s, m, next := newSite(t, inSQLite), newMock(t), runOf("report", 1)
	s.cfg.maxHeld, next.Overlap = 1, task.OverlapAllow
	n := timedOut(s, m)
	if a := n.send(next)(); a.Reason != protocol.ReasonFull {
		t.Fatalf("the answer is %+v", a)
	}
	m.end(n, m.await(1), 500, "killed")
	n.drive(next)
	m.await(2)
}

func TestAJobThatEndedUnwatchedIsNotBlamedForItsTimeout(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	first, run := s.start(m), runOf("report", 0)
	run.TimeoutMs = time.Minute.Milliseconds()
	first.send(run)
	j := m.await(1)
	first.stop()
	m.with(func() { clear(m.running) })
	s.exec("UPDATE nacron_xxl_handover SET sent_at = sent_at - 120000")
	n := s.start(m)
	eventually(t, "the job has been looked at", func() bool { return strings.Contains(s.logged(), string(jobIdle)) })
	m.end(n, j, 200, "")
	n.expect(run, n.drive(run)(), protocol.Succeeded, "")
}
