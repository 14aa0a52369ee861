package main

import (
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
)

func TestTypedTimes(t *testing.T) {
	for _, c := range []struct{ zone, text, want string }{
		{"", "2027-01-31T09:00:00.25+08:00", "2027-01-31T01:00:00.25Z 2027-01-31T01:00:00.25Z"},
		{"America/New_York", "2027-01-31 09:00Z", "2027-01-31T09:00:00Z 2027-01-31T09:00:00Z"},
		{"Asia/Shanghai", "2027-01-31 09:00", "2027-01-31T01:00:00Z 2027-01-31T01:00:00Z"},
		{"Asia/Shanghai", "2027-01-31T09:00:30", "2027-01-31T01:00:30Z 2027-01-31T01:00:30Z"},
		{"Asia/Shanghai", "2027-01-31", "2027-01-30T16:00:00Z 2027-01-31T15:59:59.999Z"},
		{"America/New_York", "2026-11-01", "2026-11-01T04:00:00Z 2026-11-02T04:59:59.999Z"},  // 25 hours
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04T03:00:00Z 2018-11-05T01:59:59.999Z"}, // no midnight
		{"America/New_York", "2026-03-08 02:30", "does not exist in America/New_York"},
		{"America/New_York", "2026-11-01 01:30", "write 2026-11-01T01:30:00-04:00 or 2026-11-01T01:30:00-05:00"},
		{"", "2027-01-31 09:00", "the task names no timezone"},
		{"UTC", "2027-02-30", "is not a time"},
		{"UTC", "yesterday", "is not a time"},
		{"UTC", "1970-01-01", "too early"},
	} {
		p, err := parsePeriod("--for", c.text, api.Schedule{Timezone: c.zone})
		got := formatInstant(p.first, time.UTC) + " " + formatInstant(p.last, time.UTC)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, c.want) {
			t.Errorf("%s in %q: got %s, want %s", c.text, c.zone, got, c.want)
		}
	}
}
