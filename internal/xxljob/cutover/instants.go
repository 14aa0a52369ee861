package cutover

import (
	"slices"
	"time"
)

const (
	// onTime is how long after its instant an admin that is in good health writes a run's row.
	onTime = 10 * time.Second
	// unsureFor is how long before its last sign of life an admin may have taken up work that it has not done.
	unsureFor = 30 * time.Second
	// maxInstants is more than a job has in the longest rehearsal.
	maxInstants = 3_000_000
)

// instants returns up to most of a job's instants from one time on, and before another. A fixed rate has the phase that
// the admin last gave it.
func instants(j job, from, before time.Time, most int) (all []time.Time) {
	for at := firstFrom(j, from); !at.IsZero() && at.Before(before) && len(all) < most; at = firstFrom(j, at.Add(time.Second)) {
		all = append(all, at)
	}
	return all
}

// firstFrom returns the zero time if the schedule has ended.
func firstFrom(j job, from time.Time) time.Time {
	if every := j.Task.Every; every != 0 {
		at := j.Next.Add(from.Sub(j.Next) / every * every)
		if at.Before(from) {
			return at.Add(every)
		}
		return at
	}
	return j.Instants.Next(from.Add(-time.Nanosecond))
}

// match gives each row to the latest cause that has none yet and is at most late before it. Both are in order. It
// returns the places of the causes and of the rows that are left over.
func match(causes, rows []time.Time, late time.Duration) (unanswered, uncaused []int) {
	next := 0
	for i, at := range rows {
		for ; next < len(causes) && !causes[next].After(at); next++ {
			unanswered = append(unanswered, next)
		}
		if n := len(unanswered); n > 0 && at.Sub(causes[unanswered[n-1]]) <= late {
			unanswered = unanswered[:n-1]
		} else {
			uncaused = append(uncaused, i)
		}
	}
	for ; next < len(causes); next++ {
		unanswered = append(unanswered, next)
	}
	return unanswered, uncaused
}

// timesOf returns, in order, when the runs of some kinds were sent. The shards of a run count once.
func timesOf(rows []row, kinds ...kind) (times []time.Time) {
	for _, r := range rows {
		if r.shard == 0 && slices.Contains(kinds, r.kind) {
			times = append(times, r.at)
		}
	}
	slices.SortFunc(times, time.Time.Compare)
	return times
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// firstOwed returns the first instant of a job that the admin has certainly not sent, nor any later one. That is Next,
// unless the admin was killed with runs that it had taken up. The doubtful instants are earlier ones that seem to have
// no row. rows are the job's, and oldest is when the whole log begins.
func firstOwed(j job, rows []row, oldest, lastSign time.Time) (first time.Time, doubtful []time.Time) {
	from := lastSign.Add(-unsureFor)
	if j.Last.IsZero() || j.Last.Before(from) || !j.Last.Before(j.Next) {
		return j.Next, nil
	}
	taken := []time.Time{j.Last}
	regular := firstFrom(j, j.Last).Equal(j.Last) && firstFrom(j, j.Last.Add(time.Second)).Equal(j.Next)
	if regular { // and not after a late run, from which the admin counts anew
		taken = instants(j, later(from, j.Last.Add(-2*unsureFor)), j.Next, maxInstants)
	}
	sent := timesOf(rows, scheduled, misfired, untold)
	// A row is never older than its instant. But in a log that has just been cleared, the lack of one proves nothing.
	certain := regular && !oldest.IsZero() && oldest.Before(from)
	unanswered, _ := match(taken, sent, time.Minute)
	first = j.Next
	for _, i := range slices.Backward(unanswered) {
		switch at := taken[i]; {
		case len(sent) == 0 && !at.Equal(j.Last) && at.Before(lastSign): // the job may have been started since
		case certain && (len(sent) == 0 || at.After(sent[len(sent)-1])):
			first = at
		case len(sent) == 0 || at.After(sent[0]):
			doubtful = append(doubtful, at)
		}
	}
	slices.Reverse(doubtful)
	return first, doubtful
}

// unmade returns the job's instants, from one time on and before the admin was back, that have no row. It matches those
// until now too, or their rows would be taken for the earlier ones'.
func unmade(j job, rows []row, from, back, now time.Time) (missed []time.Time) {
	due := instants(j, from, now, maxInstants)
	unanswered, _ := match(due, timesOf(rows, scheduled, misfired, untold), now.Sub(from)+onTime)
	for _, i := range unanswered {
		if due[i].Before(back) {
			missed = append(missed, due[i])
		}
	}
	return missed
}
