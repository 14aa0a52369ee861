package console

import (
	"cmp"
	"strconv"
	"strings"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// onePublish is how far apart, in milliseconds, the notes of one publish may have been stored.
const onePublish = 2000

// action is a note, or with More the first of those that one publish has left on many tasks.
type action struct {
	wire.Note
	More bool
}

func actions(notes []wire.Note) (all []action) {
	for _, n := range notes {
		if len(all) > 0 {
			last := &all[len(all)-1]
			if n.Action == "publish" && last.Action == n.Action && last.User == n.User && last.Detail == n.Detail &&
				last.TaskID != n.TaskID && last.At-n.At <= onePublish {
				last.More = true
				continue
			}
		}
		all = append(all, action{Note: n})
	}
	return all
}

// noteKey returns the key of a note about one timer, or nothing.
func noteKey(n wire.Note) string {
	if key, _, ok := api.ParseTimerNote(n); ok {
		return key
	}
	return ""
}

// retryDetail reads an [api.RetryDetail].
var retryDetail = pattern.Lazy(`^(\d+) \((?:≤|(\S+) –) (\S+)\)$`)

// timerDetail words a note about timers, apart from its key.
func (v *viewer) timerDetail(n wire.Note) (text string, ok bool) {
	if _, to, ok := api.ParseTimerNote(n); ok && to == 0 {
		return "", true
	} else if ok {
		return v.say("notes.movedTo", v.instant(to)), true
	}
	m := retryDetail().FindStringSubmatch(n.Detail)
	if n.Action != api.NoteTimerRetry || m == nil {
		return "", false
	}
	retried, badCount := strconv.Atoi(m[1])
	from, badFrom := v.parseField(m[2])
	to, badTo := v.parseField(m[3])
	if text = v.say("notes.retriedUntil", retried, v.instant(to)); from != 0 {
		text = v.say("notes.retriedBetween", retried, v.instant(from), v.instant(to))
	}
	return text, cmp.Or(badCount, badFrom, badTo) == nil
}

// noteDetail words the instants that an action was about, in the viewer's zone. Any other detail is a name or an ID.
func (v *viewer) noteDetail(n wire.Note) string {
	if text, ok := v.timerDetail(n); ok {
		return text
	}
	span, ok := api.ParseSpan(n.Detail)
	if n.Action != "backfill" || !ok {
		return n.Detail
	}
	text := v.instant(span.From)
	if span.Total > 1 {
		text = v.say("backfills.span", span.Total, text, v.instant(span.To))
	}
	if span.Forced {
		text += " · " + v.say("backfills.forced")
	}
	if span.Workflow {
		text += " · " + v.say("backfill.workflow")
	}
	return text
}

// user translates the mark on a name that nobody has checked.
func (v *viewer) user(name string) string {
	if given, marked := strings.CutSuffix(name, api.SelfDeclared); marked {
		return v.say("user.selfDeclared", given)
	}
	return name
}
