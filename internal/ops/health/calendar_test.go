package health

import (
	"testing"
	"time"
)

func TestACalendarIsAConcernFrom30DaysBefore(t *testing.T) {
	const calendar = "every: 1h, timezone: Asia/Shanghai, calendar: {validUntil: 2027-01-31}"
	for _, c := range []struct{ fields, now, want string }{
		{calendar, "2026-12-31T23:59:59+08:00", ""},
		{calendar, "2027-01-01T00:00:00+08:00", "calendar calendar_ending"},
		{calendar, "2027-01-31T23:59:59+08:00", "calendar calendar_ending"},
		{calendar, "2027-02-01T00:00:00+08:00", "calendar calendar"},
		{calendar + ", enabled: false", "2027-02-01T00:00:00+08:00", ""},
		{calendar + ", endAt: 2027-01-20T23:59:59", "2027-02-01T00:00:00+08:00", ""},
		{"every: 1h, calendar: {holidays: [2027-01-01]}", "2027-02-01T00:00:00+08:00", ""},
	} {
		now, err := time.Parse(time.RFC3339, c.now)
		if got := tell(Of(&Facts{Task: taskWith(t, c.fields), Now: now.UnixMilli(), Zone: time.UTC})); err != nil || got != c.want {
			t.Errorf("%+v gave %q, %v", c, got, err)
		}
	}
}
