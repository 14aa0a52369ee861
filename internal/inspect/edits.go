package inspect

import (
	"cmp"
	"context"
	"crypto/rand"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// An edit is answered once it is in force here, or after inForceWithin, so that the next page shows it.
	inForceWithin = 3 * time.Second
	inForcePoll   = 25 * time.Millisecond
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
	note := protocol.Note{TaskID: id, Key: rand.Text(), Action: "pause", Detail: published.Name}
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

// Publish implements [api.Service]. The first 200 tasks that it changes get a note.
func (in *Inspector) Publish(ctx context.Context, edit api.Edit) (api.Published, error) {
	before := in.tasks()
	review, err := in.Check(ctx, edit)
	if err != nil {
		return api.Published{}, err
	}
	published, err := in.cfg.Editor.Publish(ctx, edit)
	if err != nil || !published.Changed {
		return published, err
	}
	in.cfg.Logger.Info("an operator has published a task list", "user", api.UserOf(ctx).Name, "source", published.Name, "checksum", published.Checksum)
	in.await(ctx, func(c *catalog) bool {
		return slices.ContainsFunc(c.lists, func(l List) bool { return l.Name == published.Name && l.Checksum == published.Checksum })
	})
	after, notes := in.tasks(), map[string][]protocol.Note{}
	for _, change := range review.Changes {
		var service string
		if e := cmp.Or(after.find(change.TaskID), before.find(change.TaskID)); e != nil {
			service = e.ExecutorService
		}
		notes[service] = append(notes[service], protocol.Note{TaskID: change.TaskID, Key: rand.Text(), Action: "publish", Detail: published.Name})
	}
	each(slices.Collect(maps.Keys(notes)), func(_ int, service string) { in.note(ctx, service, notes[service]...) })
	return published, nil
}

func (in *Inspector) await(ctx context.Context, inForce func(*catalog) bool) {
	for end := time.Now().Add(inForceWithin); ctx.Err() == nil && time.Now().Before(end) && !inForce(in.tasks()); {
		time.Sleep(inForcePoll)
	}
}
