package cutover

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/xxljob/importer"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// fresh is how old something that the admin left undone may be for a command to do it unasked. It is shorter than
	// any ledger's retention, so that a repeated request is still known by its key.
	fresh = 30 * time.Minute
	// gapKey names the run of an instant that no schedule has.
	gapKey = "xxl-job"
)

// gap has a job's instants that neither the admin nor the task's schedule fires, and that have not been asked for yet.
type gap struct {
	job      job
	instants []time.Time
	made     int
	// An instant from start on is here because publishing was slow. It is left until sure, when the ledger has
	// heard of the schedule, and so tells whether that has it.
	start, sure time.Time
}

// gapOf is given the task's startAt, and when that was in force.
func (l *lastRuns) gapOf(ctx context.Context, j job, start, inForce time.Time) *gap {
	first, doubtful := firstOwed(j, l.byJob[j.ID], l.oldest, l.lastSign)
	// Nacron has had an instant if the admin was only briefly back, or if this command is repeated.
	had := func(at time.Time) bool {
		page, _ := l.runs(ctx, api.RunQuery{TaskID: j.Task.ID, From: at.UnixMilli(), To: at.UnixMilli()}) // if nobody can tell, it is listed
		return slices.ContainsFunc(page.Runs, dealtWith)
	}
	for _, at := range slices.DeleteFunc(doubtful, had) {
		l.leave(j.Task.ID, l.commandFor(j, at), "the admin's log seems to lack the run of %s. Look whether it has run", l.format(at))
	}
	g := &gap{job: j, instants: instants(j, first, later(start, inForce), api.MaxBackfill+1), start: start, sure: inForce.Add(l.pace.patience)}
	if l.held[j.ID] && j.Task.Overlap == task.OverlapSkip {
		g.instants = nil // the admin would have discarded them too
	}
	if n := len(g.instants); n > 0 && first.Before(start) && (n > api.MaxBackfill || l.began.Sub(first) > fresh) {
		if all := instants(j, first, start, maxInstants); !had(all[len(all)-1]) {
			l.leave(j.Task.ID, l.commandFor(j, all[len(all)-1]), "nobody has made %s since %s, which is too long ago or too many to be made up unasked. This makes up the latest",
				phrase.Counted(len(all), "run"), l.format(first))
		}
		g.instants = nil
	}
	return g
}

// makeUp asks for the runs that are due.
func (g *gap) makeUp(ctx context.Context, s *site, unserved bool) {
	id := g.job.Task.ID
	for len(g.instants) > 0 && time.Now().After(g.instants[0]) && ctx.Err() == nil {
		at := g.instants[0]
		if !at.Before(g.start) && time.Now().Before(g.sure) {
			return
		}
		err := errors.New("its service has no executor")
		if !unserved {
			err = s.until(ctx, func() (bool, error) { return g.request(ctx, s, at) })
		}
		if err != nil {
			s.leave(id, "", "%s from %s could not be made up: %v. Repeat this command", phrase.Counted(len(g.instants), "run"), s.format(at), err)
			g.instants = nil
		} else if g.instants = g.instants[1:]; len(g.instants) == 0 && g.made > 0 {
			s.Say("%s: made up %s", id, phrase.Counted(g.made, "run"))
		}
	}
}

// request has to force the run, since the schedule lacks its instant. So it first looks whether Nacron has had that
// instant before a way back.
func (g *gap) request(ctx context.Context, s *site, at time.Time) (done bool, err error) {
	id, instant := g.job.Task.ID, at.UnixMilli()
	page, err := s.runs(ctx, api.RunQuery{TaskID: id, From: instant, To: instant})
	if err != nil || page.Now < instant {
		return false, err
	}
	if slices.ContainsFunc(page.Runs, dealtWith) {
		return true, nil
	}
	filled, err := s.Console.Backfill(ctx, api.Backfill{TaskID: id, From: instant, To: instant, Force: true, Key: gapKey})
	if err == nil && len(filled.Instants) == 1 && filled.Instants[0].PassedOver == "" {
		g.made++
	}
	return true, err
}

// runs fails if the ledger could not be read, since no runs would look the same.
func (s *site) runs(ctx context.Context, q api.RunQuery) (api.RunPage, error) {
	page, err := s.Console.Runs(ctx, q)
	if err == nil && len(page.Missing) > 0 {
		err = fmt.Errorf("task %q: %w (%s)", q.TaskID, errUnread, page.Missing[0].Cause)
	}
	return page, err
}

// dealtWith reports whether a record shows that its instant is nobody else's to run.
func dealtWith(r wire.RunSummary) bool {
	id, _ := protocol.ParseBatchID(r.BatchID) // a ledger stores no other
	return (id.Part == "" || wire.KindOf(id.Part).MakesUp()) && (r.Outcome != protocol.Skipped || r.Reason == protocol.ReasonOverlap)
}

func (s *site) commandFor(j job, at time.Time) string {
	return fmt.Sprintf("nacron run %s --for %s --force --key %s", importer.ShellWord(j.Task.ID), s.format(at), gapKey)
}
