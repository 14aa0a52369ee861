package bridge

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

func TestTheHandOverIsRecordedBeforeItIsSent(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n, run := s.start(m), runOf("report", 0)
	s.exec("CREATE TRIGGER full BEFORE INSERT ON nacron_xxl_handover BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
	if a := n.send(run)(); a.Reason != protocol.ReasonInterrupted || len(m.taken()) > 0 {
		t.Fatalf("with no record the answer is %+v, and %d jobs were sent", a, len(m.taken()))
	}
	s.exec("DROP TRIGGER full")
	answer := n.drive(run)
	m.end(n, m.await(1), 200, "")
	n.expect(run, answer(), protocol.Succeeded, protocol.ReasonInterrupted, "")
}

func TestARunThatALedgerMayHaveLostIsNotHandedOver(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n, run := s.start(m), runOf("report", 0)
	run.RetryCount, run.InDoubt = 3, true
	n.expect(run, n.drive(run)(), protocol.Failed, protocol.ReasonUnknown)
	if text := n.attempts(run)[0].Error; !strings.Contains(text, "has gone back") || len(m.taken()) > 0 {
		t.Errorf("the error is %q, and %d jobs were sent", text, len(m.taken()))
	}
}

func TestAJobIsAdoptedAndNotStartedAgain(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		first, run := s.start(m), runOf("report", 0)
		run.RetryCount = 3
		first.send(run)
		j := m.await(1)
		first.stop()

		second := s.start() // the executor's next heartbeat is 30 s away
		second.awaitInstances(1)
		if a := second.send(run)(); a.Status != protocol.StatusRunning || a.Attempt != 1 {
			s.Fatalf("the answer is %+v", a)
		}
		m.with(func() { m.logs[j.LogID] = []string{"still here\n"} })
		eventually(s, "the log goes on", func() bool { return second.attempts(run)[0].Log == "still here\n" })
		m.end(second, j, 200, "")
		if second.expect(run, second.drive(run)(), protocol.Succeeded, ""); len(m.taken()) != 1 {
			s.Errorf("the job was sent %d times", len(m.taken()))
		}
	})
}

// A bridge that is held up between its claim and its record has lost the attempt to another.
func TestAnAttemptThatWasTakenOverIsNotHandedOver(t *testing.T) {
	onEachEngine(t, func(s *site) {
		slow, m, run := newMock(s.T), newMock(s.T), runOf("report", 0)
		s.cfg.Fixed = map[string][]string{testApp: {slow.url}}
		frozen := s.start()
		s.cfg.Fixed = map[string][]string{testApp: {m.url}}
		other := s.start()
		frozen.awaitInstances(1)
		other.awaitInstances(1)
		held, wake := context.WithCancel(s.Context())
		defer wake()
		slow.with(func() { slow.before = func(string, http.ResponseWriter) bool { <-held.Done(); return false } })
		late := frozen.send(run)
		eventually(s, "the run is claimed", func() bool { return len(other.attempts(run)) > 0 })
		answer := other.drive(run)
		eventually(s, "the other bridge takes over", func() bool {
			other.cfg.DB.Exec("DELETE FROM nacron_executor WHERE executor_id = ?", frozen.store.self)
			return len(m.taken()) > 0
		})
		wake()
		if late(); len(slow.taken()) > 0 {
			s.Error("the lost attempt was sent as well")
		}
		m.end(other, m.await(1), 200, "")
		other.expect(run, answer(), protocol.Succeeded, protocol.ReasonLost, "")
	})
}

func TestNothingIsSentAfterItsDeadline(t *testing.T) {
	m := newMock(t)
	err := newClient(testToken, time.Minute).run(pastDeadline{t.Context()}, m.url, job{Handler: "settle"}, source{})
	if !errors.As(err, new(unsent)) || len(m.taken()) > 0 {
		t.Errorf("error %v, and %d jobs were sent", err, len(m.taken()))
	}
}

// pastDeadline is a context as a process finds it on waking, before its timer has fired.
type pastDeadline struct{ context.Context }

func (pastDeadline) Deadline() (time.Time, bool) { return time.Now().Add(-time.Second), true }

