//go:build integration && unix

package faults

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

var (
	mix  = flag.Duration("mix", 0, "mix the faults at random for this long, in place of one pass of each")
	seed = flag.Uint64("seed", 1, "seeds the choice of faults and victims")
	only = flag.String("only", "", "cause only the faults whose name and point match this pattern")
)

func TestFaults(t *testing.T) {
	pattern, err := regexp.Compile(*only)
	if err != nil {
		t.Fatal(err)
	}
	faults := slices.DeleteFunc(catalogue(), func(f fault) bool { return !pattern.MatchString(f.name + " " + f.point) })
	if len(faults) == 0 {
		t.Fatalf("no fault matches %q", *only)
	}
	s := &suite{cluster: startCluster(t)}
	s.operator = s.startOperator()
	endWatch := s.watchCommits()
	// The books are checked even if the cluster never recovers from a fault.
	var run sync.WaitGroup
	run.Go(func() {
		if *only == "" {
			s.measureCalm()
		}
		if *mix > 0 {
			s.mixFaults(faults)
			return
		}
		random := rand.New(rand.NewPCG(*seed, 0))
		for _, f := range faults {
			s.cause(f, random)
		}
	})
	run.Wait()
	s.audit(endWatch)
}

type suite struct {
	*cluster
	operator            *operator
	mu                  sync.Mutex
	windows             []window
	withStandbys, alone traffic
}

func (s *suite) cause(f fault, random *rand.Rand) {
	from := time.Now()
	s.t.Log(from.Format(time.TimeOnly), f.name, f.point)
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.windows = append(s.windows, window{f.name, from.UnixMilli(), time.Now().UnixMilli()})
	}()
	f.do(s.cluster, random)
	if !s.mixed {
		s.recover()
	}
}

// traffic is the requests that executors got for some runs.
type traffic struct{ requests, runs int }

func (t traffic) perRun() float64 { return float64(t.requests) / float64(t.runs) }

// measureCalm counts the requests with no fault, and then those of one dispatcher alone.
func (s *suite) measureCalm() {
	s.cause(fault{name: "none", do: func(*cluster, *rand.Rand) { s.withStandbys = s.measureTraffic() }}, nil)
	s.cause(fault{name: "all dispatchers but one stopped", do: func(c *cluster, _ *rand.Rand) {
		for _, n := range c.dispatchers[1:] {
			n.stop()
		}
		c.recover()
		s.alone = s.measureTraffic()
		for _, n := range c.dispatchers[1:] {
			n.start()
		}
	}}, nil)
}

// measureTraffic counts between two quiet moments, so that each second's requests are whole.
func (s *suite) measureTraffic() (t traffic) {
	count := func() (requests int, at int64) {
		sleepUntil(700 * time.Millisecond)
		at = time.Now().UnixMilli()
		for _, e := range s.executors {
			n, _ := strconv.Atoi(e.control("/requests"))
			requests += n
		}
		return requests, at
	}
	before, from := count()
	time.Sleep(9 * time.Second)
	after, until := count()
	const remote = "env = '" + env + "' AND task_id NOT LIKE 'local%%' AND task_id NOT LIKE 'timer-%%'"
	t.requests = after - before
	t.runs = s.count("SELECT COUNT(*) FROM nacron_attempt WHERE "+remote+" AND started_at BETWEEN %d AND %d", from, until) +
		s.count("SELECT COUNT(*) FROM nacron_batch WHERE "+remote+" AND outcome = 'skipped' AND finished_at BETWEEN %d AND %d", from, until) +
		s.count("SELECT COUNT(*) FROM work WHERE task_id = 'broadcast' AND written_at BETWEEN %d AND %d", from, until)
	return t
}

