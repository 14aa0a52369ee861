//go:build bench && linux

package bench

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/wire"
)

// The handlers of bench/node.
const (
	singly  = "work"
	inGroup = "workMany"
)

// timerTask is the entry of the task that all timers have.
func timerTask(method string, enabled bool) string {
	return fmt.Sprintf("taskId: close, executorMethod: %s, enabled: %t", method, enabled)
}

// startTimers starts an executor and a dispatcher, with other tasks beside that of the timers.
func (s *site) startTimers(method string, enabled bool, others ...string) (e *program) {
	s.publish("", append(others, timerTask(method, enabled)))
	e = s.executor()
	s.dispatcher()
	s.await("the ledger has the timers' task", func() int {
		return 1 - s.count("SELECT COUNT(*) FROM nacron_task WHERE task_id = 'close' AND entry_of <> ''")
	})
	return e
}

// fillTimers writes the rows that Schedule would, many to a statement. They are due evenly within the second from at.
func (s *site) fillTimers(n int, at time.Time) {
	const perStatement = 5000
	var filling errgroup.Group
	filling.SetLimit(2)
	for from := 0; from < n; from += perStatement {
		filling.Go(func() error {
			var rows []string
			for i := from; i < min(n, from+perStatement); i++ {
				key, due := fmt.Sprintf("order-%08d", i), at.UnixMilli()+int64(i)*1000/int64(n)
				rows = append(rows, fmt.Sprintf("('bench', 'close', '%s', '%s', %d, '', '', 'waiting', %[3]d)", key, wire.NewTimerPart(key), due))
			}
			_, err := s.db.Exec("INSERT INTO nacron_timer (env, task_id, timer_key, part, at_time, params, trace, state, due) VALUES " + strings.Join(rows, ", "))
			return err
		})
	}
	must(0, filling.Wait())
	s.exec(map[string]string{"mysql": "ANALYZE TABLE", "postgres": "ANALYZE"}[s.server.Name] + " nacron_timer")
}

// worked is how many rows the handler has written. It is cheap enough to ask meanwhile, and too high after a rollback.
func (s *site) worked() int { return s.count("SELECT COALESCE(MAX(id), 0) FROM work") }

// drain waits until each of n timers or jobs has been worked once. The rate leaves out the first tenth, as a warm-up.
func (s *site) drain(n int) floor {
	const ofOrders = " FROM work WHERE task_id LIKE 'order-%'"
	s.await("the work has begun", func() int { return n/10 - s.worked() })
	before := s.worked()
	used := s.cpuDuring(func() {
		s.await("the work is nearly done", func() int { return n - s.worked() })
		s.await("the work is done", func() int { return n - s.count("SELECT COUNT(*)"+ofOrders) })
	})
	if rows, distinct := s.count("SELECT COUNT(*)"+ofOrders), s.count("SELECT COUNT(DISTINCT task_id)"+ofOrders); rows != n || distinct != n {
		s.t.Errorf("the promise is broken: %d were due, and %d have left %d rows", n, distinct, rows)
	}
	warm := s.count(fmt.Sprintf("SELECT due_us + late_us%s ORDER BY 1 LIMIT 1 OFFSET %d", ofOrders, n/10))
	took := time.Duration(s.count("SELECT MAX(due_us + late_us)"+ofOrders)-warm) * time.Microsecond
	return floor{int(float64(n-n/10) / took.Seconds()), used.per(n - before).total()}
}

// fireBacklog has the timers wait behind a pause until all are set.
func (r *rig) fireBacklog(t *testing.T, method string, n int) (f floor) {
	t.Run(method, func(t *testing.T) {
		site := r.newSite(t)
		site.startTimers(method, false)
		site.fillTimers(n, time.Now())
		site.publish("", []string{timerTask(method, true)})
		defer site.profile(*measured / 2)()
		f = site.drain(n)
		site.logFailures()
	})
	return f
}

// logFailures tells of attempts that were wasted, which a rate alone would hide.
func (s *site) logFailures() {
	rows := must(s.db.Query("SELECT COUNT(*), failure, error FROM nacron_attempt WHERE failure <> '' GROUP BY failure, error"))
	defer rows.Close()
	for rows.Next() {
		var n int
		var failure, text string
		must(0, rows.Scan(&n, &failure, &text))
		s.t.Logf("%d attempts were %s: %s", n, failure, text)
	}
	must(0, rows.Err())
}

// backlog is as many as a share of the floor gets through in a window.
func (f floor) backlog(share float64) int {
	return scaled(int(share * float64(f.rate) * measured.Seconds()))
}

func (f floor) and(other floor) floor {
	return floor{(f.rate + other.rate) / 2, (f.cpu + other.cpu) / 2}
}

func (s *suite) measureTimers(t *testing.T) {
	before := s.runFloor(t, s.workers, floorFor())
	for _, way := range []struct {
		name, method string
		share        float64
	}{{"one to a transaction", singly, 0.5}, {"through HandleMany", inGroup, 2.5}} {
		fired := s.fireBacklog(t, way.method, before.backlog(way.share))
		after := s.runFloor(t, s.workers, floorFor())
		f := before.and(after)
		s.report(t, "timers a second, "+way.name, "%d, or %.2f of a floor of %d; %s of CPU each, and the floor %s",
			fired.rate, float64(fired.rate)/float64(f.rate), f.rate, ms(fired.cpu), ms(f.cpu))
		before = after
	}
}

