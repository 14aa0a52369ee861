package operator

import (
	"context"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// An operator only ever stores a request for a step. The planner then holds it until its upstream runs allow it, so
// what is judged here keeps a preview honest, and cannot let a step run early.

// resume asks for the run that takes the place of one which was skipped on account of its upstream runs.
func (o *Operator) resume(ctx context.Context, e monitor.Record, id protocol.BatchID) (api.Requested, error) {
	l, point := o.cfg.Monitor.Services.Lineages(o.cfg.Monitor.Lists.Catalog()), monitor.Point{TaskID: e.ID, Instant: id.TriggerTime}
	l.Read(ctx, point)
	p := l.PlaceOf(point, id.Part)
	if l.ReadUpstream(ctx, false, p); l.Err() != nil {
		return api.Requested{}, l.Err()
	}
	lineage, resumed := l.Lineage(p), protocol.BatchID{TaskID: e.ID, TriggerTime: id.TriggerTime, Part: flow.ResumePart(id.String())}
	decisive, _ := lineage.Decisive()
	switch _, verdict := l.Judge(p, l.Input); {
	case slices.ContainsFunc(lineage.All, func(run wire.InstantRun) bool { return run.Part == resumed.Part }):
		return api.Requested{BatchID: resumed.String(), Repeated: true}, nil
	case decisive.Part != id.Part:
		return api.Requested{}, api.Errorf(api.Conflict, "this instant has been run again since, so a retry would repeat work: see %s", lineage.BatchID(decisive))
	case verdict.Decision == flow.Skip:
		return api.Requested{}, errNotAllowed(id, verdict.Cause)
	}
	if _, err := o.offer(ctx, e, lineage.Next()); err != nil {
		return api.Requested{}, err
	}
	o.Notes.record(ctx, e.ExecutorService, wire.Note{TaskID: e.ID, Key: resumed.String(), Action: "retry", BatchID: resumed.String(), Detail: id.String()})
	return api.Requested{BatchID: resumed.String()}, nil
}

func errNotAllowed(id protocol.BatchID, cause wire.Cause) error {
	root, fate := cause.Root()
	if fate == wire.FateSucceeded {
		return api.Errorf(api.Conflict, "run %s was not needed, since nothing before it has failed", id)
	}
	return api.Errorf(api.Conflict, "run %s would be skipped again, since %s has not succeeded: retry or backfill that, and this one follows by itself", id, root)
}

// gate adjusts a backfill to the upstream runs of its steps. It is given the steps in dependency order, and remembers
// what the backfill is about to run.
type gate struct {
	*monitor.Lineages
	coming map[monitor.Point]bool
}

func (o *Operator) newGate(c *monitor.Catalog) *gate {
	return &gate{o.cfg.Monitor.Services.Lineages(c), map[monitor.Point]bool{}}
}

// read reads all that admit needs.
func (g *gate) read(ctx context.Context, plans ...*plan) error {
	var points []monitor.Point
	var places []monitor.Place
	each := func(do func(*plan, *rerun)) {
		for _, p := range plans {
			for i := range p.reruns {
				if len(p.After) > 0 && p.reruns[i].PassedOver == "" {
					do(p, &p.reruns[i])
				}
			}
		}
	}
	each(func(p *plan, r *rerun) { points = append(points, p.point(r)) })
	g.Read(ctx, points...)
	each(func(p *plan, r *rerun) { places = append(places, g.place(p, r)) })
	g.ReadUpstream(ctx, false, places...)
	return g.Err()
}

func (p *plan) point(r *rerun) monitor.Point {
	return monitor.Point{TaskID: p.ID, Instant: r.TriggerTime}
}

func (g *gate) place(p *plan, r *rerun) monitor.Place {
	id, _ := protocol.ParseBatchID(r.retried.BatchID) // it is empty unless the run is a retry
	if r.part != "" {
		id.Part = r.part
	}
	if like, _ := protocol.ParseBatchID(p.like); p.like != "" && !r.forced {
		id = like
	}
	return g.PlaceOf(p.point(r), id.Part)
}

func (g *gate) forecast(p monitor.Place) flow.Input {
	if g.coming[p.Point] {
		return flow.Input{Owed: true}
	}
	return g.Input(p)
}

// admit names a step's new runs as a dispatcher that resumes it would, and passes over those that would only be skipped.
func (g *gate) admit(p *plan) {
	for i := range p.reruns {
		r := &p.reruns[i]
		if r.PassedOver == "" && len(p.After) > 0 {
			g.admitStep(p, r)
		}
		g.coming[p.point(r)] = r.PassedOver == ""
	}
}

func (g *gate) admitStep(p *plan, r *rerun) {
	place := g.place(p, r)
	upstream, verdict := g.Judge(place, g.forecast)
	lineage := g.Lineage(place)
	decisive, _ := lineage.Decisive()
	// Once an upstream run of this backfill succeeds, a dispatcher resumes a step that is held, perhaps before the
	// backfill has stored its own request. A forced name would then make two runs of it.
	resumed := lineage.Held() && slices.ContainsFunc(upstream, func(up monitor.Place) bool { return g.coming[up.Point] })
	switch {
	case verdict.Decision == flow.Skip:
		r.BatchID, r.PassedOver = lineage.BatchID(decisive), api.PassUpstream
	case r.part == "" || (r.forced && !resumed):
	case lineage.Next().Retries == "":
		r.part = lineage.Next().Part
		r.BatchID = lineage.BatchID(wire.InstantRun{Part: r.part})
	}
}
