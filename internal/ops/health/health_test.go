package health

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	second = int64(1000)
	minute = 60 * second
	hour   = 60 * minute
	// noon is 2027-01-01 12:00 UTC.
	noon = int64(1798804800000)
)

func taskWith(t *testing.T, fields string) *task.Def {
	t.Helper()
	list, err := tasklist.Parse("list", []byte("tasks: [{taskId: a, executorService: shop, executorMethod: work, "+fields+"}]"))
	if err != nil || len(list.Tasks) != 1 {
		t.Fatal(err, list.Problems)
	}
	return &list.Tasks[0]
}

func tell(concerns []api.Concern) string {
	var parts []string
	for _, c := range concerns {
		parts = append(parts, strings.TrimSpace(fmt.Sprint(c.Kind, " ", c.Cause)))
	}
	return strings.Join(parts, ", ")
}

func TestARunThatDoesNotEndIsStuck(t *testing.T) {
	for _, c := range []struct {
		fields       string
		age, longest int64
		stuck        bool
	}{
		{"every: 5s, overlap: skip", 61 * second, second, true},
		{"every: 5s, overlap: skip", 59 * second, second, false},
		{"every: 5s, overlap: skip", 5 * minute, 2 * minute, false},
		{"every: 5s, overlap: skip", 7 * minute, 2 * minute, true},
		{"every: 5s, overlap: skip, timeoutMs: 0, warnAfter: 1h", 2 * hour, second, false},
		{"every: 10m, overlap: skip", 29 * minute, -1, false},
		{"every: 10m, overlap: skip", 31 * minute, -1, true},
		{"every: 24h, overlap: skip", 61 * minute, minute, true},
		{"fixedDelay: 1s", 61 * second, second, true},
		{"fixedDelay: 10m", 20 * minute, second, false},
		{"timeoutMs: 0", 4 * minute, second, false},
		{"timeoutMs: 0", 6 * minute, second, true},
		{"timeoutMs: 0", 59 * minute, -1, false},
		{"timeoutMs: 0", 61 * minute, -1, true},
		{"timeoutMs: 86400000", 2 * hour, second, false}, // its timeout will tell
	} {
		f := Facts{OverdueAfter: time.Minute.Milliseconds(), Task: taskWith(t, c.fields), Now: noon + c.age, Zone: time.UTC,
			Progress: Progress{Working: Working{BatchID: "a@1", StartedAt: noon, Measured: true, LongestMs: c.longest}}}
		if got := tell(Of(&f)); (got == "stuck unending") != c.stuck {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func TestOnlyRunsThatAreAllReplacedAreStuck(t *testing.T) {
	runs := map[rune]wire.RunSummary{'r': {Outcome: protocol.Cancelled, Reason: protocol.ReasonReplaced}, 's': {Outcome: protocol.Succeeded}, '.': {Running: true}}
	for recent, want := range map[string]string{".rrr": "stuck replaced", "rrrs": "stuck replaced", ".rr": "", ".rrsr": "", "srrr": ""} {
		f := Facts{OverdueAfter: time.Minute.Milliseconds(), Task: taskWith(t, "every: 1s, overlap: replace"), Now: noon}
		for _, r := range recent {
			f.Progress.Recent = append(f.Progress.Recent, runs[r])
		}
		if got := tell(Of(&f)); got != want {
			t.Errorf("%s gave %q", recent, got)
		}
	}
}

func TestEachFaultOfADatabaseHasItsOwnCause(t *testing.T) {
	for text, want := range map[string]api.Cause{
		"Error 1114 (HY000): The table 'nacron_attempt' is full":                                             api.DiskFull,
		"ERROR: could not extend file \"base/5/16389\": No space left on device (SQLSTATE 53100)":            api.DiskFull,
		"redis: OOM command not allowed when used memory > 'maxmemory'.":                                     api.DiskFull,
		"java.sql.SQLException: The MySQL server is running with the --super-read-only option so it cannot":  api.ReadOnly,
		"ERROR: cannot execute INSERT in a read-only transaction":                                            api.ReadOnly,
		"redis: READONLY You can't write against a read only replica.":                                       api.ReadOnly,
		"the connection pool is exhausted: all of its 8 connections are in use":                              api.PoolExhausted,
		"FATAL: sorry, too many clients already":                                                             api.PoolExhausted,
		"Cannot execute statement: impossible to write to binary log since BINLOG_FORMAT = STATEMENT and at": api.BinlogFormat,
		"Error 1290 (HY000): The MySQL server is running with the --secure-file-priv option":                 api.Unreachable,
		"dial tcp 127.0.0.1:3306: connect: connection refused":                                               api.Unreachable,
	} {
		executors := []api.Executor{{State: api.Faulty, Error: text, Handlers: []string{"work"}}}
		if wait := Obstacle(taskWith(t, ""), executors); wait.Cause != want || !strings.HasSuffix(wait.Detail, text) {
			t.Errorf("%s gave %+v", text, wait)
		}
		if wait := Obstacle(taskWith(t, "every: 1s, mode: broadcast"), executors); wait != nil {
			t.Errorf("a broadcast, which needs no ledger, waits: %+v", wait)
		}
		// Replicas share a database, and each has its own pool.
		if wait := Obstacle(taskWith(t, ""), append(executors, api.Executor{State: api.Replica})); (wait == nil) != (want == api.PoolExhausted) {
			t.Errorf("beside a replica, %s gave %+v", text, wait)
		}
	}
}

func TestAFleetTellsALossFromADeployAndAScaleDown(t *testing.T) {
	// A step is the minute, the instances, and after a colon the concerns. "a!" is down, "a?" faulty, "a-" left out, and "a~" a stray.
	for name, steps := range map[string][]string{
		"a crash":                   {"0 a b:", "1 a: degraded instance_gone", "5 a b:"},
		"a successor comes later":   {"0 a b:", "1 a: degraded instance_gone", "2 a c:"},
		"a scale-down":              {"0 a b:", "1 a: degraded instance_gone", "11 a: degraded instance_gone", "12 a:"},
		"a rolling deploy":          {"0 a b:", "1 a b c:", "2 b c:", "3 b c d:", "4 c d:"},
		"a crash in a deploy":       {"0 a b:", "1 a b c:", "2 c: degraded instance_gone"},
		"two start, and one stops":  {"0:", "1 a:", "2 a b:", "3 b: degraded instance_gone"},
		"a crash after a scale-up":  {"0 a:", "1 a b:", "9 b: degraded instance_gone"},
		"none is left":              {"0 a b:", "1:", "2 a: degraded instance_gone", "3 a b:"},
		"listed, and of no use":     {"0 a b!: degraded instance_down", "30 a b?: degraded read_only", "31 a b-: degraded ledger_gone", "32 a b:"},
		"a stray is stopped":        {"0 a:", "1 a b:", "2 a b~:", "3 a:"},
		"no instance can write":     {"0 a? b?:", "1 a? b?: ledger read_only", "2 a b:"},
		"a switchover, and another": {"0 a?:", "1 a:", "2 a?:"},
	} {
		f := Fleet{OverdueAfter: time.Minute.Milliseconds()}
		for _, step := range steps {
			given, want, _ := strings.Cut(step, ":")
			fields, at := strings.Fields(given), int64(0)
			_, _ = fmt.Sscan(fields[0], &at)
			var executors []api.Executor
			for _, x := range fields[1:] {
				state := map[string]api.ExecutorState{"": api.Ready, "!": api.Down, "?": api.Faulty, "-": api.LeftOut, "~": api.Astray}[x[1:]]
				executors = append(executors, api.Executor{Address: x[:1], State: state, Error: "in a read-only transaction"})
			}
			if got := tell(f.Judge(executors, noon+at*minute)); got != strings.TrimSpace(want) {
				t.Errorf("%s: %q gave %q", name, step, got)
			}
		}
	}
}

// A replica of an embedded service is itself part of the deploy, so it never sees the fleet as it was before.
func TestANewReplicaTellsItsOwnDeployFromALoss(t *testing.T) {
	startedAt := map[rune]int64{'a': noon - hour, 'b': noon - hour, 'c': noon - 30*second, 'd': noon}
	for steps, want := range map[string]string{"abc bc bcd cd": "", "bcd cd": "", "abc c": "degraded instance_gone", "cd d": "degraded instance_gone"} {
		f := Fleet{OverdueAfter: time.Minute.Milliseconds()}
		var got string
		for i, replicas := range strings.Fields(steps) {
			var executors []api.Executor
			for _, x := range replicas {
				executors = append(executors, api.Executor{Address: string(x), State: api.Replica, StartedAt: startedAt[x]})
			}
			got = tell(f.Judge(executors, noon+int64(i)*10*second))
		}
		if got != want {
			t.Errorf("%q gave %q", steps, got)
		}
	}
}

func TestAStretchIsCountedByItsInstants(t *testing.T) {
	outage := wire.Stretch{From: noon, Through: noon + 99*minute, Reason: protocol.ReasonMisfire}
	all := Span{Through: noon + 9*hour}
	for _, c := range []struct {
		fields string
		within Span
		walk   int
		want   int64
	}{
		{"every: 1m", all, 500, 99},
		{"every: 1m", all, 2, 99},
		{"every: 1m", Span{noon + 10*minute - 1, noon + 20*minute - 1}, 500, 10},
		{"every: 1m", Span{noon + 10*minute + 1, noon + 20*minute + 30*second}, 3, 10},
		{"cron: '0 0,1 * * * ?'", all, 500, 3},
		{"cron: '30 * * * * ?'", all, 500, 0}, // it is not this schedule's
	} {
		if got := FurtherSkipped(taskWith(t, c.fields), time.UTC, outage, c.within, c.walk); got != c.want {
			t.Errorf("%+v gave %d", c, got)
		}
	}
}
