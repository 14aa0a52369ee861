package planner

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/schedule"
)

// none is the instant after all instants.
const none = int64(math.MaxInt64)

// spec is a schedule as ledgers store it, so that any dispatcher can work out what an earlier schedule still owes.
// Its encoding is compared as text and is stored data: a later release must write the same schedule the same way.
type spec struct {
	Service string `json:"service"`
	Cron    string `json:"cron,omitempty"`
	EveryMs int64  `json:"everyMs,omitempty"`
	DelayMs int64  `json:"delayMs,omitempty"`
	At      int64  `json:"at,omitempty"`
	Zone    string `json:"zone,omitempty"`
	// LocalZone is the ZoneKey of the dispatcher's zone, where the task names none and that matters.
	LocalZone   string    `json:"localZone,omitempty"`
	StartAt     int64     `json:"startAt,omitempty"`
	EndAt       int64     `json:"endAt,omitempty"`
	Calendar    *workdays `json:"calendar,omitempty"`
	CalendarDay int       `json:"calendarDay,omitempty"`
}

type workdays struct {
	Holidays   []string `json:"holidays,omitempty"`
	Workdays   []string `json:"workdays,omitempty"`
	ValidUntil string   `json:"validUntil,omitempty"`
}

// timetable is a spec made ready for use. Tasks share them, so none is changed once it is handed out.
type timetable struct {
	text, service  string
	schedule       schedule.Schedule
	startAt, endAt int64
	// With a delay its only instant is the pace, which the ledger holds.
	delay int64
	// localZone is the key of the zone that it is in for want of a timezone, if that matters.
	localZone string
	// zoned: it does. alien: this dispatcher cannot tell its instants for certain.
	zoned, alien bool

	// known is the last instant for which its working days are known, or none.
	known int64
	// With a calendar, days is that, zone is where its dates are, and undated is the rest of the spec.
	days    *workdays
	zone    *time.Location
	undated *spec
	// gist is text without validUntil. A definition's checksum has that date already.
	gist string
}

// neverFires is the timetable of a task that is off.
var neverFires = &timetable{known: none}

// timetables holds those that have been made for one list.
type timetables map[timetableKey]*timetable

type timetableKey struct {
	spec
	calendar *task.Calendar
	zone     string
}

func (p *Planner) timetableOf(def *task.Task, zone string) *timetable {
	if def == nil || !def.Enabled {
		return neverFires
	}
	s := spec{Service: def.ExecutorService, Cron: def.Cron, EveryMs: def.Every.Milliseconds(), DelayMs: def.FixedDelay.Milliseconds(),
		At: millis(def.At), Zone: def.Timezone, StartAt: millis(def.StartAt), EndAt: millis(def.EndAt), CalendarDay: def.CalendarDay}
	key := timetableKey{s, def.Calendar, zone}
	if table := p.made[key]; table != nil {
		return table
	}
	if c := def.Calendar; c != nil {
		s.Calendar = &workdays{c.Holidays, c.Workdays, c.ValidUntil}
	}
	table := p.timetableIn(s, zone)
	if p.made != nil {
		p.made[key] = table
	}
	return table
}

func (p *Planner) timetableIn(s spec, zone string) *timetable {
	table := compile(s, p.zoneOf(zone))
	if table.zoned {
		s.LocalZone, table.localZone = zone, zone
	}
	table.text = s.encode()
	if table.gist = table.text; table.known != none {
		s.Calendar = &workdays{Holidays: s.Calendar.Holidays, Workdays: s.Calendar.Workdays}
		table.gist = s.encode()
	}
	return table
}

func (s spec) encode() string {
	text, _ := json.Marshal(s) // strings and numbers always encode
	return string(text)
}

// parse reads a schedule that a ledger holds.
func (p *Planner) parse(text string) *timetable {
	if text == "" {
		return neverFires
	}
	var s spec
	err := json.Unmarshal([]byte(text), &s)
	zone := p.zoneOf(cmp.Or(s.LocalZone, p.cfg.Self.Zone))
	table := compile(s, cmp.Or(zone, p.cfg.Zone))
	table.text, table.localZone = text, s.LocalZone
	table.alien = table.alien || err != nil || zone == nil
	return table
}

