//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"
)

// shape has, for each step of a workflow, the steps that it waits for. They come before it.
type shape [][]int

var diamond = shape{nil, {0}, {0}, {1, 2}}

func chain(n int) shape {
	steps := shape{nil}
	for i := range n - 1 {
		steps = append(steps, []int{i})
	}
	return steps
}

// join has n roots, and one step that waits for them all.
func join(n int) shape {
	steps := make(shape, n+1)
	for i := range n {
		steps[n] = append(steps[n], i)
	}
	return steps
}

// workflows are copies of one shape, whose tasks are numbered through.
type workflows struct {
	shape
	copies int
}

func (w workflows) size() int { return w.copies * len(w.shape) }

func (w workflows) upstream(task int) (ids []string) {
	for _, step := range w.shape[task%len(w.shape)] {
		ids = append(ids, fmt.Sprintf("task-%06d", task-task%len(w.shape)+step))
	}
	return ids
}

// startWorkflows returns once the ledger has every task.
func (s *site) startWorkflows(w workflows, cron string, dispatchers int) {
	s.publish("", tasks(w.size(), func(i int) string {
		if after := w.upstream(i); after != nil {
			return "after: [" + strings.Join(after, ", ") + "]"
		}
		return "cron: '" + cron + "'"
	}))
	s.executor()
	for range dispatchers {
		s.awaitKnown(s.dispatcher(), w.size())
	}
}

// passes is what became of some instants' workflows.
type passes struct {
	window
	// waits has in late each step's start after its last upstream run's outcome, which is dated before its COMMIT. lengths
	// has the start of each workflow's last step after its instant.
	waits, lengths window
}

func (s *site) observePasses(w workflows, from time.Time, period time.Duration, count int) passes {
	length := time.Duration(count-1)*period + min(period, 20*time.Second)
	p := passes{window: s.expectAll(s.observeFrom(from, length, count*w.size()))}
	for at := from; at.Before(from.Add(length)); at = at.Add(period) {
		starts := s.timesByTask("SELECT task_id, due_us + late_us FROM work WHERE due_us = ?", at.UnixMicro())
		ends := s.timesByTask("SELECT task_id, finished_at * 1000 FROM nacron_batch WHERE env = 'bench' AND trigger_time = ?", at.UnixMilli())
		for i := range w.size() {
			start, ran := starts[fmt.Sprintf("task-%06d", i)]
			if !ran || w.upstream(i) == nil {
				continue
			}
			last := slices.MaxFunc(w.upstream(i), func(x, y string) int { return ends[x].Compare(ends[y]) })
			if p.waits.late = append(p.waits.late, start.Sub(ends[last])); start.Before(ends[last]) {
				s.t.Errorf("task %d started at %v, and %s ended at %v", i, start, last, ends[last])
			}
			if (i+1)%len(w.shape) == 0 {
				p.lengths.late = append(p.lengths.late, start.Sub(at))
			}
		}
	}
	slices.Sort(p.waits.late)
	slices.Sort(p.lengths.late)
	return p
}

// timesByTask takes a query for a task's ID and a time in microseconds.
func (s *site) timesByTask(query string, args ...any) map[string]time.Time {
	rows, times := must(s.db.Query(query, args...)), map[string]time.Time{}
	defer rows.Close()
	for rows.Next() {
		var (
			id string
			us int64
		)
		must(0, rows.Scan(&id, &us))
		times[id] = time.UnixMicro(us)
	}
	must(0, rows.Err())
	return times
}

func (p passes) String() string {
	return fmt.Sprintf("%d runs, %d lost, %d doubled; a step starts %s / %s after its last upstream run, and the last step %s / %s after the instant",
		p.due, p.lost, p.doubled, ms(p.waits.percentile(50)), ms(p.waits.percentile(99)), ms(p.lengths.percentile(50)), ms(p.lengths.percentile(99)))
}

func (s *suite) measureWorkflows(t *testing.T) {
	for _, c := range []struct {
		name string
		workflows
		dispatchers    int
		period, length time.Duration
	}{
		{"diamonds, 1 dispatcher", workflows{diamond, 10}, 1, time.Second, *measured / 2},
		{"diamonds, 3 dispatchers", workflows{diamond, 10}, 3, time.Second, *measured / 2},
		{"a chain of 10", workflows{chain(10), 1}, 1, time.Second, *measured / 6},
		{"a chain of 100", workflows{chain(100), 1}, 1, 2 * time.Second, *measured / 3},
		{"a join of 10", workflows{join(10), 1}, 1, time.Second, *measured / 6},
		{"a join of 100", workflows{join(100), 1}, 1, time.Second, *measured / 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			site := s.newSite(t)
			site.startWorkflows(c.workflows, fmt.Sprintf("0/%.0f * * * * ?", c.period.Seconds()), c.dispatchers)
			from := time.Now().Add(*warmUp/3 + c.period).Truncate(c.period)
			s.report(t, c.name+", p50 / p99", "%s", site.observePasses(c.workflows, from, c.period, max(1, int(c.length/c.period))))
		})
	}
	t.Run("many", func(t *testing.T) {
		site, w := s.newSite(t), workflows{shape{nil, {0}, {0}, {0}, {1, 2}, {3}, {4, 5}, {6}, {6}, {7, 8}}, scaled(1000)}
		from := time.Now().Add(*warmUp * 3 / 2).Truncate(time.Second)
		site.startWorkflows(w, fmt.Sprintf("%d * * * * ?", from.Second()), 1)
		for time.Until(from) < time.Second {
			from = from.Add(time.Minute)
		}
		p := site.observePasses(w, from, time.Minute, max(1, int(*measured/(15*time.Second))))
		s.report(t, fmt.Sprintf("%d workflows of 10 steps, all due in one second of each minute, p50 / p99", w.copies), "%s; %s of CPU a run",
			p, ms(p.cpu.per(p.due).total()))
	})
}
