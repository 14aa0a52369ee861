//go:build integration

package xxljob

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// ticking has no retry, and makes up no run that has misfired.
const ticking = "executor_handler = 'tick', schedule_type = 'CRON', schedule_conf = '* * * * * ?', executor_route_strategy = 'ROUND'"

func TestKillingAnExecutor(t *testing.T) {
	t.Parallel()
	s, addr := newSite(t, testservers.MySQL(t).Create(t)), testproc.FreeAddr(t)
	bridge := s.bridge(addr)
	s.executor("2.4.2", "http://"+addr)
	s.executor("2.5.0", "http://"+addr)
	s.awaitExecutors(bridge)
	s.cutover = time.Now().UTC().Truncate(time.Second)
	daily := fmt.Sprintf(", schedule_type = 'CRON', schedule_conf = '%s * * ?'", s.cutover.Format("5 4 15"))
	s.adopt(ticking, s.hold("once")+daily, s.hold("retried")+", executor_fail_retry_count = 1")
	retried, rerun := s.trigger("hold-3"), []string{"run", app + ".hold", "--for=" + s.cutover.Format(time.RFC3339)}
	once := fmt.Sprint(app, ".hold@", s.cutover.UnixMilli())
	s.holding(once)
	victim := s.holding(retried)
	s.awaitTicks(4)

	victim.Kill()
	s.release("retried")
	s.expect(s.ended(once), "failed: unknown")
	s.expect(s.ended(retried), "succeeded: unknown ok")
	if shown := s.cli("runs", once); !strings.Contains(shown, "failed (unknown)") || !strings.Contains(shown, "may or may not") {
		t.Errorf("nacron runs shows:\n%s", shown)
	}
	if said := s.cli(rerun...); !strings.Contains(said, "nothing was started") || !strings.Contains(said, "may have done") {
		t.Errorf("asked to run that instant again, it says:\n%s", said)
	}
	s.judgeTicks(1)
}

func TestKillingTheBridgeFor20Seconds(t *testing.T) {
	t.Parallel()
	s, addr := newSite(t, ""), testproc.FreeAddr(t)
	bridge := s.bridge(addr)
	s.executor("2.4.2", "http://"+addr)
	s.executor("2.5.0", "http://"+addr)
	s.awaitExecutors(bridge)
	const retries = ", executor_fail_retry_count = 3"
	s.adopt(ticking, s.hold("during")+retries, s.hold("after")+retries, s.hold("restarted")+", executor_route_strategy = 'LAST'")
	during, after, restarted := s.trigger("hold"), s.trigger("hold-3"), s.trigger("hold-4")
	s.holding(during)
	s.holding(after)
	other := s.holding(restarted)
	s.awaitTicks(4)

	bridge.Kill()
	s.release("during") // its callback fails, and is repeated
	other.Kill()
	s.restart(other) // so its port is open, and the job is gone
	time.Sleep(20 * time.Second)
	bridge = s.bridge(addr)
	eventually(t, "the jobs are adopted", func() bool { return strings.Contains(bridge.Output(), `adopted an attempt" batchId=`+after) })
	s.release("after")

	s.expect(s.ended(during), "succeeded: ok")
	run := s.ended(after)
	if s.expect(run, "succeeded: ok"); !strings.Contains(run.Shards[0].Attempts[0].Log, "released") {
		t.Errorf("the adopted job's log is %q", run.Shards[0].Attempts[0].Log)
	}
	run = s.ended(restarted)
	if s.expect(run, "failed: unknown"); !strings.Contains(run.Error, "restart") || s.printed("began hold") != 3 {
		t.Errorf("the error is %q, and three jobs began %d times", run.Error, s.printed("began hold"))
	}
	s.judgeTicks(1)
}

func TestFreezingOneOfTwoBridges(t *testing.T) {
	t.Parallel()
	s, addrs := newSite(t, testservers.Postgres(t).Create(t)), []string{testproc.FreeAddr(t), testproc.FreeAddr(t)}
	first := s.bridge(addrs[0])
	s.executor("2.5.0", "http://"+addrs[0]+",http://"+addrs[1])
	s.awaitExecutors(first)
	s.adopt(ticking, s.hold("held")+", executor_fail_retry_count = 3")
	held := s.trigger("hold")
	s.holding(held)
	second := s.bridge(addrs[1])
	s.awaitExecutors(second) // which has never heard from it
	s.awaitTicks(4)

	first.Signal(syscall.SIGSTOP)
	second.Await(`adopted an attempt" batchId=` + held)
	s.release("held")
	s.expect(s.ended(held), "succeeded: ok")
	first.Signal(syscall.SIGCONT)
	s.awaitTicks(s.printed("began tick") + 4)
	if s.judgeTicks(1); s.printed("began hold") != 1 {
		t.Errorf("the job began %d times", s.printed("began hold"))
	}
}

var kills = flag.Int("kills", 4, "how often TestKillingBridgesAtRandom kills one")

func TestKillingBridgesAtRandom(t *testing.T) {
	t.Parallel()
	s, addrs := newSite(t, testservers.MySQL(t).Create(t)), []string{testproc.FreeAddr(t), testproc.FreeAddr(t)}
	bridges := []*testproc.Process{s.bridge(addrs[0]), s.bridge(addrs[1])}
	s.executor("2.5.0", "http://"+addrs[0]+",http://"+addrs[1])
	s.awaitExecutors(bridges[0])
	const tasks = 6
	s.adopt(slices.Repeat([]string{ticking}, tasks)...)
	s.awaitTicks(tasks)
	for range *kills { // just after a second has begun, the hand-overs are under way
		time.Sleep(time.Until(time.Now().Truncate(time.Second).Add(3*time.Second + rand.N(40*time.Millisecond))))
		i := rand.N(2)
		bridges[i].Kill()
		bridges[i] = s.bridge(addrs[i])
	}
	s.judgeTicks(tasks * *kills)
}
