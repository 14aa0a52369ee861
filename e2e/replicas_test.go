//go:build integration

package e2e

import (
	"fmt"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// replicas starts n of them, with the names of [replicaName], and waits until Nacos lists them.
func (s *site) replicas(n int, args ...string) (replicas []*testproc.Process) {
	s.t.Helper()
	for i := range n {
		replicas = append(replicas, s.launch("replica", nacosFlags(s.nacos, append(args, "--name="+replicaName(i))...)...))
	}
	s.awaitListed("nacron-dispatcher.prod", n)
	return replicas
}

func replicaName(i int) string { return fmt.Sprint("replica-", i) }

// checkBroadcast fails the test unless each program starts each of the next three instants of a task once.
func checkBroadcast(t *testing.T, taskID string, programs ...*testproc.Process) {
	t.Helper()
	started := func(second int64) string { return fmt.Sprintf("started %s@%d000 ", taskID, second) }
	for _, p := range programs {
		p.Await("started " + taskID + "@")
	}
	first := time.Now().Unix() + 1
	for i, p := range programs {
		p.Await(started(first + 5)) // by then a standby has sent the third as well
		for second := first; second < first+3; second++ {
			if lines := linesWith(p.Output(), started(second)); len(lines) != 1 {
				t.Errorf("instance %d has %q for the second %d, want one line", i, lines, second)
			}
		}
	}
}

func TestThreeReplicasShareTheModesAndOutliveOne(t *testing.T) {
	t.Parallel()
	const sharding, exclusive, holding = 36, 4, 4
	const writers = sharding + exclusive + holding
	s := newSite(t, testservers.Nacos3(t))
	s.publish(taskList(slices.Concat(many(sharding, "sharding", "mode: sharding"), many(exclusive, "exclusive", "mode: exclusive"),
		many(holding/2, "held-sharding", "mode: sharding, executorMethod: writeAndHold"),
		many(holding/2, "held-exclusive", "mode: exclusive, executorMethod: writeAndHold"),
		[]string{"taskId: cast, mode: broadcast, executorMethod: print",
			"taskId: failing, mode: sharding, executorMethod: fail, cron: '0/3 * * * * ?', retryCount: 2, retryDelay: 10ms"})...))
	replicas := s.replicas(3, "--dsn="+s.dsn)
	s.awaitRuns(writers, 1)
	from := time.Now().UnixMilli()

	checkBroadcast(t, "cast", replicas...)
	s.checkShares(from, len(replicas))
	s.checkRetriesStayAndThenMove(from)
	checkNoListener(t, replicas...)

	s.exec("INSERT INTO counters (name) VALUES (?)", replicaName(0))
	replicas[0].Await("holding ")
	killedAt := time.Now().UnixMilli()
	replicas[0].Kill()
	s.awaitRuns(writers, 2)
	s.checkEverySecondOnce()

	const worst = `SELECT COALESCE(MAX(finished_at - trigger_time), 0) FROM nacron_batch WHERE finished_at > ? AND outcome = 'succeeded'
		AND (task_id IN (SELECT task_id FROM nacron_attempt WHERE attempt > 1)) = ?`
	if inFlight := query[int](s, worst, killedAt, true); inFlight == 0 {
		t.Error("no attempt was taken over")
	} else {
		t.Logf("the worst delay after kill -9: %d ms, and %d ms behind an attempt in flight", query[int](s, worst, killedAt, false), inFlight)
	}
}

func (s *site) checkShares(from int64, replicas int) {
	s.t.Helper()
	const rounds = "SELECT instance FROM effects WHERE task_id LIKE 'sharding-%' AND trigger_time > ?"
	testproc.Eventually(s.t, "over 300 rounds have run", func() bool { return len(query[[]string](s, rounds, from)) > 300 })
	ran, shares := query[[]string](s, rounds, from), map[string]int{}
	for _, instance := range ran {
		shares[instance]++
	}
	s.t.Logf("the shares of %d sharding rounds: %v", len(ran), shares)
	for i := range replicas {
		if share := shares[replicaName(i)]; share < len(ran)/5 || share > len(ran)/2 {
			s.t.Errorf("%s ran %d, want between a fifth and a half", replicaName(i), share)
		}
	}
}

func (s *site) checkRetriesStayAndThenMove(from int64) {
	s.t.Helper()
	var instant int64
	testproc.Eventually(s.t, "a round has failed", func() bool {
		instant = query[int64](s, "SELECT COALESCE(MIN(trigger_time), 0) FROM nacron_batch WHERE task_id = 'failing' AND outcome = 'failed' AND trigger_time > ?", from)
		return instant != 0
	})
	on := query[[]string](s, "SELECT executor_id FROM nacron_attempt WHERE task_id = 'failing' AND trigger_time = ? ORDER BY attempt", instant)
	if len(on) != 4 || on[1] != on[0] || on[2] != on[0] || on[3] == on[0] {
		s.t.Errorf("with two retries the attempts were made on %v, want three on one replica and one on another", on)
	}
}

func TestReplicasBroadcastWithNoDatabase(t *testing.T) {
	t.Parallel()
	s := &site{t: t, nacos: testservers.Nacos2(t)}
	s.client = s.connect()
	s.publish(taskList("taskId: cast, mode: broadcast, executorMethod: print"))
	replicas := s.replicas(3)
	checkBroadcast(t, "cast", replicas...)

	for _, p := range replicas {
		p.Signal(syscall.SIGTERM)
		if code, errors := p.Wait(), linesWith(p.Output(), "ERROR"); code != 0 || len(errors) > 0 {
			t.Errorf("a replica exited with %d, and logged %q", code, errors)
		}
	}
}
