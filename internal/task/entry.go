package task

import (
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// PerInstanceWord is how a list spells [PerInstance].
const PerInstanceWord = "per-instance"

// MarshalJSON writes the task as an entry of a task list, with its defaults
// filled in and its calendar spelled out. Equal tasks give equal bytes, and
// Parse reads them back unchanged.
func (t Task) MarshalJSON() ([]byte, error) { return json.Marshal(EntryOf(&t)) }

// Entry is a task as a list spells it. Dispatchers of different releases compare digests of its JSON, so the keys keep
// their order, and a new one must be left out while it has its default.
type Entry struct {
	ID              string            `json:"taskId,omitempty"`
	Name            string            `json:"name,omitempty"`
	Owner           string            `json:"owner,omitempty"`
	Cron            string            `json:"cron,omitempty"`
	Every           duration          `json:"every,omitzero"`
	FixedDelay      duration          `json:"fixedDelay,omitzero"`
	At              time.Time         `json:"at,omitzero"`
	Calendar        any               `json:"calendar,omitempty"` // a CalendarEntry, or its key under "calendars"
	CalendarDay     int               `json:"calendarDay,omitzero"`
	Timezone        string            `json:"timezone,omitempty"`
	ExecutorService string            `json:"executorService,omitempty"`
	ExecutorMethod  string            `json:"executorMethod,omitempty"`
	Params          json.RawMessage   `json:"params,omitempty"`
	TimeoutMs       int64             `json:"timeoutMs"`
	WarnAfter       duration          `json:"warnAfter,omitzero"`
	RetryCount      int               `json:"retryCount"`
	RetryDelay      duration          `json:"retryDelay"`
	RetryMaxDelay   duration          `json:"retryMaxDelay"`
	Enabled         bool              `json:"enabled"`
	Route           *Route            `json:"route,omitempty"` // a list may not give it beside a mode
	Overlap         Overlap           `json:"overlap"`
	Misfire         Misfire           `json:"misfire"`
	CatchUp         duration          `json:"catchUp"`
	StartAt         time.Time         `json:"startAt,omitzero"`
	EndAt           time.Time         `json:"endAt,omitzero"`
	Tags            map[string]string `json:"tags,omitempty"`
	Prefer          map[string]string `json:"prefer,omitempty"`
	Shards          any               `json:"shards,omitempty"`
	MaxParallel     int               `json:"maxParallel,omitzero"`
	Children        []string          `json:"children,omitempty"`
	Mode            Mode              `json:"mode,omitempty"`
	GroupSize       int               `json:"groupSize,omitzero"`
	After           []string          `json:"after,omitempty"`
	When            string            `json:"when,omitempty"`
	ExpectWithin    duration          `json:"expectWithin,omitzero"`
	Limit           map[string]int    `json:"limit,omitempty"` // its name and its size
	CalendarShift   string            `json:"calendarShift,omitempty"`
}

// EntryOf spells out the task, and shares its maps and slices.
func EntryOf(t *Task) Entry {
	e := Entry{
		ID: t.ID, Name: t.Name, Owner: t.Owner,
		Cron: t.Cron, Every: duration(t.Every), FixedDelay: duration(t.FixedDelay), At: t.At.UTC(),
		CalendarDay: t.CalendarDay, Timezone: t.Timezone, StartAt: t.StartAt.UTC(), EndAt: t.EndAt.UTC(),
		ExecutorService: t.ExecutorService, ExecutorMethod: t.ExecutorMethod, Params: t.Params,
		TimeoutMs: t.Timeout.Milliseconds(), WarnAfter: duration(t.WarnAfter),
		RetryCount: t.RetryCount, RetryDelay: duration(t.RetryDelay), RetryMaxDelay: duration(t.RetryMaxDelay),
		Enabled: t.Enabled, Overlap: t.Overlap, Misfire: t.Misfire, CatchUp: duration(t.CatchUp),
		Tags: t.Tags, Prefer: t.Prefer, MaxParallel: t.MaxParallel, Children: t.Children, Mode: t.Mode,
		After: t.After, ExpectWithin: duration(t.ExpectWithin), CalendarShift: t.CalendarShift.String(),
	}
	if t.When != WhenSucceeded {
		e.When = t.When.String()
	}
	if t.Limit != "" {
		e.Limit = map[string]int{t.Limit: t.LimitSize}
	}
	if t.Calendar != nil {
		e.Calendar = CalendarUnder("", t.Calendar)
	}
	if t.GroupSize != DefaultGroupSize {
		e.GroupSize = t.GroupSize
	}
	if t.Mode == "" {
		e.Route = &t.Route
	}
	if t.Shards == PerInstance {
		e.Shards = PerInstanceWord
	} else if t.Shards != 0 {
		e.Shards = t.Shards
	}
	return e
}

// CalendarEntry is a calendar as a list spells it.
type CalendarEntry struct {
	Name       *string  `json:"name,omitempty"`
	Holidays   []string `json:"holidays"`
	Workdays   []string `json:"workdays"`
	ValidUntil string   `json:"validUntil,omitempty"`
}

// CalendarUnder writes the name only if it is not the key, which is empty inside a task. Its lists are never nil.
func CalendarUnder(key string, c *Calendar) CalendarEntry {
	out := CalendarEntry{Holidays: c.Holidays, Workdays: c.Workdays, ValidUntil: c.ValidUntil}
	if c.Name != key {
		out.Name = &c.Name
	}
	if out.Holidays == nil {
		out.Holidays = []string{}
	}
	if out.Workdays == nil {
		out.Workdays = []string{}
	}
	return out
}

type duration time.Duration

func (d duration) MarshalText() ([]byte, error) { return []byte(FormatDuration(time.Duration(d))), nil }

// FormatDuration leaves out the units that are zero: "5m", not "5m0s".
func FormatDuration(d time.Duration) string {
	const day = 24 * time.Hour
	if d > day && d%day == 0 {
		return strconv.Itoa(int(d/day)) + "d"
	}
	return strings.Replace(strings.Replace(d.String(), "m0s", "m", 1), "h0m", "h", 1)
}
