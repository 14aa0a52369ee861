package schedule

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func mustCron(t testing.TB, expr, zoneName string) Schedule {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Cron(expr, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// fires returns up to n instants after an RFC 3339 time, joined by commas.
func fires(t *testing.T, s Schedule, after string, n int) string {
	t.Helper()
	at, err := time.Parse(time.RFC3339, after)
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for at = s.Next(at); !at.IsZero() && len(got) < n; at = s.Next(at) {
		got = append(got, at.Format(time.RFC3339))
	}
	if len(got) == 0 {
		return "never"
	}
	return strings.Join(got, ",")
}

func vectors(t testing.TB, file string) (rows [][]string) {
	t.Helper()
	data, err := os.ReadFile("testdata/" + file)
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(data)) {
		if !strings.HasPrefix(line, "#") {
			rows = append(rows, strings.Split(strings.TrimRight(line, "\r\n"), "\t"))
		}
	}
	return rows
}

func TestVectors(t *testing.T) {
	for file, count := range map[string]int{"quartz.tsv": 249, "daylight-saving.tsv": 27} {
		rows := vectors(t, file)
		if len(rows) != count {
			t.Errorf("%s has %d rows, want %d", file, len(rows), count)
		}
		for _, row := range rows {
			expr, zone, after, want := row[0], row[1], row[2], row[3]
			if want == "invalid" {
				if _, err := Cron(expr, time.UTC); err == nil {
					t.Errorf("%q was accepted", expr)
				}
			} else if got := fires(t, mustCron(t, expr, zone), after, 5); got != want {
				t.Errorf("%q in %s after %s:\n got %s\nwant %s", expr, zone, after, got, want)
			}
		}
	}
}

func TestSpellingsOfOneSchedule(t *testing.T) {
	for quartz, others := range map[string][]string{
		"0 0 0 ? * SUN":      {"0 0 * * 0", "0 0 * * 7", "0 0 * * 7-0", "@weekly", "0 0 0 * * sun", "0 0 0 ? * 1", "0 0 0 * * 0", "0 0 */1 * 0"},
		"0 30 9 ? * MON-FRI": {"30 9 * * 1-5", "0 30 9 * * MON-FRI", "\t0\u300030\u00a09 ? * 2-6 *\n"},
		"0 0 0 ? * FRI-SUN":  {"0 0 * * 5-7", "0 0 * * 5-0", "0 0 * * fri-sun"},
		"0 0 0 ? * FRIL":     {"0 0 * * 5L", "0 0 0 * * FRIL"},
		"0 0 0 ? * SUN#2":    {"0 0 * * 7#2", "0 0 0 * * SUN#2"},
		"0 0 0 * * ?": {"@daily", "@MIDNIGHT", "0 0 0 * * *", "0 0 * * 0-7", "0 0 0 1-31,L-2 * ?",
			"0 0 0/24 * * ?", "0 */24 * * *", "0 0 0 * * 1-7", "0 0 0 * * 0-6", "0 0 0 * * 0-7", "0 0 0 * * 1/1", "0 0 0 * * 1,2,3,4,5,6,7"},
		"0 44 4 * * ?":          {"44 4-23/24 * * *", "0 44/60 4/24 * * ?"},
		"0 * * * * ?":           {"0/60 * * * * ?", "*/60 * * * * *"},
		"0 0 0 ? * SAT,SUN":     {"0 0 0 * * 0,6", "0 0 0 * * 6-0"},
		"0 0 * * * ?":           {"@hourly", "0 * * * *", "0 0/60 * * * ?", "*/60 * * * *", "0 0-59/60 * * * ?"},
		"0 0 0 1 * ?":           {"@monthly", "0 0 0 1 * *", "0 0 0 1 * */1"},
		"0 0 0 1 1 ?":           {"@yearly", "@annually"},
		"0 0 0 1 1,4,7,10 ?":    {"0 0 0 1 JAN/3 ?"},
		"0 0 0 ? * MON,WED,FRI": {"0 0 0 ? * MON-FRI/2", "0 0 0 * * MON-FRI/2"},
		"0 0 0 LW * ?":          {"0 0 0 L-0W * ?"},
	} {
		const after = "2030-01-01T00:00:00Z"
		want := fires(t, mustCron(t, quartz, "UTC"), after, 40)
		for _, expr := range others {
			if got := fires(t, mustCron(t, expr, "UTC"), after, 40); got != want {
				t.Errorf("%q differs from %q:\n got %s\nwant %s", expr, quartz, got, want)
			}
		}
	}
}

func TestEdges(t *testing.T) {
	for _, c := range []struct{ why, expr, zone, after, want string }{
		{"31W passes over a month of 30 days", "0 0 0 31W * ?", "UTC", "2027-04-01T00:00:00Z", "2027-05-31T00:00:00Z"},
		{"W stays inside the month's end", "0 0 0 31W * ?", "UTC", "2027-01-01T00:00:00Z", "2027-01-29T00:00:00Z"},
		{"W stays inside the month's start", "0 0 0 L-30W * ?", "UTC", "2027-04-01T00:00:00Z", "2027-05-03T00:00:00Z"},
		{"W keeps the early fires", "0 0 3,15 1W * ?", "UTC", "2027-05-01T12:00:00Z", "2027-05-03T03:00:00Z,2027-05-03T15:00:00Z"},
		{"L in a list", "0 0 0 1,L * ?", "UTC", "2028-02-02T00:00:00Z", "2028-02-29T00:00:00Z,2028-03-01T00:00:00Z"},
		{"L-n in a list", "0 0 0 L-1,5 * ?", "UTC", "2028-02-02T00:00:00Z", "2028-02-05T00:00:00Z,2028-02-28T00:00:00Z"},
		{"February is never that long", "0 0 0 L-29 2 ?", "UTC", "2027-01-01T00:00:00Z", "never"},
		{"a fraction of a second", "* * * * * ?", "UTC", "2027-01-01T00:00:00.999Z", "2027-01-01T00:00:01Z"},
		{"the zero Time", "@daily", "Asia/Shanghai", "0001-01-01T00:00:00Z", "1970-01-01T00:00:00+08:00"},
		{"the end of schedules", "@daily", "America/New_York", "2099-12-31T05:00:00Z", "never"},
		{"a leap year's last day", "0 0 9 * * ?", "Europe/Berlin", "2040-12-31T12:00:00Z", "2041-01-01T09:00:00+01:00"},
		{"a skipped day", "0 0 9 * * ?", "Pacific/Apia", "2011-12-29T12:00:00-10:00", "2011-12-31T00:00:00+14:00,2011-12-31T09:00:00+14:00"},
		{"a last hour that repeats", "0 30 * 6 4 ? 2030", "America/Santiago", "2030-04-06T23:45:00-03:00", "2030-04-06T23:30:00-04:00"},
	} {
		if got := fires(t, mustCron(t, c.expr, c.zone), c.after, strings.Count(c.want, ",")+1); got != c.want {
			t.Errorf("%s: got %s, want %s", c.why, got, c.want)
		}
	}
}

func TestRefusalsNameTheCause(t *testing.T) {
	for expr, want := range map[string]string{
		"0 0 9 * * 1":              `"0 0 9 ? * MON" for what Spring means, or "0 0 9 ? * SUN" for what Quartz means`,
		"0 0 9 * * 1-5":            `"0 0 9 ? * MON-FRI" for what Spring means, or "0 0 9 ? * SUN-THU"`,
		"0 0 9 * * 5L 2030":        `"0 0 9 ? * FRIL 2030"`,
		"0 0 9 * * */2":            `"0 0 9 ? * SUN,MON,WED,FRI"`,
		"0 0 9 * * 9":              `weekday "9" is not 1 to 7`,
		"0 0 9 ? * 0":              "1 is Sunday",
		"0 0 9 1 * MON":            "both set",
		"0 9 1 * 1":                "both set",
		"0 0/5 * * ?":              "six Quartz fields",
		"0 0/90 * * * ?":           `"every"`,
		"0 0/61 * * * ?":           "fixed rate",
		"0/0 * * * * ?":            "step of 1 to 60",
		"0 0 9，18 * * ?":           `full-width character; type ","`,
		"0 0 9–18 * * ?":           "U+2013",
		"0 0 9x * * ?":             `hour "9X"`,
		"0 0 9, * * ?":             `no space around a comma`,
		"0 0 +9 * * ?":             `hour "+9"`,
		"0 ? * * * ?":              "can only stand alone",
		"0 0 0 L-31 * ?":           "0 to 30",
		"0 0 0 1-5W * ?":           `before the "W"`,
		"0 0 0 ? * 2#6":            "week of 1 to 5",
		"0 0 0 * * ? 2100":         "1970 to 2099",
		"0 0 0 * * ? 2030-2028":    "ends before it starts",
		"0 0 0 * * ? * *":          "found 8",
		"":                         "found 0",
		"@every 5m":                "@hourly",
		strings.Repeat("1,", 1000): "limit is 1024",
	} {
		if _, err := Cron(expr, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", expr, err, want)
		}
	}
	if _, err := Cron("@daily", nil); err == nil {
		t.Error("a nil zone was accepted")
	}
}

func TestDependsOnZone(t *testing.T) {
	for expr, want := range map[string]bool{
		"0 0/5 * * * ?": false, "* * * * * ?": false, "7 2/15 0-23 1/1 * ? *": false, "*/3 * * * 0-6": false,
		"0 0 0 30 2 ?": false,
		"0 0 * * * ?":  true, "0 0 9 * * ?": true, "0 0/10 * * * ?": true, "0 0/30 * * * ?": true,
		"* * * ? * MON": true, "* * * L-1 * ?": true, "* * * * * ? 2030": true,
	} {
		if got := mustCron(t, expr, "UTC").DependsOnZone(); got != want {
			t.Errorf("%q: got %v, want %v", expr, got, want)
		}
	}
}

func TestWarnings(t *testing.T) {
	for expr, want := range map[string]int{
		"* 0/5 * * * ?": 1, "* * 2 * * ?": 1, "0-59 0/5 * * * ?": 0, "* * * * * ?": 0, "0 0/5 * * * ?": 0, "* 9 * * *": 0,
	} {
		if got := mustCron(t, expr, "UTC").Warnings(); len(got) != want {
			t.Errorf("%q: got %q, want %d warnings", expr, got, want)
		}
	}
}

func TestZeroScheduleNeverFires(t *testing.T) {
	var s Schedule
	if !s.Next(time.Unix(0, 0)).IsZero() || s.DependsOnZone() || s.Warnings() != nil {
		t.Error("the zero Schedule is not inert")
	}
}

func TestSharedBetweenGoroutines(t *testing.T) {
	var wg sync.WaitGroup
	for month := time.January; month <= time.December; month++ {
		s := mustCron(t, "0 0 0 L * ?", "UTC")
		after := time.Date(2030, month, 2, 0, 0, 0, 0, time.UTC)
		want := time.Date(2030, month+1, 0, 0, 0, 0, 0, time.UTC)
		wg.Go(func() {
			for range 2000 {
				if got := s.Next(after); !got.Equal(want) {
					t.Errorf("got %s, want %s", got, want)
					return
				}
			}
		})
	}
	wg.Wait()
}

func TestCacheSharesAndIsBounded(t *testing.T) {
	if a, b := mustCron(t, "@daily", "UTC"), mustCron(t, "@daily", "Asia/Tokyo"); a.expr != b.expr {
		t.Error("one text was parsed twice")
	}
	for i := range 2 * maxCacheEntries {
		mustCron(t, fmt.Sprintf("%d %d %d * * ?", i%60, i/60%60, i/3600), "UTC")
	}
	if n := len(expressions.values); n > maxCacheEntries {
		t.Errorf("the cache holds %d expressions", n)
	}
}

func FuzzCron(f *testing.F) {
	for i, row := range vectors(f, "quartz.tsv") {
		f.Add(row[0], uint32(i)*16_000_000)
	}
	for i, expr := range testinput.Mutants(300, "*/5 1-3 * * 5-7", "0 0 9 * * 1,FRI#2", "0 0/5 22-2 L-3,15W 1 ? 2030") {
		f.Add(expr, uint32(i)*10_000_000)
	}
	zone, err := Zone("America/Santiago")
	if err != nil {
		f.Fatal(err)
	}
	f.Fuzz(func(t *testing.T, expr string, seconds uint32) {
		s, err := Cron(expr, zone)
		if err != nil {
			if strings.Contains(err.Error(), "syntax error in") {
				t.Fatalf("cronexpr was given something unchecked: %v", err)
			}
			return
		}
		after := time.Unix(int64(seconds), 0)
		next := s.Next(after)
		if next.IsZero() {
			return
		}
		if !next.After(after) {
			t.Fatalf("Next(%s) = %s", after, next)
		}
		if again := s.Next(next.Add(-time.Nanosecond)); !again.Equal(next) {
			t.Fatalf("%s is next from afar, but %s from just before it", next, again)
		}
	})
}
