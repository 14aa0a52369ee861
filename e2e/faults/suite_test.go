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
	// The books are checked even if the cluster never recovers from a fault.
	var run sync.WaitGroup
	run.Go(func() {
		s.measureCalm()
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
	s.audit()
}

type suite struct {
	*cluster
	mu      sync.Mutex
	windows []window
	// calmRequests were made for calmRuns, with no fault.
	calmRequests, calmRuns int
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

// measureCalm counts requests between two quiet moments, so that each second's are whole.
func (s *suite) measureCalm() {
	var from, until int64
	count := func(at *int64) (requests int) {
		sleepUntil(700 * time.Millisecond)
		*at = time.Now().UnixMilli()
		for _, e := range s.executors {
			n, _ := strconv.Atoi(e.control("/requests"))
			requests += n
		}
		return requests
	}
	s.cause(fault{name: "none", do: func(*cluster, *rand.Rand) {
		before := count(&from)
		time.Sleep(9 * time.Second)
		s.calmRequests = count(&until) - before
	}}, nil)
	const remote = "env = '" + env + "' AND task_id NOT LIKE 'local%%'"
	s.calmRuns = s.count("SELECT COUNT(*) FROM nacron_attempt WHERE "+remote+" AND started_at BETWEEN %d AND %d", from, until) +
		s.count("SELECT COUNT(*) FROM nacron_batch WHERE "+remote+" AND outcome = 'skipped' AND finished_at BETWEEN %d AND %d", from, until) +
		s.count("SELECT COUNT(*) FROM work WHERE task_id = 'broadcast' AND written_at BETWEEN %d AND %d", from, until)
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

func (s *suite) audit() {
	t := s.t
	through := time.Now().UnixMilli()
	var verdicts []verdict
	// Slow and retried runs need a little longer. What has no outcome after that is stuck or lost.
	drains(func() int {
		time.Sleep(2 * time.Second) // a check takes CPU from the cluster
		verdicts = check(s.list.editions, s.read(), through)
		return len(slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return len(v.outcomes) > 0 || v.broken == "" }))
	})
	fmt.Printf("\nseed %d, %s\n", *seed, s.name)
	report(os.Stdout, s.windows, verdicts)
	fmt.Printf("With no fault, %d attempts and skips took %d requests: %.1f%% more.\n\n",
		s.calmRuns, s.calmRequests, 100*float64(s.calmRequests-s.calmRuns)/float64(s.calmRuns))

	broken := slices.DeleteFunc(slices.Clone(verdicts), func(v verdict) bool { return v.broken == "" })
	for _, v := range broken[:min(len(broken), 30)] {
		t.Errorf("%s@%d (%s) is %s: %s", v.taskID, v.instant, time.UnixMilli(v.instant).Format(time.TimeOnly), v.broken, v.why)
	}
	if *only == "" && *mix == 0 {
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
		if len(v.outcomes) == 0 && len(v.rows) == size {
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
