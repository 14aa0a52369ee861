//go:build bench && linux

package bench

import (
	"fmt"
	"slices"
	"time"
)

// window is what became of the runs that were due in a stretch of time.
type window struct {
	// Only a run that succeeded has a row. One that has none once the backlog is gone is lost.
	due, lost, doubled int
	// late is sorted.
	late []time.Duration
	// lastStart is that of the run that started last.
	lastStart time.Time
	cpu       cpu
}

func (w window) percentile(p int) time.Duration {
	if len(w.late) == 0 {
		return 0
	}
	return w.late[(len(w.late)*p+99)/100-1]
}

// holds says whether the load is sustained.
func (w window) holds() bool { return w.due > 0 && w.lost == 0 && w.percentile(99) < time.Second }

func (w window) String() string {
	return fmt.Sprintf("%d runs, %d lost, %d doubled, late by %s / %s", w.due, w.lost, w.doubled, ms(w.percentile(50)), ms(w.percentile(99)))
}

func ms(d time.Duration) string {
	if d >= time.Second {
		return fmt.Sprintf("%d ms", d.Milliseconds())
	}
	return fmt.Sprintf("%.4g ms", float64(d.Microseconds())/1000)
}

// observe measures the next whole seconds, in each of which that many runs are due.
func (s *site) observe(perSecond int, length time.Duration) window {
	from := time.Now().Add(1100 * time.Millisecond).Truncate(time.Second)
	return s.observeFrom(from, length, perSecond*int(length.Seconds()))
}

func (s *site) observeFrom(from time.Time, length time.Duration, due int) window {
	const quietMoment = 50 * time.Millisecond // before a second's runs
	time.Sleep(time.Until(from.Add(-quietMoment)))
	used := s.cpuDuring(func() { s.sleepProfiled(from.Add(length - quietMoment)) })
	w := s.read(from, length, due)
	w.cpu = used
	return w
}

// read waits for the window's runs for as long as more of them arrive. On a hasty site, it waits a second.
func (s *site) read(from time.Time, length time.Duration, due int) window {
	return s.readOf("%", from, length, due)
}

// readOf is read for the tasks or timers' keys that are LIKE the pattern.
func (s *site) readOf(pattern string, from time.Time, length time.Duration, due int) window {
	const within = " FROM work WHERE due_us >= ? AND due_us < ? AND task_id LIKE ?"
	bounds := []any{from.UnixMicro(), from.Add(length).UnixMicro(), pattern}
	for done, progressAt := 0, time.Now(); done < due && time.Since(progressAt) < 20*time.Second; {
		time.Sleep(time.Second)
		if n := s.count("SELECT COUNT(*)"+within, bounds...); n > done {
			done, progressAt = n, time.Now()
		}
		if s.hasty {
			break
		}
	}
	w := window{due: due}
	rows := must(s.db.Query("SELECT COUNT(*), due_us, MIN(late_us)"+within+" GROUP BY task_id, due_us", bounds...))
	defer rows.Close()
	for rows.Next() {
		var copies, dueUs, lateUs int64
		must(0, rows.Scan(&copies, &dueUs, &lateUs))
		w.doubled, w.late = w.doubled+int(copies)-1, append(w.late, time.Duration(lateUs)*time.Microsecond)
		if start := time.UnixMicro(dueUs + lateUs); start.After(w.lastStart) {
			w.lastStart = start
		}
	}
	must(0, rows.Err())
	slices.Sort(w.late)
	if w.lost = due - len(w.late); w.doubled > 0 || w.lost < 0 {
		s.t.Errorf("the promise is broken: %s", w)
	}
	return w
}
