package task

import (
	"testing"
	"time"
)

func TestCalendarEnd(t *testing.T) {
	for _, c := range []struct {
		zone, validUntil string
		day              int
		want             string
	}{
		{"Asia/Shanghai", "2025-12-31", 0, "2026-01-01T00:00:00+08:00"},
		{"", "2025-12-30", 3, "2025-12-31T00:00:00Z"},
		{"", "2025-12-31", -1, "2026-01-01T00:00:00Z"},
		{"", "2025-12-30", -1, "2025-12-01T00:00:00Z"}, // the 30th is the last working day if the 31st is a holiday
		{"America/Santiago", "2025-09-06", 0, "2025-09-07T01:00:00-03:00"},
		{"", "", 0, "0001-01-01T00:00:00Z"},
	} {
		task := Task{Timezone: c.zone, CalendarDay: c.day, Calendar: &Calendar{ValidUntil: c.validUntil}}
		if got := CalendarEnd(&task, time.UTC).Format(time.RFC3339); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
