package planner

import (
	"testing"
	"time"

	"github.com/nacron/nacron/pkg/task"
)

func TestStoredScheduleKeepsItsSpelling(t *testing.T) {
	zone := time.FixedZone("", 8*3600)
	p := New(Config{Self: Peer{Zone: ZoneKey(zone)}, Zone: zone})
	def := task.Task{Enabled: true, ExecutorService: "s", Cron: "0 0 9 * * ?", EndAt: time.UnixMilli(1893456000000)}
	const want = `{"service":"s","cron":"0 0 9 * * ?","localZone":"[+08:00]","endAt":1893456000000}`
	if got := p.timetableOf(&def).text; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
	if p.parse(want).alien || !New(Config{Self: Peer{Zone: ZoneKey(time.UTC)}, Zone: time.UTC}).parse(want).alien {
		t.Error("a schedule in a dispatcher's own zone must be certain there, and only there")
	}
}

func TestLastInstantOfAPeriod(t *testing.T) {
	table := New(Config{Zone: time.UTC}).compile(spec{Cron: "0/7 * 9-10 * * ?"})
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
