package source

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/tasklist/source/lastgood"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	// keepWithin spreads the dispatchers' writes of one version, so that most find it done.
	keepWithin = 500 * time.Millisecond
	// keepAgainAfter follows an outage or a lost swap, and keepRefusedAfter any other failure.
	keepAgainAfter, keepRefusedAfter = 2 * time.Second, 20 * time.Second
)

// recall starts a list from the disk, which is also where a bad entry's last good definition is.
func (k *keeper) recall(s Source) *list {
	l := &list{State: State{Source: s}, latest: tasklist.List{Partial: true}, toKeep: make(chan lastgood.Document, 1)}
	if cached, err := s.ReadCache(); err != nil {
		k.Logger.Warn("cannot use the task list on disk", "error", err)
	} else if cached.List.Checksum != "" {
		k.fallBack(l, cached, s.CachePath)
	}
	l.latest.Source = s.Label
	l.List = l.latest
	return l
}

func (k *keeper) fallBack(l *list, d lastgood.Document, from string) {
	l.latest, l.stamps, l.former, l.edits, l.recalledFrom = d.List, d.Stamps, d.Former, d.Edits, from
	l.latest.Source, l.origin, l.unsent, l.confirmed = l.Source.Label, recalled, true, k.Now()-max(0, time.Since(d.SavedAt))
}

// fetchSpare reads the document that the dispatchers keep in Nacos, and waits out an outage to do so. It returns the
// versions that the list is known to have reached.
func (k *keeper) fetchSpare(ctx context.Context, l *list, report func(reading)) map[string]nacos.Stamp {
	var spare lastgood.Document
	for l.Source.kept != nil {
		var err error
		if spare, err = l.Source.kept.Read(ctx); errors.Is(err, nacos.ErrUnreachable) {
			if report(reading{err: err}); idle.For(ctx, time.Second/4) {
				continue
			}
		} else if err != nil && ctx.Err() == nil {
			k.Logger.Warn("cannot use the last good task list in Nacos", "source", l.Source.Label, "error", err)
		}
		break
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	own := k.document(l, l.latest)
	if spare.List.Checksum == "" || spare.OlderThan(own) || l.origin == recalled && !own.OlderThan(spare) && spare.SavedAt.Before(own.SavedAt) {
		return l.stamps
	}
	spare.List.Source = l.Source.Label
	l.spare = &spare
	return spare.Stamps
}

// previous returns each list's last good definitions.
func (k *keeper) previous() (lists []tasklist.List) {
	for _, l := range k.lists {
		if l.spare != nil {
			lists = append(lists, l.spare.List)
		} else {
			lists = append(lists, l.List)
		}
	}
	return lists
}

// formerServices returns those of a list once it has these tasks.
func (l *list) formerServices(tasks []task.Def) lastgood.Former {
	earlier := []lastgood.Document{{List: l.List, Former: l.former}}
	if l.spare != nil {
		earlier = append(earlier, *l.spare)
	}
	return lastgood.After(tasks, time.Now(), earlier...)
}

// editsUpTo returns those of a list once it is next.
func (l *list) editsUpTo(next tasklist.List) lastgood.Edits {
	if l.spare != nil {
		return l.edits.With(l.spare.Edits, time.Now()).After(l.spare.List.Tasks, next, time.Now())
	}
	return l.edits.After(l.List.Tasks, next, time.Now())
}

func (k *keeper) document(l *list, inForce tasklist.List) lastgood.Document {
	return lastgood.Document{List: inForce, Stamps: l.stamps, Former: l.former, Edits: l.edits, SavedAt: time.Now().Add(l.confirmed - k.Now())}
}

// save needs k.mu.
func (k *keeper) save(l *list) {
	d := k.document(l, l.List)
	if err := l.Source.writeCache(d); err != nil {
		k.Logger.Warn("could not keep the task list on disk", "source", l.Source.Label, "error", err)
	}
	select {
	case <-l.toKeep: // out of date before it was written
	default:
	}
	l.toKeep <- d
}

// keepInNacos writes what save has left for it, until ctx ends.
func (k *keeper) keepInNacos(ctx context.Context, l *list) {
	var d lastgood.Document
	var again <-chan time.Time
	for warned := false; ; {
		select {
		case <-ctx.Done():
			return
		case d = <-l.toKeep:
		case <-again:
		}
		idle.For(ctx, rand.N(keepWithin))
		switch err := l.Source.kept.Write(ctx, d); {
		case err == nil, ctx.Err() != nil:
			again, warned = nil, false
		case errors.Is(err, nacos.ErrConflict), errors.Is(err, nacos.ErrUnreachable):
			again = time.After(keepAgainAfter)
		default:
			attrs := []any{"source", l.Source.Label, "error", err}
			if again = time.After(keepRefusedAfter); errors.Is(err, nacosdriver.ErrForbidden) {
				attrs = append(attrs, "advice", "let the Nacos user write the data ID "+l.Source.kept.DataID)
			}
			if !warned {
				k.Logger.Warn("cannot keep the last good task list in Nacos, so only a cache folder carries it over a restart", attrs...)
			}
			warned = true
		}
	}
}
