package operator

import (
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/tasklist/edit"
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
func (o *Operator) List(ctx context.Context, name string) (api.ListText, error) {
	return o.cfg.Editor.List(ctx, name)
}

// Check implements [api.Service].
func (o *Operator) Check(ctx context.Context, e api.Edit) (api.Review, error) {
	return o.cfg.Editor.Check(ctx, e)
}

// SetEnabled implements [api.Service].
func (o *Operator) SetEnabled(ctx context.Context, id string, enabled bool) (api.Published, error) {
	published, err := o.cfg.Editor.SetEnabled(ctx, id, enabled)
	if err != nil || !published.Changed {
		return published, err
	}
	note := wire.Note{TaskID: id, Key: rand.Text(), Action: "pause", Detail: published.Name}
	if enabled {
		note.Action = "resume"
	}
	var service string // a bad entry may have none
	if e := o.cfg.Monitor.Lists.Catalog().Find(id); e != nil {
		service = e.ExecutorService
	}
	o.Notes.record(ctx, service, note)
	o.await(ctx, func(c *monitor.Catalog) bool { e := c.Find(id); return e == nil || e.Enabled == enabled })
	return published, nil
}

// Publish implements [api.Service].
func (o *Operator) Publish(ctx context.Context, e api.Edit) (api.Published, error) {
	before := o.cfg.Monitor.Lists.Catalog()
	published, changes, err := o.cfg.Editor.Publish(ctx, e)
	if err != nil || !published.Changed {
		return published, err
	}
	o.cfg.Logger.Info("an operator has published a task list", "user", api.UserOf(ctx).Name, "source", published.Name,
		"checksum", published.Checksum, "tasksChanged", len(changes))
	o.await(ctx, func(c *monitor.Catalog) bool { return c.Has(published.Name, published.Checksum) })
	notes := map[string][]wire.Note{}
	for _, change := range changes[:min(len(changes), maxNotedChanges)] {
		service := change.Task.ExecutorService
		notes[service] = append(notes[service], wire.Note{TaskID: change.Task.ID, Key: rand.Text(), Action: actionOf(before, change), Detail: published.Name})
	}
	monitor.Each(slices.Collect(maps.Keys(notes)), func(_ int, service string) { o.Notes.record(ctx, service, notes[service]...) })
	return published, nil
}

func (o *Operator) await(ctx context.Context, inForce func(*monitor.Catalog) bool) {
	for end := time.Now().Add(inForceWithin); ctx.Err() == nil && time.Now().Before(end) && !inForce(o.cfg.Monitor.Lists.Catalog()); {
		time.Sleep(inForcePoll)
	}
}

// actionOf names a change that was published. One that switches its task off or on is a pause or a resume like any other.
func actionOf(before *monitor.Catalog, change edit.Change) string {
	switch old := before.Find(change.Task.ID); {
	case old == nil || old.Enabled == change.Task.Enabled:
		return "publish"
	case old.Enabled:
		return "pause"
	}
	return "resume"
}