// measureRiver gives River the better of two numbers of workers, and Nacron its defaults.
func (s *suite) measureRiver(t *testing.T) {
	r, river := s.onPostgres(t), build(t, "river", "")
	f := r.runFloor(t, 32, floorFor())
	n, best, bestWorkers := f.backlog(0.25), 0, 0
	fired := r.fireBacklog(t, singly, n)
	for _, workers := range []int{32, 128} {
		t.Run(fmt.Sprint("River with ", workers), func(t *testing.T) {
			site := r.newSite(t)
			testproc.Start(t, "River", nil, river, "-dsn", site.dsn, "-jobs", fmt.Sprint(n), "-workers", fmt.Sprint(workers)).Await("serving")
			if rate := site.drain(n).rate; rate > best {
				best, bestWorkers = rate, workers
			}
		})
	}
	s.report(t, "timers a second on PostgreSQL, one to a transaction", "%d, or %.2f times River's %d with %d workers; the floor is %d",
		fired.rate, float64(fired.rate)/float64(best), best, bestWorkers, f.rate)
}

// caller sets timers from this process, so that the executor which fires them has to find them by itself.
type caller struct {
	db   *gorm.DB
	exec *executor.Executor
}

func (s *site) caller() caller {
	db := must(gorm.Open(s.server.Dialector(s.dsn), &gorm.Config{Logger: logger.Discard}))
	s.t.Cleanup(func() { _ = must(db.DB()).Close() })
	return caller{db, must(executor.New(executor.Config{Env: "bench", DB: db, LocalOnly: true, Service: "shop", Logger: slog.New(slog.DiscardHandler)}))}
}

// observeTimers has 100 timers come due evenly in each second. Each is set in a transaction of its own, 2 s before.
func (s *site) observeTimers() window {
	const rate, lead = 100, 2 * time.Second
	c, first := s.caller(), time.Now().Truncate(time.Second).Add(lead+time.Second)
	var setting errgroup.Group
	for i := range rate * int((*warmUp + *measured).Seconds()) {
		at := first.Add(time.Duration(i) * time.Second / rate)
		time.Sleep(time.Until(at.Add(-lead)))
		setting.Go(func() error {
			return c.db.Transaction(func(tx *gorm.DB) error {
				return c.exec.Schedule(tx, executor.Timer{Task: "close", Key: fmt.Sprint("new-", i), At: at})
			})
		})
	}
	must(0, setting.Wait())
	w := s.expectAll(s.read(first.Add(*warmUp), *measured, rate*int(measured.Seconds())))
	if len(w.late) > 0 && w.late[0] < 0 {
		s.t.Errorf("a timer has fired %s early", ms(-w.late[0]))
	}
	return w
}

func (s *suite) measureTimerLateness(t *testing.T) {
	site := s.newSite(t)
	site.startTimers(singly, true)
	s.report(t, "lateness of timers, 100 a second, p50 / p99", "%s", site.observeTimers())

	m := site.meter(0)
	c := site.caller()
	must(0, c.db.Transaction(func(tx *gorm.DB) error {
		before := m.RoundTrips.Load()
		err := c.exec.Schedule(tx, executor.Timer{Task: "close", Key: "counted", At: time.Now().Add(time.Hour)})
		s.report(t, "round trips that Schedule adds to a transaction", "%d", m.RoundTrips.Load()-before)
		return err
	}))
}

func (s *suite) scaleWaiting(t *testing.T) {
	for _, n := range []int{scaled(10_000), scaled(10_000_000)} {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			site := s.newSite(t)
			e := site.startTimers(singly, true)
			site.fillTimers(n, time.Now().AddDate(1, 0, 0))
			time.Sleep(3 * *warmUp) // the database is still writing them out
			quiet := site.cpuDuring(func() { site.sleepProfiled(time.Now().Add(*measured)) })
			w := site.observeTimers()
			memory, _ := e.memory()
			share := func(d time.Duration) float64 { return 100 * d.Seconds() / measured.Seconds() }
			s.report(t, fmt.Sprintf("%d timers waiting", n), "idle, %.1f%% of a core for ours and %.1f%% for MySQL; then at 100 a second %s; the executor has %.0f MB",
				share(quiet.programs), share(quiet.mysql), w, memory)
		})
	}
}

// measureMillion fires them one to a transaction for a window, which is the harder on the slots, and the rest in groups.
func (s *suite) measureMillion(t *testing.T) {
	const rate = 100
	n, site, others := scaled(1_000_000), s.newSite(t), tasks(rate, everySecond)
	site.startTimers(singly, false, others...)
	site.fillTimers(n, time.Now())
	from := time.Now().Truncate(time.Second).Add(time.Second)
	site.publish("", append(others, timerTask(singly, true)))
	site.sleepProfiled(from.Add(*measured))
	site.publish("", append(others, timerTask(inGroup, true)))
	site.drain(n)
	length := time.Since(from).Truncate(time.Second)
	w := site.expectAll(site.readOf("task-%", from, length, rate*int(length.Seconds())))
	s.report(t, fmt.Sprintf("%d timers due in one second", n), "each fired once, within %.0f s; 100 other tasks meanwhile had %s, and at most %s",
		length.Seconds(), w, ms(w.percentile(100)))
}
