package planner

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"time"

	"github.com/nacron/nacron/internal/task"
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
	// Follows says that the task is a step, which has this schedule from its upstream tasks.
	Follows bool   `json:"follows,omitempty"`
	Shift   string `json:"calendarShift,omitempty"`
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
	// zoned: it does. uncertain: this dispatcher cannot tell its instants.
	zoned, uncertain bool
	// follows is as in its spec, and shifts says that this has a Shift.
	follows, shifts bool

	// known is the last instant for which its working days are known, or none.
	known int64
	// With a calendar, days is that, zone is where its dates are, and undated is the rest of the spec.
	days    *workdays
	zone    *time.Location
	undated *spec
	// openEnded is text without validUntil, which a definition's checksum has already.
	openEnded string
}

// neverFires is the timetable of a task that is off.
var neverFires = &timetable{known: none}

// timetables makes timetables from tasks, and from the text that ledgers hold.
type timetables struct {
	// zones has those that have been looked for, by their keys, and this dispatcher's under ownZone.
	zones   map[string]*time.Location
	ownZone string
	// made lasts for one [Planner.SetList], so that the tasks of a list that have one schedule share its timetable.
	made map[timetableKey]*timetable
}

func newTimetables(own *time.Location) timetables {
	key := ZoneKey(own)
	return timetables{zones: map[string]*time.Location{key: own}, ownZone: key}
}

type timetableKey struct {
	spec
	calendar *task.Calendar
	zone     string
}

func (ts *timetables) of(def *task.Task, zone string, follows bool) *timetable {
	if def == nil || !def.Enabled {
		return neverFires
	}
	s := spec{Service: def.ExecutorService, Cron: def.Cron, EveryMs: def.Every.Milliseconds(), DelayMs: def.FixedDelay.Milliseconds(),
		At: millis(def.At), Zone: def.Timezone, StartAt: millis(def.StartAt), EndAt: millis(def.EndAt), CalendarDay: def.CalendarDay}
	s.Follows, s.Shift = follows, def.CalendarShift.String()
	key := timetableKey{s, def.Calendar, zone}
	if table := ts.made[key]; table != nil {
		return table
	}
	if c := def.Calendar; c != nil {
		s.Calendar = &workdays{c.Holidays, c.Workdays, c.ValidUntil}
	}
	table := ts.inZone(s, zone)
	if ts.made != nil {
		ts.made[key] = table
	}
	return table
}

func (ts *timetables) inZone(s spec, zone string) *timetable {
	table := compile(s, ts.zone(zone))
	if table.zoned {
		s.LocalZone, table.localZone = zone, zone
	}
	table.text = s.encode()
	if table.openEnded = table.text; table.known != none {
		s.Calendar = &workdays{Holidays: s.Calendar.Holidays, Workdays: s.Calendar.Workdays}
		table.openEnded = s.encode()
	}
	return table
}

func (s spec) encode() string {
	text, _ := json.Marshal(s) // strings and numbers always encode
	return string(text)
}

// parse reads a schedule that a ledger holds.
func (ts *timetables) parse(text string) *timetable {
	if text == "" {
		return neverFires
	}
	var s spec
	err := json.Unmarshal([]byte(text), &s)
	zone := ts.zone(cmp.Or(s.LocalZone, ts.ownZone))
	table := compile(s, cmp.Or(zone, ts.zones[ts.ownZone]))
	table.text, table.localZone = text, s.LocalZone
	table.uncertain = table.uncertain || err != nil || zone == nil
	return table
}

func compile(s spec, zone *time.Location) *timetable {
	def := task.Task{Cron: s.Cron, Every: time.Duration(s.EveryMs) * time.Millisecond, At: instantOf(s.At), Timezone: s.Zone,
		StartAt: instantOf(s.StartAt), CalendarDay: s.CalendarDay}
	if c := s.Calendar; c != nil {
		def.Calendar = &task.Calendar{Holidays: c.Holidays, Workdays: c.Workdays, ValidUntil: c.ValidUntil}
	}
	for _, shift := range []task.Shift{task.ShiftEarlier, task.ShiftLater} {
		if s.Shift == shift.String() {
			def.CalendarShift = shift
		}
	}
	instants, err := def.Schedule(zone)
	table := &timetable{service: s.Service, schedule: instants, startAt: s.StartAt, endAt: s.EndAt, delay: s.DelayMs, follows: s.Follows,
		shifts: def.CalendarShift != 0, uncertain: err != nil, zoned: s.Zone == "" && instants.DependsOnZone(), known: none}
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

func (t *timetable) next(after, pace int64) int64 {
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

// ZoneKey tells zones apart by their offsets, because a machine's own zone often has no name.
func ZoneKey(zone *time.Location) string {
	var offsets []string
	for day := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() == 2030; day = day.AddDate(0, 0, 1) {
		offset := day.In(zone).Format("-07:00")
		if len(offsets) == 0 {
			offsets = append(offsets, offset)
		} else if offset != day.AddDate(0, 0, -1).In(zone).Format("-07:00") {
			offsets = append(offsets, day.Format("Jan2")+offset)
		}
	}
	return fmt.Sprint(offsets)
}

// changingZones has a zone for each way of changing the clocks. A key is stored data, and holds no name.
var changingZones = []string{
	"Africa/Cairo", "Africa/Casablanca", "America/Adak", "America/Anchorage", "America/Chicago", "America/Denver", "America/Halifax",
	"America/Los_Angeles", "America/Miquelon", "America/New_York", "America/Nuuk", "America/Santiago",
	"America/St_Johns", "Antarctica/Troll", "Asia/Beirut", "Asia/Gaza", "Asia/Jerusalem", "Atlantic/Azores", "Australia/Adelaide",
	"Australia/Lord_Howe", "Australia/Sydney", "Europe/Athens", "Europe/Berlin", "Europe/London",
	"Pacific/Auckland", "Pacific/Chatham", "Pacific/Easter", "Pacific/Norfolk",
}

// zone returns a zone that has the key, or nil if this machine's zone files have none.
func (ts *timetables) zone(key string) *time.Location {
	zone, known := ts.zones[key]
	if !known {
		zone = findZone(key)
		ts.zones[key] = zone
	}
	return zone
}

func findZone(key string) *time.Location {
	if fixed, err := time.Parse("[-07:00]", key); err == nil {
		_, offset := fixed.Zone()
		return time.FixedZone("UTC"+key[1:len(key)-1], offset)
	}
	for _, name := range changingZones {
		if zone, err := schedule.Zone(name); err == nil && ZoneKey(zone) == key {
			return zone
		}
	}
	return nil
}
