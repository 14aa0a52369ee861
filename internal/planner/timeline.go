package planner

import (
	"encoding/json"
	"math"
	"sort"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/schedule"
	"github.com/nacron/nacron/pkg/task"
)

// none is the instant after all instants.
const none = int64(math.MaxInt64)

// spec is a schedule as ledgers store it, so that any dispatcher can work out what an earlier schedule still owes.
// Its encoding is compared as text and is stored data: a later release must write the same schedule the same way.
type spec struct {
	Service string `json:"service"`
	Cron    string `json:"cron"`
	Zone    string `json:"zone,omitempty"`
	// LocalZone is the ZoneKey of the dispatcher's zone, where the task names none and that matters.
	LocalZone string `json:"localZone,omitempty"`
	StartAt   int64  `json:"startAt,omitempty"`
	EndAt     int64  `json:"endAt,omitempty"`
}

// timetable is a spec made ready for use. The zero value never fires.
type timetable struct {
	text, service  string
	schedule       schedule.Schedule
	startAt, endAt int64
	// local: it depends on the dispatcher's zone. alien: this dispatcher cannot tell its instants for certain.
	local, alien bool
}

func (p *Planner) timetableOf(def *task.Task) timetable {
	if def == nil || !def.Enabled || def.Cron == "" {
		return timetable{}
	}
	s := spec{Service: def.ExecutorService, Cron: def.Cron, Zone: def.Timezone, StartAt: millis(def.StartAt), EndAt: millis(def.EndAt)}
	table := compile(s, p.cfg.Zone)
	if table.local {
		s.LocalZone = p.cfg.Self.Zone
	}
	text, _ := json.Marshal(s) // strings and numbers always encode
	table.text = string(text)
	return table
}

// parse reads a schedule that a ledger holds.
func (p *Planner) parse(text string) timetable {
	if text == "" {
		return timetable{}
	}
	var s spec
	err := json.Unmarshal([]byte(text), &s)
	zone, certain := p.cfg.Zone, s.LocalZone == "" || s.LocalZone == p.cfg.Self.Zone
	if fixed, err := time.Parse("[-07:00]", s.LocalZone); err == nil && !certain { // a zone with no daylight saving
		_, offset := fixed.Zone()
		zone, certain = time.FixedZone("", offset), true
	}
	table := compile(s, zone)
	table.text = text
	table.alien = table.alien || err != nil || !certain
	return table
}

func compile(s spec, zone *time.Location) timetable {
	table := timetable{service: s.Service, startAt: s.StartAt, endAt: s.EndAt}
	var err error
	if s.Zone != "" {
		zone, err = schedule.Zone(s.Zone)
	}
	if err == nil {
		table.schedule, err = schedule.Cron(s.Cron, zone)
	}
	table.alien = err != nil
	table.local = s.Zone == "" && table.schedule.DependsOnZone()
	return table
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (t *timetable) next(after int64) int64 {
	next := t.schedule.Next(time.UnixMilli(max(after, t.startAt-1)))
	if next.IsZero() || (t.endAt != 0 && next.UnixMilli() > t.endAt) {
		return none
	}
	return next.UnixMilli()
}

// period is a timetable with the instants for which it is in force: after since, up to and including until.
type period struct {
	timetable
	since, until int64
	lapsed       bool
}

// timeline is a task's periods, oldest first. The instants in them are the runs that the task owes.
type timeline []period

func (t *track) timelineOf(periods []protocol.Period) timeline {
	line := make(timeline, len(periods))
	for i, p := range periods {
		table := t.job.latest().timetable
		if table.text != p.Schedule {
			table = t.p.parse(p.Schedule)
		}
		line[i] = period{table, p.Since, none, p.Lapsed || table.alien}
		if i > 0 {
			line[i-1].until = p.Since
		}
	}
	return line
}

// next returns the first instant that is later than after, and its period.
func (line timeline) next(after int64) (int64, *period) {
	for i := range line {
		if p := &line[i]; after < p.until {
			if next := p.next(max(after, p.since)); next != none && next <= p.until {
				return next, p
			}
		}
	}
	return none, nil
}

// last returns the period's last instant up to limit. from is an instant of it; the result is less if from is past limit.
func (p *period) last(from, limit int64) int64 {
	limit = min(limit, p.until)
	if from > limit {
		return from - 1
	}
	return from + int64(sort.Search(int(limit-from), func(i int) bool { return p.next(from+int64(i)) > limit }))
}
