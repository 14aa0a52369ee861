package inspect

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

const (
	// An edit is answered once it is in force here, or after inForceWithin, so that the next page shows it.
	inForceWithin = 3 * time.Second
	inForcePoll   = 25 * time.Millisecond
	// maxNotedChanges bounds the tasks that get a note for one publish.
	maxNotedChanges = 1000
)

// List implements [api.Service].
func (in *Inspector) List(ctx context.Context, name string) (api.ListText, error) {
	return in.cfg.Editor.List(ctx, name)
}

// Check implements [api.Service].
func (in *Inspector) Check(ctx context.Context, edit api.Edit) (api.Review, error) {
	return in.cfg.Editor.Check(ctx, edit)
}

// SetEnabled implements [api.Service].
func (in *Inspector) SetEnabled(ctx context.Context, id string, enabled bool) (api.Published, error) {
	published, err := in.cfg.Editor.SetEnabled(ctx, id, enabled)
	if err != nil || !published.Changed {
		return published, err
	}
	note := wire.Note{TaskID: id, Key: rand.Text(), Action: "pause", Detail: published.Name}
	if enabled {
		note.Action = "resume"
	}
	var service string // a bad entry may have none
	if e := in.tasks().find(id); e != nil {
		service = e.ExecutorService
	}
	in.note(ctx, service, note)
	in.await(ctx, func(c *catalog) bool { e := c.find(id); return e == nil || e.Enabled == enabled })
	return published, nil
}

// Publish implements [api.Service].
func (in *Inspector) Publish(ctx context.Context, edit api.Edit) (api.Published, error) {
	before := in.tasks()
	published, changes, err := in.cfg.Editor.Publish(ctx, edit)
	if err != nil || !published.Changed {
		return published, err
	}
	in.cfg.Logger.Info("an operator has published a task list", "user", api.UserOf(ctx).Name, "source", published.Name,
		"checksum", published.Checksum, "tasksChanged", len(changes))
	in.await(ctx, func(c *catalog) bool {
		return slices.ContainsFunc(c.lists, func(l List) bool { return l.Name == published.Name && l.Checksum == published.Checksum })
	})
	notes := map[string][]wire.Note{}
	for _, change := range changes[:min(len(changes), maxNotedChanges)] {
		service := change.Task.ExecutorService
		notes[service] = append(notes[service], wire.Note{TaskID: change.Task.ID, Key: rand.Text(), Action: actionOf(before, change), Detail: published.Name})
	}
	each(slices.Collect(maps.Keys(notes)), func(_ int, service string) { in.note(ctx, service, notes[service]...) })
	return published, nil
}

func (in *Inspector) await(ctx context.Context, inForce func(*catalog) bool) {
	for end := time.Now().Add(inForceWithin); ctx.Err() == nil && time.Now().Before(end) && !inForce(in.tasks()); {
		time.Sleep(inForcePoll)
	}
}