func TestAJobWhoseReplyIsLostIsNotSentAgain(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	m.dropReply = true
	n, run := s.start(m), runOf("report", 0)
	answer := n.drive(run)
	j := m.await(1)
	eventually(t, "the bridge has seen the cut", func() bool { return strings.Contains(s.logged(), "steering round") })
	n.awaitInstances(1)
	m.end(n, j, 200, "")
	n.expect(run, answer(), protocol.Succeeded, "")
}

func TestAJobThatVanishesIsUnknownAndSpendsARetry(t *testing.T) {
	t.Parallel()
	for state, vanish := range map[jobState]func(*mock){
		jobGone:   (*mock).die,
		jobIdle:   func(m *mock) { m.with(func() { clear(m.running) }) },
		jobSilent: func(m *mock) { m.with(func() { m.token = "changed" }) },
	} {
		t.Run(strings.Join(strings.Fields(string(state))[:2], " "), func(t *testing.T) {
			s, m := newSite(t, inSQLite), newMock(t)
			s.cfg.pace.patience[state] = 300 * time.Millisecond
			n, run := s.start(m), runOf("report", 0)
			answer := n.drive(run)
			j := m.await(1)
			m.with(func() { m.logs[j.LogID] = []string{"begun\n"} })
			eventually(t, "the job has outlasted the patience", func() bool { return n.attempts(run)[0].Log != "" })
			vanish(m)
			a := answer()
			if n.expect(run, a, protocol.Failed, protocol.ReasonUnknown); !strings.Contains(a.Error, m.url+" "+string(state)) {
				t.Errorf("the error is %q", a.Error)
			}

			m.end(n, j, 200, "it had worked")
			m.end(n, j, 500, "and once more")
			want := "begun\n[after this attempt had ended, its executor reported success] it had worked\n"
			if attempt := n.attempts(run)[0]; attempt.Log != want || attempt.Failure != protocol.ReasonUnknown {
				t.Errorf("after late callbacks the attempt is %+v", attempt)
			}
		})
	}
}

func TestACallbackIsStoredBeforeItIsAcknowledged(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	first, run := s.start(m), runOf("report", 0)
	first.send(run)
	j := m.await(1)
	s.exec("CREATE TRIGGER full BEFORE UPDATE ON nacron_xxl_handover BEGIN SELECT RAISE(ABORT, 'the disk is full'); END")
	if reply := first.report(j.LogID, 200, ""); reply.Code == 200 {
		t.Fatal("a callback that was not stored was acknowledged")
	}
	s.exec("DROP TRIGGER full")
	first.watch.letGo() // so it does no more than store it
	m.end(first, j, 200, "")
	m.end(first, j, 500, "a repeat changes nothing")
	m.end(first, received{job: job{LogID: 4711}}, 500, "nor does one for the old admin")
	first.stop()

	second := s.start(m)
	second.expect(run, second.drive(run)(), protocol.Succeeded, "")
}

// The callback comes between the follower's last read of the row and its verdict.
func TestAVerdictDoesNotPassOverAStoredResult(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	s.cfg.pace.patience[jobIdle], s.cfg.pace.watch = 0, time.Second
	n, other, run := s.start(m), s.start(m), runOf("report", 0)
	finish := sync.OnceFunc(func() { m.end(other, m.await(1), 200, "") })
	m.with(func() {
		m.before = func(route string, _ http.ResponseWriter) bool {
			if route == "idleBeat" {
				finish()
			}
			return false
		}
	})
	n.expect(run, n.drive(run)(), protocol.Succeeded, "")
}

func TestTimeInWhichCallbacksCouldNotBeTakenIsNotHeldAgainstAJob(t *testing.T) {
	b := &Bridge{cfg: Config{pace: defaultPace}}
	b.watch = newWatcher(b)
	ago := func(d time.Duration) time.Time { return time.Now().Add(-d) }
	f := &follower{b: b, state: jobIdle, stateSince: ago(time.Hour), doubtSince: ago(time.Hour)}
	steady := func() { b.watch.steadyFrom, b.watch.readAt = ago(time.Hour), time.Now().Add(time.Hour) }
	if steady(); !f.givenUp() {
		t.Error("an hour of silence is not enough")
	}
	if b.watch.unsettle(); f.givenUp() {
		t.Error("given up just after a callback was turned away")
	}
	steady()
	if b.watch.readAt = ago(time.Minute); f.givenUp() {
		t.Error("given up during a stall")
	}
	if b.watch.share(nil); f.givenUp() {
		t.Error("given up just after a stall")
	}
}
