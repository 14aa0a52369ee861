package tasklist

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/task"
)

func withDefaults(defaults, own string) string {
	return "defaults: {executorService: s, executorMethod: m, " + defaults + "}\ntasks:\n- {taskId: a, " + own + "}"
}

func TestACronMayNameItsZoneOrAnInterval(t *testing.T) {
	const tokyo = "cron: '30 4 * * *', timezone: Asia/Tokyo"
	for _, c := range []struct{ defaults, own, means string }{
		{"", "cron: 'CRON_TZ=Asia/Tokyo 30 4 * * *'", tokyo},
		{"", `cron: 'tz="Asia/Tokyo"  30 4 * * *', timezone: Asia/Tokyo`, tokyo},
		{"timezone: UTC", "cron: 'TZ=Asia/Tokyo 30 4 * * *'", tokyo},
		{"cron: 'TZ=Asia/Tokyo 30 4 * * *'", "", tokyo},
		{"cron: 'TZ=Asia/Tokyo @daily'", "cron: '@hourly'", "cron: '@hourly'"},
		{"cron: 'TZ=Asia/Tokyo @every 5s'", "fixedDelay: 1m", "fixedDelay: 1m"},
		{"", "cron: 'TZ=Asia/Tokyo @daily', startAt: 2027-01-01", "cron: '@daily', timezone: Asia/Tokyo, startAt: 2027-01-01"},
		{"", "cron: '@every 90s'", "every: 90s"},
		{"every: 1h", "cron: '@EVERY 1H30M'", "every: 90m"},
		{"cron: '@every 1h'", "every: 5s", "every: 5s"},
		{"cron: '@every 1h'", "cron: '@hourly'", "cron: '@hourly'"},
		{"", "cron: 'TZ=UTC @every 1d', calendarDay: 1", "every: 1d, timezone: UTC, calendarDay: 1"},
	} {
		got, want := usable(t, withDefaults(c.defaults, c.own)), usable(t, withDefaults("", c.means))
		if diff := cmp.Diff(task.Tasks(want.Tasks), task.Tasks(got.Tasks)); diff != "" || len(got.Tasks) != 1 {
			t.Errorf("%s under %s: %v\n%s", c.own, c.defaults, got.Problems, diff)
		}
	}
	for own, want := range map[string]string{
		"timezone: UTC, cron: 'CRON_TZ=Asia/Tokyo @daily'": `timezone is "UTC", but cron names the zone "Asia/Tokyo"`,
		"timezone: UTC":                `timezone is "UTC", but cron names the zone "Asia/Seoul"`,
		"cron: 'TZ=Tokyo @daily'":      `did you mean "Asia/Tokyo"?`,
		"cron: 'TZ=UTC'":               "found 0",
		"cron: '@every 90'":            "has no unit",
		"cron: '@every'":               "not a duration",
		"cron: '@every 1s', every: 1s": "cannot be combined",
	} {
		wantOneFault(t, withDefaults("cron: 'TZ=Asia/Seoul @daily'", own), 3, want)
	}
}

func TestANumberedWeekdayIsNamed(t *testing.T) {
	for cron, want := range map[string]string{
		"0 0 1 ? * 1":       `1 is Sunday, as in Quartz and XXL-JOB; Spring reads such a number as the day after. Write "SUN"`,
		"0 0 1 ? * 2-6":     `2 is Monday, and 6 is Friday, as in Quartz and XXL-JOB; Spring reads such a number as the day after. Write "MON-FRI"`,
		"0 0 1 ? * 6#3,7L":  `Write "FRI#3,SATL"`,
		"0 0 1 ? * 02/2 *":  `Write "MON/2"`,
		"0 1 * * 1,7":       `"1,7", 1 is Monday, and 7 is Sunday`,
		"0 0 1 * * 0,6":     "0 is Sunday, and 6 is Saturday",
		"0 0 9 * * 1-7":     "every day",
		"0 0 1 ? * FRI#3":   "",
		"0 0 1 ? * MON/2":   "",
		"0 0 1 1 1 ? 2030":  "",
		"@weekly":           "",
		"0 0 1 ? * MON-FRI": "",
	} {
		note := WeekdayNote(&good(t, withDefaults("timezone: UTC", "cron: '"+cron+"'"))[0])
		if (note == nil) != (want == "") || !strings.Contains(fmt.Sprint(note), want) {
			t.Errorf("%s: got %v, want %s", cron, note, want)
		}
	}
}

func TestAnIntervalThatMissesLocalMidnightSaysSo(t *testing.T) {
	now := instant(t, "2027-01-31T12:00:00Z").In(time.UTC)
	for own, want := range map[string]string{
		"every: 1d":                            `every: 1d counts from midnight UTC, so it fires at 08:00 in Asia/Shanghai, and not at 00:00; for local midnight, write cron: "0 0 0 * * ?"`,
		"every: 6h":                            `at 02:00 in Asia/Shanghai, and not at 00:00; for local midnight, write cron: "0 0 0/6 * * ?"`,
		"every: 7d":                            "write startAt: 2027-02-01T00:00:00+08:00",
		"every: 1d, timezone: America/Chicago": "at 18:00",
		"every: 1h, timezone: Asia/Kolkata":    "at 00:30",
		"every: 4h":                            "",
		"every: 7h":                            "",
		"every: 1d, timezone: UTC":             "",
		"every: 1d, startAt: 2027-01-01 08:00": "",
	} {
		warning := MidnightWarning(&good(t, withDefaults("timezone: Asia/Shanghai", own))[0], now)
		if (warning == nil) != (want == "") || !strings.Contains(fmt.Sprint(warning), want) {
			t.Errorf("%s: got %v, want %s", own, warning, want)
		}
	}
}
