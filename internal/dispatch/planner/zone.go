package planner

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nacron/nacron/pkg/schedule"
)

// A task that names no timezone keeps the zone that its ledger has it in, so that moving the dispatchers to other
// machines moves no schedule. A new one takes the zone of its list's other tasks, or else the oldest dispatcher's.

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

// zoneOf returns a zone that has the key, or nil if this machine's zone files have none.
func (p *Planner) zoneOf(key string) *time.Location {
	zone, known := p.zones[key]
	if !known {
		zone = findZone(key)
		p.zones[key] = zone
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

// defaultZone is the key for a task that no ledger has in a zone.
func (p *Planner) defaultZone(l *list, service string) string {
	if l.zone != "" {
		return l.zone
	}
	if crew := p.crew(l, service); len(crew) > 0 && p.zoneOf(crew[0].Zone) != nil {
		return crew[0].Zone
	}
	return p.cfg.Self.Zone
}

// followZone moves a task that no ledger holds to a zone into the default one, as an edit would.
func (j *job) followZone() {
	if j.zoned && !j.pinned && j.zone != j.p.defaultZone(j.list, j.def.ExecutorService) {
		j.p.redefine(j, j.def, j.confirmedAt())
	}
}

// keepZone takes the task's zone from its ledger's periods.
func (t *track) keepZone() {
	j, p := t.job, t.p
	for _, period := range slices.Backward(t.line) {
		if key := period.localZone; key != "" && p.zoneOf(key) != nil {
			j.pinned, j.list.zone = true, key
			if key != j.zone {
				j.moveTo(key)
			}
			return
		}
	}
}

// moveTo puts the job into a zone as if it had always been there: the other was never in force.
func (j *job) moveTo(key string) {
	p := j.p
	j.zone = key
	for i, s := range j.history {
		if s.localZone != "" {
			var moved spec
			_ = json.Unmarshal([]byte(s.text), &moved) // this dispatcher has written it
			j.history[i].timetable = p.timetableIn(moved, key)
		}
	}
	if j.latest().zoned {
		j.definition = definitionOf(j.def, j.latest().timetable)
		p.notice(slog.LevelWarn, "zone "+key, "tasks that name no timezone stay in the zone that they have been running in; to move them, give them one",
			"taskId", j.id, "zone", p.zoneOf(key).String())
		p.tellZone(j)
	}
}

func (p *Planner) tellZone(j *job) {
	if p.cfg.Zoned != nil {
		p.cfg.Zoned(j.id, p.zoneOf(j.zone))
	}
}
