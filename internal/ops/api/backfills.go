package api

import (
	"fmt"
	"strconv"
	"time"

	"github.com/nacron/nacron/internal/base/pattern"
)

// Backfills has a task's backfills that are under way, in the order in which they run, and the last if it is recent.
type Backfills struct {
	Now       int64      `json:"now"`
	Backfills []Progress `json:"backfills"`
	Missing   []Gap      `json:"missing,omitempty"`
}

// Progress is how far one backfill has got.
type Progress struct {
	Span
	// User is empty if the ledger has no note of it. Then only the runs that are next in line are counted.
	User string `json:"user,omitempty"`

	// Succeeded counts the steps that were not needed too.
	Succeeded int `json:"succeeded"`
	Failed    int `json:"failed"`
	// Cancelled counts skipped runs too.
	Cancelled int `json:"cancelled"`
	Left      int `json:"left"`
	// Current is the earliest run that has no outcome.
	Current string `json:"current,omitempty"`
}

// Ended is how many of its runs have an outcome.
func (p Progress) Ended() int { return p.Succeeded + p.Failed + p.Cancelled }

// Span is what one backfill has requested. As text it is the detail of that backfill's note.
type Span struct {
	From   int64 `json:"from"`
	To     int64 `json:"to"`
	Total  int   `json:"total"`
	Forced bool  `json:"forced,omitempty"`
	// Workflow says that it is of a whole workflow. Its counts are then those of all the steps.
	Workflow bool `json:"workflow,omitempty"`
}

// Text is for people, and for [ParseSpan].
func (s Span) Text(zone *time.Location) string {
	format := func(instant int64) string { return time.UnixMilli(instant).In(zone).Format(time.RFC3339Nano) }
	text := format(s.From)
	if s.Total > 1 {
		text += fmt.Sprintf(" – %s (%d)", format(s.To), s.Total)
	}
	if s.Forced {
		text += ", forced"
	}
	if s.Workflow {
		text += ", workflow"
	}
	return text
}

var spanForm = pattern.Lazy(`^([^ ,]+)(?: – (\S+) \((\d{1,9})\))?(, forced)?(, workflow)?$`)

// ParseSpan is the inverse of [Span.Text].
func ParseSpan(text string) (s Span, ok bool) {
	m := spanForm().FindStringSubmatch(text)
	if m == nil {
		return s, false
	}
	if m[2] == "" {
		m[2], m[3] = m[1], "1"
	}
	from, badFrom := time.Parse(time.RFC3339, m[1])
	to, badTo := time.Parse(time.RFC3339, m[2])
	total, _ := strconv.Atoi(m[3]) // the form admits only numbers that fit
	return Span{From: from.UnixMilli(), To: to.UnixMilli(), Total: total, Forced: m[4] != "", Workflow: m[5] != ""}, badFrom == nil && badTo == nil
}
