package listedit

import (
	"context"
	"time"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/internal/phrase"
	"github.com/nacron/nacron/internal/task"
)

// writeTimeout bounds one write, with its waiting and its retries.
const writeTimeout = time.Minute

// Publish replaces a list, unless the text has a fault or the source has changed since edit.Base. If the source has
// this very text it succeeds and writes nothing, so a call whose answer was lost may be repeated. It returns every
// task that it added, changed or removed.
func (e *Editor) Publish(ctx context.Context, edit api.Edit) (api.Published, []Change, error) {
	l, err := e.listFor(edit)
	if err != nil {
		return api.Published{}, nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	if err := l.writing.take(ctx); err != nil {
		return api.Published{}, nil, err
	}
	defer l.writing.release()

	store, text := e.storeOf(l.Source), []byte(edit.Content)
	old, err := store.read(ctx)
	switch {
	case err != nil:
		return api.Published{}, nil, failure(err)
	case len(old) > 0 && string(old) == edit.Content:
		return api.Published{Name: l.Name, Checksum: checksum(old)}, nil, nil
	case checksum(old) != edit.Base:
		return api.Published{}, nil, stale(l.Name, edit.Base, checksum(old))
	}
	v := e.judge(l, old, text)
	if err := v.refusal(); err != nil {
		return api.Published{}, nil, err
	}
	if err := store.swap(ctx, old, text); err != nil {
		return api.Published{}, nil, failure(err)
	}
	l.parsed.Store(&v.parsed)
	return api.Published{Name: l.Name, Checksum: v.parsed.Checksum, Changed: true}, v.changes, nil
}

func (e *Editor) listFor(edit api.Edit) (*list, error) {
	if len(edit.Content) > task.MaxListBytes {
		return nil, refuse(api.TooLarge, "the list is larger than %d MiB; split it", task.MaxListBytes>>20)
	}
	return e.editable(edit.Name)
}

func stale(name, base, present string) error {
	what := phrase.New("has changed since it was read")
	if base == "" {
		what = phrase.New("exists already")
	} else if present == "" {
		what = phrase.New("has been deleted since it was read")
	}
	return refuse(api.Conflict, "%s %s; read it again, and make the edit on that", name, what)
}

func (v verdict) refusal() error {
	if len(v.faults) == 0 {
		return nil
	}
	more := phrase.New("")
	if len(v.faults) > 1 {
		more = phrase.New(" (and %d more)", len(v.faults)-1)
	}
	return refuse(api.Invalid, "nothing is published, since the text has a fault: %v%s", v.faults[0], more)
}
