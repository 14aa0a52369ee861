package alert

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
)

// message is a batch on its way to one channel.
type message struct {
	*words
	env, console string
	zone         *time.Location
	phrases      phrase.Catalogue
	// events has the gravest first. counts, by topic, and total take in those that the batch had no room for.
	events []*event
	counts map[string]int
	total  int
	// brief leaves out names and errors.
	brief bool
	// test is the channel's name, in a test message.
	test string
}

// style is how much a medium shows, and how it keeps users' text from being anything else.
type style struct {
	alerts, detailBytes int
	clean               func(string) string
}

var (
	chat   = style{alerts: 10, detailBytes: 400, clean: inert}
	letter = style{alerts: 100, detailBytes: 2000, clean: oneLine}
)

func (s style) show(text string, limit int) string { return cut(s.clean(cut(text, 4*limit)), limit) }

func newMessage(cfg *Config, a *tasklist.Alerts, b *batch) *message {
	m := &message{words: cmp.Or(languages[a.Language], languages["en"]), env: cfg.Env, console: a.Console, zone: cfg.Zone,
		events: slices.SortedFunc(maps.Values(b.events), gravestFirst), counts: maps.Clone(b.more)}
	if a.Language == "zh" && cfg.Chinese != nil {
		m.phrases = cfg.Chinese()
	}
	for _, e := range m.events {
		m.counts[e.topic()]++
	}
	for _, n := range m.counts {
		m.total += n
	}
	return m
}

// title always has the word "Nacron", for bots that ask for a keyword.
func (m *message) title(s style) string {
	var parts []string
	switch {
	case m.test != "":
		parts = []string{m.testTitle}
	case m.total == 1:
		parts = []string{m.head(s, m.events[0])}
	default:
		for _, topic := range topics {
			if n := m.counts[topic]; n > 0 {
				parts = append(parts, fmt.Sprintf(m.words.counts[topic], n))
			}
		}
	}
	return "[" + s.show("Nacron "+m.env, 80) + "] " + strings.Join(parts, m.comma)
}

func anySize(string) bool { return true }

// text returns the title and as many alerts as fit, and says how many more there are.
func (m *message) text(s style, fits func(string) bool) string {
	title := m.title(s)
	if m.test != "" {
		return strings.TrimSpace(title + "\n" + fmt.Sprintf(m.testText, s.clean(m.test)) + "\n" + m.console)
	}
	rest := func(shown int) string {
		if shown == m.total {
			return ""
		}
		return strings.TrimSuffix("\n\n"+fmt.Sprintf(m.more, m.total-shown)+"\n"+m.console, "\n")
	}
	text, shown := title, 0
	for _, e := range m.events[:min(len(m.events), s.alerts)] {
		lines := append([]string{text}, m.lines(s, e)...)
		if m.total > 1 {
			lines = slices.Insert(lines, 1, "", m.head(s, e))
		}
		fit := func() bool { return fits(strings.Join(lines, "\n") + rest(shown+1)) }
		for shown == 0 && len(lines) > 1 && !fit() {
			lines = lines[:len(lines)-1] // Part of the first is better than none.
		}
		if !fit() {
			break
		}
		text, shown = strings.Join(lines, "\n"), shown+1
	}
	return text + rest(shown)
}

// head says what has happened, and to what.
func (m *message) head(s style, e *event) string {
	what := m.once[e.Kind]
	if e.times > 1 {
		what = fmt.Sprintf(m.again[e.Kind], e.times)
	}
	switch {
	case e.state == firing:
	case e.times > 0:
		what = fmt.Sprintf(m.since[e.state], what)
	case e.state == recovered:
		what = cmp.Or(m.recovered[e.Kind], m.over[e.Kind])
	default:
		what = m.over[e.Kind]
	}
	subject := s.show(cmp.Or(e.TaskID, e.Service, e.List), 160)
	if e.Timers {
		subject = fmt.Sprintf(m.timers, subject)
	}
	head := what + m.colon + subject
	if e.Name != "" && !m.brief {
		head += fmt.Sprintf(m.name, s.show(e.Name, 100))
	}
	return head
}

// lines follow the head. The link is last, as the one to lose if they do not fit.
func (m *message) lines(s style, e *event) (lines []string) {
	add := func(label, text string, limit int) {
		if text != "" {
			lines = append(lines, label+m.colon+s.show(text, limit))
		}
	}
	if !m.brief {
		add(m.owner, e.Owner, 100)
	}
	if e.times > 0 {
		if e.Kind == api.Rejected && e.TaskID != "" {
			add(m.list, e.List, 160)
		} else {
			add(m.service, e.Service, 100)
		}
		add(m.run, e.BatchID, 300)
		if e.At != 0 {
			add(m.time, time.UnixMilli(e.At).In(cmp.Or(e.Zone, m.zone)).Format("2006-01-02 15:04:05 -07:00"), 100)
		}
		if !m.brief {
			add(m.cause, wire.Abridge(s.clean(m.phrases.Word(health.Explain(e.Why, e.Detail))), s.detailBytes), s.detailBytes)
		}
		if e.state == firing && len(e.HeldUp) > 0 {
			lines = append(lines, m.heldUp+m.colon+m.steps(s, e.HeldUp))
		}
	}
	if link := m.link(e); link != "" && !m.brief {
		lines = append(lines, link)
	}
	return lines
}

// steps names as many as the medium has room for, and counts the rest.
func (m *message) steps(s style, taskIDs []string) string {
	text := s.show(taskIDs[0], 160)
	for i, id := range taskIDs[1:] {
		if id = s.show(id, 160); len(text)+len(id) > s.detailBytes/2 {
			return text + fmt.Sprintf(m.moreHeldUp, len(taskIDs)-1-i)
		}
		text += m.comma + id
	}
	return text
}

// link returns the console's page for an event, if the list names a console.
func (m *message) link(e *event) string {
	switch {
	case m.console == "":
		return ""
	case e.Kind.OfList() || e.Kind.OfService():
		return m.console + "/"
	case e.Timers:
		return m.console + "/timers?task=" + url.QueryEscape(e.TaskID) + "&service=" + url.QueryEscape(e.Service)
	case e.BatchID != "" && e.times > 0:
		return m.console + "/run?id=" + url.QueryEscape(e.BatchID)
	}
	return m.console + "/task?id=" + url.QueryEscape(e.TaskID)
}