// mixFaults draws a fault at a time. Half of those that leave a side alone get a companion on that side.
func (s *suite) mixFaults(faults []fault) {
	s.mixed = true
	random := rand.New(rand.NewPCG(*seed, 0))
	draw := func() (fault, *rand.Rand) {
		return faults[random.IntN(len(faults))], rand.New(rand.NewPCG(random.Uint64(), 0))
	}
	for end := time.Now().Add(*mix); time.Now().Before(end) && !s.t.Failed(); s.recover() {
		var causing sync.WaitGroup
		first, source := draw()
		causing.Go(func() { s.cause(first, source) })
		for range 3 {
			if second, source := draw(); first.side&second.side == 0 {
				delay := time.Duration(random.IntN(4000)) * time.Millisecond
				causing.Go(func() { time.Sleep(delay); s.cause(second, source) })
				break
			}
		}
		causing.Wait()
	}
}

func (s *suite) audit(endWatch func() commits) {
	t := s.t
	through := time.Now().UnixMilli()
	var (
		verdicts []verdict
		timers   *timerAudit
		workflow *workflowAudit
	)
	s.operator.hurried.Store(true)
	time.Sleep(5 * time.Second) // a slow run that has had others skipped before through has yet to commit
	seen := endWatch()
	// Slow and retried runs need a little longer. What has no outcome after that is stuck or lost.
	drains(func() int {
		time.Sleep(2 * time.Second) // a check takes CPU from the cluster
		verdicts, timers = check(s.list.editions, s.read(), seen, through), s.checkTimers(through)
		workflow = checkWorkflow(s.list.editions, s.setbacks, s.readPasses(), through)
		return timers.unfinished + workflow.unfinished + len(slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return len(v.outcomes) > 0 || v.broken == "" }))
	})
	fmt.Printf("\nseed %d, %s\n", *seed, s.name)
	report(os.Stdout, s.windows, verdicts)
	fmt.Println(seen)
	if s.alone.runs > 0 {
		fmt.Printf("With no fault, an attempt or a skip took %.3f requests from one dispatcher, and %.3f from %d.\n\n",
			s.alone.perRun(), s.withStandbys.perRun(), len(s.dispatchers))
	}

	broken := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.broken == "" })
	for _, v := range broken[:min(len(broken), 30)] {
		t.Errorf("%s@%d (%s) is %s: %s", v.taskID, v.instant, time.UnixMilli(v.instant).Format(time.TimeOnly), v.broken, v.why)
	}
	s.reportShares()
	whole := *only == "" && *mix == 0
	s.reportTimers(timers, whole)
	s.reportWorkflow(workflow, whole)
	if whole {
		expectEveryCase(t, verdicts)
	}
}

// expectEveryCase fails a pass in which the policies never came into play, or the faults hit nothing.
func expectEveryCase(t *testing.T, verdicts []verdict) {
	seen := map[string]bool{}
	for i, v := range verdicts {
		for _, o := range v.outcomes {
			seen[v.taskID+" "+string(o.reason)] = true
			if i > 0 && len(v.attempts) > 0 && len(verdicts[i-1].outcomes) > 0 && verdicts[i-1].taskID == v.taskID &&
				v.attempts[0].startedAt < verdicts[i-1].outcomes[0].finishedAt {
				seen[v.taskID+" overlapped"] = true
			}
		}
		if v.failures(protocol.ReasonLost) > 0 {
			seen["takeover"] = true
		}
		if len(v.outcomes) == 0 && len(v.rows) == copies(v.taskID) {
			seen[v.taskID+" everywhere"] = true
		}
		if v.failures(protocol.ReasonError) > 0 {
			seen[v.taskID+" retried"] = true
		}
		if v.taskID == "steps" && slices.ContainsFunc(v.rows, func(r row) bool { return r.attempt != v.rows[0].attempt }) {
			seen["steps resumed"] = true
		}
	}
	for _, want := range []string{"takeover", "steps resumed", "deadlock retried", "failing error", "cancelled requested",
		"overlap-skip overlap", "overlap-replace replaced", "overlap-allow overlapped", "misfire-once misfire", "misfire-skip misfire",
		"child ", "paced ", "per-instance ", "sharding-retried retried", "broadcast everywhere", "in-process-broadcast everywhere"} {
		if !seen[want] {
			t.Errorf("the pass never saw the case %q", want)
		}
	}
}
