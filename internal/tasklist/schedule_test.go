package tasklist

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
)

// nationalDay has two lines, so that the entries of a listOf after it start on line 5.
const nationalDay = "calendars:\n  cn: {holidays: [2025-10-01..2025-10-08], workdays: [2025-09-28, 2025-10-11], validUntil: 2025-12-31}\n"

// unscheduled is a list of one task, on line 5, with no default schedule.
func unscheduled(fields string) string {
	return nationalDay + "defaults: {executorService: s, executorMethod: m, timezone: Asia/Shanghai}\ntasks:\n- {taskId: a, " + fields + "}"
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	at, err := time.Parse(time.RFC3339, text)
	if err != nil {
		t.Fatal(err)
	}
	return at
}

func wantOneFault(t *testing.T, text string, line int, message string) {
	t.Helper()
	list := usable(t, text)
	if p := list.Problems; len(list.Tasks) != 0 || len(p) != 1 || p[0].Warning || p[0].Line != line || !strings.Contains(p[0].Message, message) {
		t.Errorf("%.300s:\n got %v\nwant line %d: %s", text, p, line, message)
	}
}

func TestSchedules(t *testing.T) {
	for typed, want := range map[string]string{
		"every: 90m":                      "09-27 00:30, 09-27 02:00, 09-27 03:30",
		"every: 7h, startAt: 2025-10-01":  "10-01 00:00, 10-01 07:00, 10-01 14:00",
		"at: 2025-10-01 09:30":            "10-01 09:30",
		"fixedDelay: 1m":                  "",
		"":                                "",
		"cron: '0 9 * * *', calendar: cn": "09-28 09:00, 09-29 09:00, 09-30 09:00, 10-09 09:00, 10-10 09:00, 10-11 09:00, 10-13 09:00",
		"every: 1d, calendar: cn":         "09-28 08:00, 09-29 08:00, 09-30 08:00, 10-09 08:00",
		"cron: '0 9 * * *', calendar: cn, calendarDay: 3":      "10-11 09:00, 11-05 09:00, 12-03 09:00, 01-05 09:00",
		"cron: '0 9 * * *', calendar: cn, calendarDay: -3":     "09-28 09:00, 10-29 09:00",
		"cron: '0 9 * * *', calendarDay: 1":                    "10-01 09:00, 11-03 09:00",
		"cron: '0 9 * * *', calendar: {holidays: [2025/9/29]}": "09-30 09:00",
	} {
		list := usable(t, unscheduled(typed))
		if len(list.Problems) > 0 {
			t.Fatalf("%s: %v", typed, list.Problems)
		}
		wantRoundTrip(t, task.Tasks(list.Tasks))
		s, err := list.Tasks[0].Task().Schedule(time.UTC)
		var got []string
		for at := s.Next(instant(t, "2025-09-27T00:00:00+08:00")); !at.IsZero() && len(got) < 10; at = s.Next(at) {
			got = append(got, at.Format("01-02 15:04"))
		}
		if all := strings.Join(got, ", "); err != nil || (all != want && (len(got) < 10 || !strings.HasPrefix(all, want+","))) {
			t.Errorf("%s:\n got %s, %v\nwant %s", typed, all, err, want)
		}
	}
}

func TestScheduleFaults(t *testing.T) {
	for typed, want := range map[string]string{
		"every: 999ms":                  "not between 1s",
		"fixedDelay: 5":                 "has no unit",
		"at: 2027-01-31":                "2027-01-31T09:00:00",
		"at: ''":                        "it is empty",
		"at: 2027-01-31T09:00:00.0001Z": "millisecond",
		"every: 1s, startAt: 2027-01-31T09:00:00.0001Z": "millisecond",
		"at: 2027-01-31 09:00, timezone: ''":            "has no offset",
		"cron: '@daily', every: 1h":                     "cron and every cannot be combined",
		"fixedDelay: 1h, calendar: cn":                  "calendar needs cron or every, and this task has fixedDelay",
		"at: 2027-01-31 09:00, calendarDay: 1":          "calendarDay needs cron or every, and this task has at",
		"calendar: cn":                                  "has no schedule",
		"every: 1h, calendar: CN":                       `did you mean "cn"?`,
		"every: 1h, calendar: germany":                  `define it under`,
		"every: 1h, calendar: [2027-01-01]":             "found a list",
		"every: 1h, calendar: {holiday: []}":            `did you mean "holidays"?`,
		"every: 1h, calendarDay: 0":                     "from 1 to 31",
		"every: 1h, calendarDay: -32":                   "to -31",
	} {
		wantOneFault(t, unscheduled(typed), 5, want)
	}
}

func TestScheduleWarnings(t *testing.T) {
	for typed, want := range map[string]string{
		"every: 1h, calendar: cn, timezone: ''":               "set timezone",
		"cron: '0 0/5 * * * ?', calendarDay: 1, timezone: ''": "set timezone",
		"cron: '0 9 * * SAT', calendar: {}":                   "can never fire",
		"every: 1s, calendarDay: 24":                          "can never fire",
		"at: 2027-01-31 09:00, startAt: 2027-02-01":           "between startAt and endAt",
	} {
		if p := usable(t, unscheduled(typed)).Problems; len(p) != 1 || !p[0].Warning || !strings.Contains(p[0].Message, want) {
			t.Errorf("%s: got %v, want %q", typed, p, want)
		}
	}
}