func compile(s spec, zone *time.Location) *timetable {
	def := task.Task{Cron: s.Cron, Every: time.Duration(s.EveryMs) * time.Millisecond, At: instantOf(s.At), Timezone: s.Zone,
		StartAt: instantOf(s.StartAt), CalendarDay: s.CalendarDay}
	if c := s.Calendar; c != nil {
		def.Calendar = &task.Calendar{Holidays: c.Holidays, Workdays: c.Workdays, ValidUntil: c.ValidUntil}
	}
	instants, err := def.Schedule(zone)
	table := &timetable{service: s.Service, schedule: instants, startAt: s.StartAt, endAt: s.EndAt, delay: s.DelayMs,
		alien: err != nil, zoned: s.Zone == "" && instants.DependsOnZone(), known: none}
	if s.Calendar != nil {
		undated := s
		undated.Calendar, undated.LocalZone = nil, ""
		table.days, table.zone, table.undated = s.Calendar, task.ZoneOf(&def, zone), &undated
	}
	if end := task.CalendarEnd(&def, zone); !end.IsZero() {
		table.known = end.UnixMilli() - 1
	}
	return table
}

func instantOf(millis int64) time.Time {
	if millis == 0 {
		return time.Time{}
	}
	return time.UnixMilli(millis)
}

func millis(t time.Time) int64 {
	if t.IsZero() {
		return 0
	}
	return t.UnixMilli()
}

func (t *timetable) next(after int64) int64 { return t.nextPaced(after, 0) }

func (t *timetable) nextPaced(after, pace int64) int64 {
	if next := t.guess(after, pace); next <= t.known {
		return next
	}
	return none
}

// guess goes on past the calendar's end, as Monday to Friday. No run is started on a guess.
func (t *timetable) guess(after, pace int64) int64 {
	after, next := max(after, t.startAt-1), pace
	if t.delay == 0 {
		next = millis(t.schedule.Next(time.UnixMilli(after)))
	}
	if next == 0 || next <= after || (t.endAt != 0 && next > t.endAt) {
		return none
	}
	return next
}

// period is a timetable with the instants for which it is in force: after since, up to and including until.
type period struct {
	*timetable
	since, until, pace int64
	// replaced: another schedule has followed. lapsed: its instants are not certain, so none is run.
	replaced, lapsed bool
	// Its instants have waited for a calendar if released is set, which is when that came, or if they are abandoned.
	released  int64
	abandoned bool
}

func (p *period) next(after int64) int64 {
	if p.abandoned {
		return p.guess(after, 0)
	}
	return p.nextPaced(after, p.pace)
}

// timeline is a task's periods, oldest first. The instants in them are the runs that the task owes.
type timeline []period

func (t *track) timelineOf(periods []wire.Period) timeline {
	return t.p.timelineOf(periods, t.job.latest().timetable)
}

// timelineOf parses the periods whose schedule is not the likely one.
func (p *Planner) timelineOf(periods []wire.Period, likely *timetable) timeline {
	line := make(timeline, len(periods))
	for i, stored := range periods {
		table := likely
		if table.text != stored.Schedule {
			table = p.parse(stored.Schedule)
		}
		line[i] = period{timetable: table, since: stored.Since, until: none, lapsed: stored.Lapsed || table.alien}
		if i > 0 {
			line[i-1].until, line[i-1].replaced = stored.Since, true
		}
	}
	if !slices.ContainsFunc(line, func(p period) bool { return p.days != nil }) {
		return line
	}
	return acrossCalendars(line)
}

// begun is when the schedule in force began. An edit of its calendar alone begins none.
func (line timeline) begun() int64 {
	i := len(line) - 1
	for i > 0 && line[i].continues(line[i-1].timetable) {
		i--
	}
	return line[i].since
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
