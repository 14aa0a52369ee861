package cutover

import (
	"fmt"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

var noon = time.Date(2027, 1, 1, 12, 0, 0, 0, time.UTC)

func second(n int) time.Time { return noon.Add(time.Duration(n) * time.Second) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func cronJob(expr string, last, next int) job {
	return job{Task: task.Task{Cron: expr}, Instants: must(schedule.Cron(expr, time.UTC)), Last: second(last), Next: second(next)}
}

func rowsAt(k kind, seconds ...int) (rows []row) {
	for _, n := range seconds {
		rows = append(rows, row{at: second(n), kind: k})
	}
	return rows
}

// The admin's last sign of life is at noon.
func TestOnlyARunThatWasCertainlyNotSentIsOwed(t *testing.T) {
	const day = 86400
	even, daily := cronJob("0/2 * * * * ?", 4, 6), cronJob("3 0 12 * * ?", 3, day+3)
	rate := func(last, next int) job {
		return job{Task: task.Task{Every: 7 * time.Second}, Last: second(last), Next: second(next)}
	}
	started := daily
	started.Last = time.Time{}
	for name, c := range map[string]struct {
		job           job
		rows          []row
		oldest, first int
		doubtful      string
	}{
		"stopped cleanly":                   {even, rowsAt(scheduled, -2, 0, 2, 4), -day, 6, "[]"},
		"killed with two taken up":          {even, rowsAt(scheduled, -4, -2, 0), -day, 2, "[]"},
		"killed as it was sending":          {even, append(rowsAt(scheduled, -2, 0), rowsAt(untold, 2)...), -day, 4, "[]"},
		"a late row may be the next run's":  {even, rowsAt(scheduled, -4, 0), -day, 2, "[-2]"},
		"a run by hand is not the schedule": {daily, rowsAt(byHand, 3), -day, 3, "[]"},
		"a daily run that was sent":         {daily, rowsAt(scheduled, 3), -day, day + 3, "[]"},
		"a daily run that was not":          {daily, nil, -day, 3, "[]"},
		"a log that has just been cleared":  {daily, nil, -1, day + 3, "[3]"},
		"a run that it dropped long ago":    {cronJob("0 0 9 * * ?", -3*3600, 21*3600), nil, -day, 21 * 3600, "[]"},
		"a job that has just been started":  {started, nil, -day, day + 3, "[]"},
		"a misfire that it has made up":     {cronJob("50 59 11 * * ?", -10, day-10), rowsAt(misfired, 0), -day, day - 10, "[]"},
		"a rate":                            {rate(3, 10), rowsAt(scheduled, -11, -4), -day, 3, "[]"},
		"a rate that was late":              {rate(-2, 7), rowsAt(scheduled, -9, 0), -day, 7, "[]"},
	} {
		first, doubtful := firstOwed(c.job, c.rows, second(c.oldest), noon)
		seconds := []float64{}
		for _, at := range doubtful {
			seconds = append(seconds, at.Sub(noon).Seconds())
		}
		if !first.Equal(second(c.first)) || fmt.Sprint(seconds) != c.doubtful {
			t.Errorf("%s: owed from %v with doubts of %v, want %ds and %s", name, first.Sub(noon), seconds, c.first, c.doubtful)
		}
	}
}

func TestWhyAJobWasFiredIsReadInEachLanguage(t *testing.T) {
	for message, want := range map[string]kind{
		"任务触发类型：Cron触发<br>api": scheduled, "type：Cron trigger": scheduled, "类型：父任务触发": child, "類型：父任務觸發": child,
		"type：Parent job": child, "类型：失败重试触发": retry, "類型：重試": retry, "类型：API触发": byAPI, "类型：手动触发<br>cron": byHand,
		"类型：调度过期补偿": misfired, "type：Misfire": misfired, "": untold, "Auslöser: Zeitplan": untold,
	} {
		if got := kindOf(message); got != want {
			t.Errorf("%q is of the kind %d, want %d", message, got, want)
		}
	}
}

func TestTheWayBackListsEachRunThatTheStartingAdminHasDropped(t *testing.T) {
	j, rows := cronJob("0/2 * * * * ?", 0, 0), rowsAt(scheduled, 10, 12, 14, 16)
	for want, rows := range map[int][]row{5: rows, 4: append(rowsAt(misfired, 9), rows...)} {
		if missed := unmade(j, rows, noon, second(11), second(19)); len(missed) != want || !missed[0].Equal(noon) {
			t.Errorf("got %v, want %d from noon", missed, want)
		}
	}
}
