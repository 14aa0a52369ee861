package edit

import (
	"context"
	"errors"
	"math/rand/v2"
	"reflect"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/pkg/nacos"
)

// After a lost swap, the bound on a random pause doubles from the one to the other.
const firstPause, longestPause = 100 * time.Millisecond, 2 * time.Second

// SetEnabled pauses or resumes a task, by the smallest edit of its list that changes nothing else. For one of an app's
// JSON configs, the answer names that config.
func (e *Editor) SetEnabled(ctx context.Context, id string, enabled bool) (Published, error) {
	if err := task.CheckID(id); err != nil {
		return Published{}, apierror.Errorf(apierror.Invalid, "%v", err)
	}
	inForce := e.inForce()
	// Of two lists that have an ID, only the one in which it runs can disable it.
	index := slices.IndexFunc(inForce, func(l tasklist.List) bool { return find(l, id) != nil })
	if index < 0 {
		index = slices.IndexFunc(inForce, func(l tasklist.List) bool { return slices.Contains(l.Rejected, id) })
	}
	if index < 0 {
		return Published{}, apierror.Errorf(apierror.NotFound, "no list has the task %q", id)
	}
	l := e.lists[index]
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := takeTurn(ctx, l.writing); err != nil {
		return Published{}, err
	}
	defer l.writing.Release(1)

	s := switcher{list: l, text: l.Source, inForce: inForce[index], id: id, enabled: enabled}
	if l.App != "" {
		s.text = Source{Name: tasklist.ConfigPrefix + id, Group: tasklist.ConfigGroup, DataID: tasklist.ConfigPrefix + id}
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		published, err := s.attempt(ctx, e.storeOf(s.text))
		if err == nil {
			return published, nil
		} else if !errors.Is(err, nacos.ErrConflict) {
			return Published{}, failure(err)
		}
		if !idle.For(ctx, rand.N(pause)) {
			return Published{}, apierror.Errorf(apierror.Conflict, "others kept changing %s until the time was up; try again", s.text.Name)
		}
	}
}

// switcher sets one task's Enabled.
type switcher struct {
	list *list
	// text is the list's source, or the one config of an app.
	text    Source
	inForce tasklist.List
	id      string
	enabled bool
}

func (s switcher) attempt(ctx context.Context, store store) (Published, error) {
	old, err := store.read(ctx)
	if err != nil {
		return Published{}, err
	}
	before := s.parse(old)
	if done, err := s.examine(old, before); done || err != nil {
		return Published{Name: s.text.Name, Checksum: checksum(old)}, err
	}
	text, err := setEnabled(old, s.id, s.enabled, s.list.App != "")
	if err == nil {
		err = prove(before, s.parse(text), s.id, s.enabled)
	}
	if err != nil {
		return Published{}, apierror.Errorf(apierror.Unsupported, "cannot safely edit task %q in %s: %v; edit the text yourself", s.id, s.text.Name, err)
	}
	return Published{Name: s.text.Name, Checksum: checksum(text), Changed: true}, store.swap(ctx, old, text)
}

func (s switcher) parse(text []byte) tasklist.List {
	if s.list.App == "" {
		return s.list.parse(text)
	}
	parsed, _ := tasklist.ParseConfig(s.list.App, s.text.DataID, text) // the error is among its problems
	return parsed
}

// examine reports whether the text says so already, or why no edit of it would take effect.
func (s switcher) examine(text []byte, parsed tasklist.List) (done bool, err error) {
	written := find(entries(parsed), s.id)
	switch {
	case len(text) == 0:
		return false, apierror.Errorf(apierror.Conflict, "%s is gone from its source; publish it again first", s.text.Name)
	case !utf8.Valid(text):
		return false, notUTF8(s.text.Name)
	case parsed.Checksum == "":
		return false, apierror.Errorf(apierror.Conflict, "dispatchers ignore the list until this is mended: %v", parsed.Problems[0])
	case written == nil:
		return false, apierror.Errorf(apierror.Conflict, "%s has no entry for task %q now; mend the list first, if it has a fault", s.text.Name, s.id)
	}
	// A bad entry can switch its last good definition off, but never on.
	if running := find(s.inForce, s.id); s.enabled && (!written.Enabled || running == nil || !running.Enabled) {
		problems := parsed.Problems
		if s.list.App != "" || s.inForce.Checksum == parsed.Checksum { // only these have the faults between entries
			problems = slices.Concat(problems, s.inForce.Problems)
		}
		if i := slices.IndexFunc(problems, func(p tasklist.Problem) bool { return p.TaskID == s.id && !p.Warning }); i >= 0 {
			return false, apierror.Errorf(apierror.Conflict, "the task cannot be resumed until its entry is mended: %v", problems[i])
		}
	}
	return written.Enabled == s.enabled, nil
}

// entries adds to a list's tasks one for each bad entry, which has only its ID and whether it is enabled.
func entries(l tasklist.List) tasklist.List {
	bad := make([]task.Def, len(l.Rejected))
	for i, id := range l.Rejected {
		bad[i] = *task.DefOf(task.Task{ID: id, Enabled: true})
	}
	return l.Keep(bad)
}

func find(l tasklist.List, id string) *task.Def {
	for i := range l.Tasks {
		if l.Tasks[i].ID == id {
			return &l.Tasks[i]
		}
	}
	return nil
}

// prove checks, with the parser that dispatchers use, that an edit sets one task's Enabled and does nothing else.
func prove(before, after tasklist.List, id string, enabled bool) error {
	if after.Checksum == "" || after.Partial != before.Partial {
		return phrase.Errorf("the edit would spoil the list")
	}
	if !reflect.DeepEqual(before.Alerts, after.Alerts) {
		return phrase.Errorf("the edit would change the alerts too")
	}
	want := slices.Clone(entries(before).Tasks)
	got := entries(after)
	own, edited := find(tasklist.List{Tasks: want}, id), find(got, id)
	if edited == nil || edited.Enabled != enabled {
		return phrase.Errorf("the edit would have no effect")
	}
	own.Enabled = enabled
	if slices.Contains(before.Rejected, id) {
		*own = *edited // its fault may have been the very value that is replaced
	}
	switch changes := Compare(want, got.Tasks); {
	case len(changes) == 0:
		return nil
	case changes[0].Task.ID == id:
		return phrase.Errorf("the edit would change another of its fields too")
	default:
		return phrase.Errorf("the edit would change task %q too, which shares a part of its entry", changes[0].Task.ID)
	}
}
