package edit

import (
	"bytes"
	"context"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/apierror"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
)

// writeTimeout bounds one write, with its waiting and its retries.
const writeTimeout = time.Minute

// Publish replaces a list, unless the text has a fault or the source has changed since edit.Base in a way that cannot be
// merged. If the source has the edit already it succeeds and writes nothing, so a call whose answer was lost may be
// repeated. It returns every task that it added, changed or removed.
func (e *Editor) Publish(ctx context.Context, edit Edit) (Published, []Change, error) {
	l, err := e.listFor(edit)
	if err != nil {
		return Published{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := takeTurn(ctx, l.writing); err != nil {
		return Published{}, nil, err
	}
	defer l.writing.Release(1)

	store, text := e.storeOf(l.Source), []byte(edit.Content)
	old, err := store.read(ctx)
	if err != nil {
		return Published{}, nil, failure(err)
	}
	merges := checksum(old) != edit.Base && canMerge(edit, old)
	if merges {
		merged, conflicts := merge(edit.Original, edit.Content, string(old))
		if text = []byte(merged); len(conflicts) > 0 {
			return Published{}, nil, apierror.Errorf(apierror.Conflict, "somebody else has changed %.300s too; review the edit again", strings.Join(conflicts, ", "))
		}
	}
	switch {
	case len(old) > 0 && bytes.Equal(old, text):
		return Published{Name: l.Name, Checksum: checksum(old)}, nil, nil
	case checksum(old) != edit.Base && !merges:
		return Published{}, nil, stale(l.Name, edit.Base, checksum(old))
	}
	v := e.judge(l, old, text)
	// Nobody has seen the merged text, so it must do to the tasks just what the edit did to its original.
	if merges && !sameChanges(v.changes, e.judge(l, []byte(edit.Original), []byte(edit.Content)).changes) {
		return Published{}, nil, apierror.Errorf(apierror.Conflict, "%s has changed since it was read, in a way that bears on this edit; review it again", l.Name)
	}
	if err := v.refusal(); err != nil {
		return Published{}, nil, err
	}
	if err := store.swap(ctx, old, text); err != nil {
		return Published{}, nil, failure(err)
	}
	l.parsed.Store(&v.parsed)
	return Published{Name: l.Name, Checksum: v.parsed.Checksum, Changed: true}, v.changes, nil
}

func (e *Editor) listFor(edit Edit) (*list, error) {
	if max(len(edit.Content), len(edit.Original)) > tasklist.MaxListBytes {
		return nil, apierror.Errorf(apierror.TooLarge, "the list is larger than %d MiB; split it", tasklist.MaxListBytes>>20)
	}
	return e.editable(edit.Name)
}

// canMerge is false for a list that has been deleted, which a merge would bring back in part.
func canMerge(edit Edit, present []byte) bool {
	return edit.Original != "" && len(present) > 0 && string(present) != edit.Original && utf8.Valid(present)
}

func sameChanges(a, b []Change) bool {
	byID := make(map[string]Change, len(a))
	for _, c := range a {
		byID[c.Task.ID] = c
	}
	calendars := map[[2]*task.Calendar]bool{}
	return len(a) == len(b) && !slices.ContainsFunc(b, func(c Change) bool {
		other := byID[c.Task.ID]
		return other.Kind != c.Kind || !same(*other.Task.Task(), *c.Task.Task(), calendars)
	})
}

func stale(name, base, present string) error {
	what := phrase.New("has changed since it was read")
	if base == "" {
		what = phrase.New("exists already")
	} else if present == "" {
		what = phrase.New("has been deleted since it was read")
	}
	return apierror.Errorf(apierror.Conflict, "%s %s; read it again, and make the edit on that", name, what)
}

func (v verdict) refusal() error {
	if len(v.faults) == 0 {
		return nil
	}
	more := phrase.New("")
	if len(v.faults) > 1 {
		more = phrase.New(" (and %d more)", len(v.faults)-1)
	}
	return apierror.Errorf(apierror.Invalid, "nothing is published, since the text has a fault: %v%s", v.faults[0], more)
}
