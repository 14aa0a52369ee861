package inspect

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/tasklist/edit"
	"github.com/nacron/nacron/internal/wire"
)

// note keeps who did what in the log, and in the tasks' ledger: now, or else once that can be reached. A note's Key may be
// any text that is the same when the action is repeated.
func (in *Inspector) note(ctx context.Context, service string, notes ...wire.Note) {
	at := now()
	for i := range notes {
		n := &notes[i]
		n.User, n.Key = api.UserOf(ctx).Name, fmt.Sprintf("%s-%.12x", n.Action, sha256.Sum256([]byte(n.Key)))
	}
	ctx = context.WithoutCancel(ctx) // the action has been taken, whether or not its caller waits
	var err error
	for some := range slices.Chunk(notes, wire.MaxNotes) {
		if err == nil {
			_, err = ask(ctx, in, service, wire.Executor.Notes, wire.Notes{Env: in.cfg.Env, Notes: some})
		}
		for _, n := range some {
			log := in.cfg.Logger.With("user", n.User, "action", n.Action, "taskId", n.TaskID, "batchId", n.BatchID, "detail", n.Detail)
			switch n.At = at; {
			case err == nil:
				log.Info("an operator has acted")
			case service != "" && mayMend(err) && in.outbox.add(Unsent{service, n}):
				log.Info("an operator has acted, and the task's ledger will be told once it can be reached", "error", err)
			default:
				log.Warn("an operator has acted, and the task's ledger could not be told", "error", err)
			}
		}
	}
}

// actionOf names a change that was published. One that switches its task off or on is a pause or a resume like any other.
func actionOf(before *catalog, change edit.Change) string {
	switch old := before.find(change.Task.ID); {
	case old == nil || old.Enabled == change.Task.Enabled:
		return "publish"
	case old.Enabled:
		return "pause"
	}
	return "resume"
}

// NoteSpan has a span noted in its service's ledger. It does not block.
func (in *Inspector) NoteSpan(span planner.Span) {
	in.outbox.add(Unsent{span.Service, span.Note(span.Subject)})
	if span.Subject == planner.OutageSubject(span.Service) { // a dispatcher that is gone may have left notes for it
		in.outbox.lookAtSpool.Store(true)
	}
}
