package crontext

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/schedule"
)

var update = flag.Bool("update", false, "rewrite testdata/quartz.tsv")

// expressions returns the valid ones among the vectors of pkg/schedule, and some of the forms that Quartz lacks.
func expressions(t *testing.T) []string {
	vectors, err := os.ReadFile("../../../pkg/schedule/testdata/quartz.tsv")
	if err != nil {
		t.Fatal(err)
	}
	all := []string{"@annually", "@monthly", "@weekly", "@daily", "@Midnight", "@hourly", "0 9 * * 0", "0 9 * * 7", "0 9 * * 5-1",
		"0 9 * * */3", "0 9 * * 1/2", "0 9 * * 0-7", "0 9 * * 7#2,0#2,1L", "0 9 * * L", "0 9 1,L-0,15W * *", "0 9 1-31,L * *",
		"0 9 * * *,1#1", "*/15 22-2 * * FRI", "0 */2 * * *", "0 1/2 * * *", "2/5 * * * *", "30 0,20 * * * *", "* * 9 * * *", "0 9 31W * *"}
	for line := range strings.Lines(string(vectors)) {
		row := strings.Split(strings.TrimSpace(line), "\t")
		if line[0] != '#' && len(row) == 4 && row[3] != "invalid" && !slices.Contains(all, row[0]) {
			all = append(all, row[0])
		}
	}
	if len(all) < 200 {
		t.Fatalf("only %d expressions", len(all))
	}
	return all
}