func TestOwnScheduleReplacesTheDefault(t *testing.T) {
	kinds := []string{"cron: '@daily'", "every: 1h", "fixedDelay: 1h", "at: 2027-01-31 09:00"}
	for _, inherited := range kinds {
		for _, own := range kinds {
			text := unscheduled(own)
			got, want := good(t, strings.Replace(text, "defaults: {", "defaults: {"+inherited+", ", 1)), good(t, text)
			if fmt.Sprint(got) != fmt.Sprint(want) {
				t.Errorf("%s under %s: got %v", own, inherited, got)
			}
		}
	}
	wantUnusable(t, "tasks: []\ndefaults: {every: 1h, fixedDelay: 1h}", 2, "at most one schedule")

	text := strings.Replace(unscheduled("fixedDelay: 1h"), "defaults: {", "defaults: {calendar: cn, ", 1)
	wantOneFault(t, text, 5, `"calendar: null"`)
	good(t, strings.Replace(text, "fixedDelay", "calendar: null, fixedDelay", 1))
}

func TestBadCalendarRejectsOnlyItsTasks(t *testing.T) {
	years := ""
	for year := 2030; year < 2042; year++ {
		years += fmt.Sprintf("%d-01-01..%[1]d-12-30,", year)
	}
	for typed, want := range map[string]string{
		"{holidays: [2027-02-30]}":                                     "not a date that exists",
		"{holidays: [2027-02-06~2027-02-12]}":                          "a range is like",
		"{holidays: [2027-02-06..02-12]}":                              `"02-12" is not a date`,
		"{holidays: [2027-02-12..2027-02-06]}":                         "ends before it starts",
		"{holidays: [2027-02-06..2028-02-12]}":                         "check its years",
		"{holidays: [2027-02-06..2027-02-12], workdays: [2027-02-07]}": "2027-02-07 is in both",
		"{holidays: 2027-02-06}":                                       "expected a list",
		"{holidays: [], holidays: []}":                                 "also on line 3",
		"{holidays: [" + years + "]}":                                  "the limit is 4000",
		"{validUntil: 2027-12-31 23:59}":                               "validUntil",
		"[2027-02-06]":                                                 "found a list",
		"":                                                             "found nothing",
	} {
		head := nationalDay + "  bad: " + typed + "\ndefaults: {executorService: s, executorMethod: m, every: 1h, timezone: UTC, calendar: bad}\n"
		wantOneFault(t, head+"tasks: []", 3, want)
		list := usable(t, head+"tasks: [{taskId: a}, {taskId: b, calendar: cn}]")
		if describe(task.Tasks(list.Tasks)) != "b=" || fmt.Sprint(list.Rejected) != "[a]" || !strings.Contains(list.Problems[1].Message, "on line 3") {
			t.Errorf("%s: got %+v", typed, list)
		}
	}
	wantOneFault(t, nationalDay+"  cn: {}\ntasks: []", 3, "also on line 2")
	wantUnusable(t, "tasks: []\ncalendars: [cn]", 2, "found a list")
}

func TestCalendarWarning(t *testing.T) {
	for _, c := range []struct{ fields, now, want string }{
		{"", "2025-11-30T23:59:59+08:00", ""},
		{"", "2025-11-30T16:00:00Z", `calendar "cn" runs out after 2025-12-31`},
		{"", "2025-12-31T23:59:59+08:00", "runs out"},
		{"", "2025-12-31T16:00:00Z", "ran out"},
		{"enabled: false", "2026-01-01T00:00:00Z", ""},
		{"endAt: 2025-12-31 23:59", "2025-12-30T00:00:00Z", ""},
		{"endAt: 2026-01-01 00:00", "2025-12-30T00:00:00Z", "runs out"},
	} {
		got := good(t, unscheduled("every: 1h, calendar: cn, "+c.fields))[0].CalendarWarning(instant(t, c.now))
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

func TestCalendarsOfOneNameSurviveTheRoundTrip(t *testing.T) {
	old := good(t, nationalDay+listOf("taskId: a, calendar: cn"))
	list := usable(t, "calendars: {cn: {holidays: [2026-01-01]}, calendar-3: {}}\n"+listOf("taskId: a, x: 1", "taskId: b, calendar: cn",
		"taskId: c, calendar: calendar-3", "taskId: d, calendar: {}", "taskId: e, calendar: {name: 'a, b'}")).Keep(task.Defs(old...))
	if len(list.Tasks) != 5 {
		t.Fatalf("got %+v", list)
	}
	wantRoundTrip(t, task.Tasks(list.Tasks))
}

func TestTasksShareACalendar(t *testing.T) {
	tasks := good(t, nationalDay+listOf("taskId: a, calendar: cn", "taskId: b, calendar: cn",
		"taskId: c, calendar: {holidays: [2027-01-01]}", "taskId: d, calendar: {holidays: [2027-01-01]}"))
	if tasks[0].Calendar != tasks[1].Calendar || tasks[2].Calendar != tasks[3].Calendar {
		t.Error("a calendar was copied")
	}
	if data, err := json.Marshal(Document(task.Defs(tasks...))); err != nil || strings.Count(string(data), "2025-10-08") != 1 {
		t.Errorf("got %s, %v", data, err)
	}
	if n := testing.AllocsPerRun(10, func() { _, _ = tasks[0].Schedule(time.UTC) }); n > 1 {
		t.Errorf("Schedule allocates %v times", n)
	}
}
