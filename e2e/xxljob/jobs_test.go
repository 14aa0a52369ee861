//go:build integration

package xxljob

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

func TestImportedJobsRunOnUnchangedExecutors(t *testing.T) {
	t.Parallel()
	for version, basePath := range map[string]string{"2.2.0": "/xxl-job-admin", "2.4.2": "/xxl-job-admin", "2.5.0": ""} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			s, addr := newSite(t, ""), testproc.FreeAddr(t)
			if basePath == "" {
				s.dsn = testservers.MySQL(t).Create(t)
			}
			bridge := s.bridge(addr)
			for range 3 {
				s.executor(version, "http://"+addr+basePath)
			}
			s.awaitExecutors(bridge)
			slices.SortFunc(s.executors, func(a, b *executor) int { return strings.Compare(a.addr, b.addr) })
			s.adopt(`executor_handler = 'echo', executor_param = '区域=华东\n  "a": <b> & \\ ', executor_route_strategy = 'ROUND'`,
				"executor_handler = 'shard', executor_route_strategy = 'SHARDING_BROADCAST', child_jobid = '3'",
				"executor_handler = 'echo', executor_route_strategy = 'LAST'",
				"executor_handler = 'flaky', executor_fail_retry_count = 1",
				s.hold("never")+", executor_timeout = 1",
				s.hold("cancelled"),
				"executor_handler = 'absent'",
				"executor_handler = 'odd', executor_fail_retry_count = 2",
				glueJob("shell", "GLUE_SHELL", shellSource), glueJob("python", "GLUE_PYTHON", pythonSource), glueJob("java", "GLUE_GROOVY", javaSource))
			flaky := s.trigger("flaky") // its retry is 10 s away
			s.checkParameterAndRoundRobin()
			s.checkShardsAndChild()
			s.checkTimeoutAndKill()

			run := s.ended(s.trigger("absent"))
			if s.expect(run, "failed: interrupted interrupted error"); !strings.Contains(run.Error, "absent") {
				t.Errorf("the error for a handler that no executor has is %q", run.Error)
			}
			run = s.ended(s.trigger("odd"))
			if s.expect(run, "failed: unknown"); !strings.Contains(run.Error, "the code 201") || s.printed("began odd") != 1 {
				t.Errorf("a handler with a code of its own was called %d times, and the error is %q", s.printed("began odd"), run.Error)
			}
			// The retry goes to the second executor, where the handler throws too. A new run is back on the first.
			run = s.ended(flaky)
			if s.expect(run, "failed: error error"); !strings.Contains(run.Error, "余额不足") || run.Instance != "http://"+s.executors[1].addr+"/" {
				t.Errorf("it has failed on %s with %q", run.Instance, run.Error)
			}
			run = s.await(s.trigger("flaky"), "has failed once", func(run api.RunDetail) bool { return run.Error != "" })
			if run.Error != "the bank said no" {
				t.Errorf("the error is %q", run.Error)
			}
			if report := s.cli(s.flags("doctor")...); !strings.Contains(report, "handed over twice") || strings.Contains(report, "handlers") {
				t.Errorf("nacron doctor says:\n%s", report)
			}
			if behind := must(s.api.Cluster(t.Context())).Services[0].Executors[0].Behind; len(behind) != 3 {
				t.Errorf("the console shows %q behind the bridge", behind)
			}
			s.checkGlue(version)

			s.executors[2].Signal(syscall.SIGTERM)
			bridge.Await("executor has left")
			bridge.Signal(syscall.SIGTERM)
			if code := bridge.Wait(); code != 0 {
				t.Errorf("the bridge exited with %d on SIGTERM", code)
			}
		})
	}
}

func (s *site) checkParameterAndRoundRobin() {
	for range 6 {
		run, param := s.ended(s.trigger("echo")), ""
		if s.expect(run, "succeeded: ok"); json.Unmarshal(run.Shards[0].Result, &param) != nil || param != "区域=华东\n  \"a\": <b> & \\ " {
			s.Errorf("the handler got %q", param)
		}
	}
	for _, e := range s.executors { // each keeps one thread for the task
		if jobs := regexp.MustCompile(`began echo .* (thread=\d+)`).FindAllStringSubmatch(e.Output(), -1); len(jobs) != 2 || jobs[0][1] != jobs[1][1] {
			s.Errorf("of six runs, the executor at %s has had %q", e.addr, jobs)
		}
	}
}

func (s *site) checkShardsAndChild() {
	var run api.RunDetail
	for range 2 {
		run = s.ended(s.trigger("shard"))
		s.expect(run, "succeeded: ok ok ok")
	}
	var shards []string
	for _, e := range s.executors {
		for _, m := range regexp.MustCompile(`began shard \S+ shard=(\S+)`).FindAllStringSubmatch(e.Output(), -1) {
			shards = append(shards, fmt.Sprint(m[1], " on ", e.addr))
		}
	}
	slices.Sort(shards)
	shards = slices.Compact(shards)
	for i, e := range s.executors {
		if len(shards) != 3 || !strings.HasPrefix(shards[i], fmt.Sprint(i, "/3")) || strings.Count(e.Output(), "began shard") != 2 {
			s.Fatalf("want one shard for each executor, and the same in both runs: %q", shards)
		}
	}
	child := s.ended(run.Children[0].BatchID)
	if s.expect(child, "succeeded: ok"); child.Instance != "http://"+s.executors[2].addr+"/" {
		s.Errorf("the route LAST has led to %s", child.Instance)
	}
}

func (s *site) checkTimeoutAndKill() {
	cancelled := s.trigger("hold-6")
	e := s.holding(cancelled)
	run := s.ended(s.trigger("hold"))
	if s.expect(run, "failed: timeout"); !strings.Contains(run.Error, "timeoutMs of 1000") {
		s.Errorf("the error is %q", run.Error)
	}
	e.Await("interrupted " + filepath.Join(s.dir, "never"))
	if logs := s.cli("logs", cancelled); !strings.Contains(logs, "等待 <b>") || s.printed("interrupted ") != 1 {
		s.Errorf("nacron logs prints %q, and %d jobs were interrupted", logs, s.printed("interrupted "))
	}
	s.cli("cancel", cancelled)
	e.Await("interrupted " + filepath.Join(s.dir, "cancelled"))
	s.expect(s.ended(cancelled), "cancelled: unknown")
}
