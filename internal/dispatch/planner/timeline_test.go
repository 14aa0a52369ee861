package planner

import (
	"testing"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/schedule"
)

func TestStoredScheduleKeepsItsSpelling(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	tables := newTimetables(zone)
	def := task.Task{Enabled: true, ExecutorService: "s", Cron: "0 0 9 * * ?", EndAt: time.UnixMilli(1893456000000)}
	const want = `{"service":"s","cron":"0 0 9 * * ?","localZone":"[+08:00]","endAt":1893456000000}`
	if got := tables.of(&def, ZoneKey(zone), false).text; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	elsewhere := newTimetables(time.UTC)
	if table := elsewhere.parse(want); table.uncertain || table.next(0, 0) != time.Hour.Milliseconds() {
		t.Errorf("in another zone it first fires at %d, and uncertain is %t", table.next(0, 0), table.uncertain)
	}
	if !elsewhere.parse(`{"cron":"0 0 9 * * ?","localZone":"[+01:00 Feb1+02:00 Oct28+01:00]"}`).uncertain {
		t.Error("a schedule in a zone that this machine does not know cannot be certain")
	}
}

// During an upgrade, dispatchers of version 1 must go on seeing the definition that they have.
func TestValidUntilIsStoredAndLeavesTheDefinition(t *testing.T) {
	tables := newTimetables(time.UTC)
	def := task.Task{Enabled: true, ExecutorService: "s", Cron: "@daily", Timezone: "UTC", Calendar: &task.Calendar{ValidUntil: "2030-12-31"}}
	table := tables.of(&def, ZoneKey(time.UTC), false)
	if want := `{"service":"s","cron":"@daily","zone":"UTC","calendar":{"validUntil":"2030-12-31"}}`; table.text != want {
		t.Errorf("got %s, want %s", table.text, want)
	}
	if v1 := (&timetable{text: "on", openEnded: `{"service":"s","cron":"@daily","zone":"UTC","calendar":{}}`}); definitionOf(task.DefOf(def), table) != definitionOf(task.DefOf(def), v1) {
		t.Errorf("the definition is made of %s", table.openEnded)
	}
}

func TestAZoneIsFoundByItsKey(t *testing.T) {
	for _, name := range []string{"Asia/Shanghai", "Asia/Kolkata", "UTC", "Europe/Paris", "Europe/Dublin", "Europe/Kyiv", "America/Toronto",
		"America/Tijuana", "Australia/Melbourne", "America/Sao_Paulo"} {
		zone, err := schedule.Zone(name)
		if err != nil {
			t.Fatal(err)
		}
		found := findZone(ZoneKey(zone))
		if found == nil {
			t.Fatalf("%s is not found", name)
		}
		for at := time.Date(2031, 1, 1, 0, 0, 0, 0, time.UTC); at.Year() < 2034; at = at.Add(time.Hour) {
			if want, got := at.In(zone).Format(time.RFC3339), at.In(found).Format(time.RFC3339); got != want {
				t.Fatalf("%s is taken for %s, which has %s for %s", name, found, got, want)
			}
		}
	}
}

func TestLastInstantOfAPeriod(t *testing.T) {
	table := compile(spec{Cron: "0/7 * 9-10 * * ?"}, time.UTC)
	p := period{timetable: table, until: none}
	from := p.next(1893456000000)
	want := from
	for limit := from; limit < from+3*3_600_000; limit += 3_333 {
		for p.next(want) <= limit {
			want = p.next(want)
		}
		if got := p.last(from, limit); got != want {
			t.Fatalf("up to %d: got %d, want %d", limit, got, want)
		}
	}
}
