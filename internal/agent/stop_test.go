//go:build linux

package agent

import (
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// family lists itself, a child, a grandchild, and a process in a group of its own, and then waits. The second time it
// just succeeds. Each of them ends by itself at last, should a test fail.
const (
	family = `echo >> starts; [ -s started ] && exit 0
trap 'echo cleaning; echo > cleaned; exit 0' TERM
echo $$ > pids; echo $PPID > keeper; echo "$NACRON_RESULT_FILE" > scratch
sh -c 'echo $$ >> pids; sleep 200 & echo $! >> pids; wait' &
timeout 200 sh -c 'echo $$ >> pids; exec sleep 200' &
until [ "$(wc -l < pids)" = 4 ]; do sleep 0.02; done
echo > started; wait`
	familySize = 4
)

func (s *site) wantGone(processes int) {
	s.t.Helper()
	if left := s.alive(processes); len(left) > 0 {
		s.t.Errorf("the processes %v are left", left)
	}
}

func (s *site) awaitGone(processes int) {
	s.t.Helper()
	testproc.Eventually(s.t, "every process has gone", func() bool { return len(s.alive(processes)) == 0 })
}

func (s *site) wantStarts(want int) {
	s.t.Helper()
	if got := strings.Count(s.read("starts"), "\n"); got != want {
		s.t.Errorf("the job was started %d times, want %d", got, want)
	}
}

func TestATimeoutLeavesNoProcess(t *testing.T) {
	t.Parallel()
	// On a busy machine the script may not get far enough in time, and is given longer.
	for limit := 500 * time.Millisecond; ; limit *= 4 {
		s, run := newSite(t, script("job", family)).start(), trigger("job")
		run.TimeoutMs, run.RetryCount = limit.Milliseconds(), 0
		s.expect(run, protocol.ReasonTimeout, 1, "timeoutMs") // although its trap exits with 0
		if s.read("started") != "" || limit > testproc.Patience/4 {
			s.wantGone(familySize)
			s.logOf(run, "cleaning\n")
			return
		}
	}
}

func TestACancelLeavesNoProcessEvenIfItIgnoresTheSignal(t *testing.T) {
	t.Parallel()
	const stubborn = `[ -s started ] && exit 0; sh -c 'trap "" TERM; echo $$ > deaf; exec sleep 200' & until [ -s deaf ]; do sleep 0.02; done; `
	s, run := newSite(t, script("job", stubborn+family)).start(), trigger("job")
	s.begin(run)
	s.write("pids", s.read("pids")+s.read("deaf"))
	if answer, err := s.agent.Cancel(t.Context(), wire.Cancel{BatchID: run.BatchID}); err != nil || answer.Outcome != protocol.Cancelled {
		t.Fatalf("got %+v, %v", answer, err)
	}
	// The task's next run gets its turn only when nothing is left of this one.
	s.expect(trigger("job"), "", 1, "")
	s.wantGone(familySize + 1)
	if s.expect(run, protocol.ReasonRequested, 1, ""); s.read("cleaned") == "" {
		t.Error("the script had no signal before the kill")
	}
}

func TestAKilledAgentLeavesNoProcessAndRepeatsOnlyWhatIsIdempotent(t *testing.T) {
	t.Parallel()
	for _, idempotent := range []bool{false, true} {
		t.Run(strconv.FormatBool(idempotent), func(t *testing.T) {
			t.Parallel()
			s, run := newSite(t, script("job", family, "idempotent: "+strconv.FormatBool(idempotent))), trigger("job")
			agent := s.startApart()
			s.begin(run)
			agent.Kill()
			s.awaitGone(familySize)
			if s.read("cleaned") == "" || !strings.HasPrefix(s.read("scratch"), s.path("tmp")) {
				t.Errorf("the script could not clean up, or had its result in %s", s.read("scratch"))
			}
			testproc.Eventually(t, "the attempt's folder has gone", func() bool {
				left, err := os.ReadDir(s.path("tmp"))
				return err == nil && len(left) == 0
			})
			if s.start(); idempotent {
				s.expect(run, "", 2, "")
				s.wantStarts(2)
			} else {
				s.expect(run, protocol.ReasonUnknown, 1, "was lost during attempt 1")
				s.wantStarts(1)
			}
		})
	}
}

// The handler was idempotent when an attempt was lost, and when the next was interrupted, and no longer is.
func TestALostAttemptCountsHoweverManyHaveFollowedIt(t *testing.T) {
	t.Parallel()
	lostAttemptCounts(t, newSite(t, script("job", "echo >> starts; exit 1")).start())
}

func lostAttemptCounts(t *testing.T, s *site) {
	run := trigger("job")
	testproc.Eventually(t, "two attempts have failed", func() bool {
		answer, err := s.agent.Trigger(t.Context(), run)
		return err == nil && answer.Status == protocol.StatusFailure && answer.Attempt == 2
	})
	must(t, s.db.Exec("UPDATE nacron_attempt SET failure = CASE attempt WHEN 1 THEN 'lost' ELSE 'interrupted' END WHERE task_id = 'job'").Error)
	s.expect(run, protocol.ReasonUnknown, 2, "was lost during attempt 1")
	s.wantStarts(2)
}

func TestAShutdownRepeatsOnlyWhatIsIdempotent(t *testing.T) {
	t.Parallel()
	for _, idempotent := range []bool{false, true} {
		s, run := newSite(t, script("job", family, "idempotent: "+strconv.FormatBool(idempotent))).start(), trigger("job")
		s.begin(run)
		s.stop()
		s.awaitGone(familySize)
		if got := s.start().finish(run); idempotent {
			s.wantStarts(2)
		} else if s.wantStarts(1); got.Reason != protocol.ReasonUnknown {
			t.Errorf("got %+v", got)
		}
	}
}

func TestAKilledKeeperLeavesNoProcess(t *testing.T) {
	t.Parallel()
	s, run := newSite(t, script("job", family)).start(), trigger("job")
	s.begin(run)
	keeper, err := strconv.Atoi(strings.TrimSpace(s.read("keeper")))
	must(t, err)
	must(t, syscall.Kill(keeper, syscall.SIGKILL))
	s.expect(run, protocol.ReasonUnknown, 1, "watched the command")
	s.awaitGone(familySize)
}

func TestAChildThatKeepsThePipesOpenHoldsNoRunUp(t *testing.T) {
	t.Parallel()
	const detach = `setsid sh -c 'echo $$ > pids; exec sleep 200' <&0 & until [ -s pids ]; do sleep 0.02; done; printf done`
	s := newSite(t, script("child", `sleep 200 <&0 & echo $! > pids; echo done`)+script("daemon", detach)).start()
	run := trigger("child")
	s.expect(run, "", 1, "")
	s.wantGone(1)
	s.logOf(run, "done\nnacron: the command left processes running")

	s.write("pids", "")
	run = trigger("daemon")
	s.expect(run, "", 1, "")
	if log := s.logOf(run, "done\n"); log != "done\n" {
		t.Errorf("the log is %q", log)
	}
	daemon := s.alive(1)
	if len(daemon) != 1 {
		t.Fatal("a daemon that had left the session was ended")
	}
	must(t, syscall.Kill(daemon[0], syscall.SIGKILL))
}

func TestAfterTheLedgerHasGoneBackOnlyWhatIsIdempotentRuns(t *testing.T) {
	t.Parallel()
	s := newSite(t, script("once", "echo >> starts")+script("again", "echo >> starts", "idempotent: true")).start()
	if answer, err := s.agent.Sync(t.Context(), wire.Sync{}); err != nil || !answer.AtMostOnce || answer.Timers {
		t.Errorf("dispatchers are told %+v, %v", answer, err)
	}
	once, again := trigger("once"), trigger("again")
	once.InDoubt, again.InDoubt = true, true
	s.expect(once, protocol.ReasonUnknown, 1, "gone back")
	s.expect(again, "", 1, "")
	s.wantStarts(1)
}