func TestWordingOfTheVectors(t *testing.T) {
	const path = "testdata/quartz.tsv"
	var got []string
	for _, expr := range expressions(t) {
		s := api.Schedule{Cron: expr}
		got = append(got, expr+"\t"+Schedule(s, English)+"\t"+Schedule(s, Chinese)+"\n")
	}
	if *update {
		if err := os.WriteFile(path, []byte(strings.Join(got, "")), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile(path)
	if diff := cmp.Diff(slices.Collect(strings.Lines(string(want))), got); diff != "" {
		t.Errorf("(-want +got); -update accepts it:\n%s", diff)
	}
}

// The English is read back as a person would read it, and held against the instants that really fire.
func TestTheWordsNameTheInstantsThatFire(t *testing.T) {
	for _, expr := range expressions(t) {
		text := strings.ToLower(Schedule(api.Schedule{Cron: expr}, English))
		if strings.HasPrefix(text, "cron ") {
			continue
		}
		s, _ := schedule.Cron(expr, time.UTC)
		first := s.Next(time.Time{})
		if first.IsZero() != (text == "never") {
			t.Errorf("%s: %s", expr, text)
		}
		if first.IsZero() {
			continue
		}
		cut := regexp.MustCompile(` (on|in|every day)\b|$`).FindStringIndex(text)[0]

		var seconds []int
		midnight := first.Truncate(24 * time.Hour)
		for at := first; at.Sub(midnight) < 24*time.Hour && !at.IsZero(); at = s.Next(at) {
			seconds = append(seconds, int(at.Sub(midnight).Seconds()))
		}
		if !slices.Equal(readTimes(text[:cut]), seconds) {
			t.Errorf("%s does not fire %s", expr, text[:cut])
		}
		fires, next := readDates(text[cut:]), first
		for day := time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() < 2032; day = day.AddDate(0, 0, 1) {
			if !next.IsZero() && next.Before(day) {
				next = s.Next(day.Add(-1))
			}
			if really := next.Truncate(24 * time.Hour).Equal(day); fires(day) != really {
				t.Errorf("%s, %q: whether it fires on %s is %v", expr, text, day.Format(time.DateOnly), really)
				break
			}
		}
	}
}

func all(pattern, text string) [][]string {
	return regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1)
}

func readTimes(text string) (seconds []int) {
	var clocks []int
	for _, m := range all(`(\d\d):(\d\d):?(\d*)`, text) {
		clocks = append(clocks, number(m[1])*3600+number(m[2])*60+number(m[3]))
	}
	rate, _, bounded := strings.Cut(text, " from ")
	within := strings.Contains(rate, "of every")
	if strings.HasPrefix(text, "at") && !within {
		return clocks
	}
	if !bounded {
		clocks = []int{0, 24*3600 - 1}
	}
	step := 0
	for _, m := range all(`(\d*) ?(hour|minute|second)`, rate) {
		step += max(number(m[1]), 1) * map[string]int{"hour": 3600, "minute": 60, "second": 1}[m[2]]
	}
	named := map[string][]int{"second": {0}}
	for _, m := range all(`(minute|second)s? ((?:\d+(?:, | and )?)+)`, rate) {
		named[m[1]] = nil
		for _, n := range all(`\d+`, m[2]) {
			named[m[1]] = append(named[m[1]], number(n[0]))
		}
	}
	for span := range slices.Chunk(clocks, 2) {
		for s := span[0]; s <= span[1]; s++ {
			if !within && (s-span[0])%step == 0 || within && slices.Contains(named["second"], s%60) &&
				(strings.HasSuffix(rate, "every minute") || slices.Contains(named["minute"], s/60%60)) {
				seconds = append(seconds, s)
			}
		}
	}
	return seconds
}

func readDates(text string) func(time.Time) bool {
	// among reads "a, b to c and d", and finds all values there if none is named.
	among := func(pattern string, value func(string) int) func(int) bool {
		spans := all(fmt.Sprintf(`\b(%s)(?: to (%[1]s))?(?:,| and| of| in|$)`, pattern), text)
		return func(v int) bool {
			return slices.ContainsFunc(spans, func(m []string) bool { return v == value(m[1]) || m[2] != "" && v > value(m[1]) && v <= value(m[2]) })
		}
	}
	const months, weekdays = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", "mon|tue|wed|thu|fri|sat|sun"
	index := func(names string) func(string) int {
		return func(name string) int { return strings.Index(names, name[:3])/4 + 1 }
	}
	count := func(word string) int {
		n := max(number(strings.TrimRight(strings.TrimSuffix(word, "-to-last"), "stndrh")), 1)
		if strings.HasSuffix(word, "last") {
			return -n
		}
		return n
	}
	const nth = `first|last|\d+\w\w(?:-to-last)?`
	nearest := all(`weekday nearest the (`+nth+`)|(first|last) weekday`, text)
	text = regexp.MustCompile(`weekday nearest the (`+nth+`)( day)?`).ReplaceAllString(text, "?")
	fromEnd, ofWeek := all(`(`+nth+`) day`, text), all(`(`+nth+`) (`+weekdays+`)`, text)
	month, year := among(`(?:`+months+`)[a-z]*`, index(months)), among(`\d{4}`, number)
	weekday, date := among(`(?:`+weekdays+`)[a-z]*days?`, index(weekdays)), among(`\d+[a-z]{2}`, count)
	anyMonth, anyYear, anyDay := all(months, text) == nil, all(`\d{4}`, text) == nil, !strings.HasPrefix(text, " on")

	return func(day time.Time) bool {
		d, length, w := day.Day(), day.AddDate(0, 0, 1-day.Day()).AddDate(0, 1, -1).Day(), (int(day.Weekday())+6)%7+1
		place := func(n int) int {
			if n < 0 {
				return length + 1 + n
			}
			return n
		}
		found := anyDay || ofWeek == nil && weekday(w) || date(d)
		for _, m := range fromEnd {
			found = found || d == place(count(m[1]))
		}
		for _, m := range ofWeek {
			found = found || w == index(weekdays)(m[2]) && ((d+6)/7 == count(m[1]) || m[1] == "last" && d+7 > length)
		}
		for _, m := range nearest { // within the month
			n := place(count(m[1] + m[2]))
			found = found || n >= 1 && n <= length && (w <= 5 && d == n ||
				w == 5 && (n == d+1 || n == d+2 && d+2 == length) || w == 1 && (n == d-1 || n == d-2 && d == 3))
		}
		return found && (anyMonth || month(int(day.Month()))) && (anyYear || year(day.Year()))
	}
}
