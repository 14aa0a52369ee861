package task

import (
	"slices"
	"testing"
	"time"
)

func TestTheNextFireTimeOfAShiftedTaskIsWhenItIsDue(t *testing.T) {
	may := func(day, hour int) int64 { return time.Date(2027, 5, day, hour, 0, 0, 0, time.UTC).UnixMilli() }
	for _, c := range []struct {
		shift       Shift
		validUntil  string
		at, through int64
		next        []int64
	}{
		{ShiftEarlier, "", may(14, 8), may(14, 8), []int64{may(14, 9)}},
		{ShiftEarlier, "", may(14, 9), may(15, 9), []int64{may(31+15, 9)}},
		{ShiftLater, "", may(16, 0), may(15, 9) - 1, []int64{may(17, 9)}},
		{ShiftLater, "", may(17, 10), may(17, 10), []int64{may(31+15, 9)}},
		{ShiftLater, "2027-05-16", may(1, 0), may(1, 0), nil},
	} {
		pay := &Task{Cron: "0 0 9 15 * ?", CalendarShift: c.shift, Calendar: &Calendar{ValidUntil: c.validUntil}}
		if through, next := DueThrough(pay, time.UTC, c.at), FireTimes(pay, time.UTC, c.at, 1); through != c.through || !slices.Equal(next, c.next) {
			t.Errorf("%+v is due through %d, and next at %d", c, through, next)
		}
	}
}
