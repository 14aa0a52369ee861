package monitor

import (
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/flow"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

// maxAncestors bounds the runs that are read to find one root cause.
const maxAncestors = 4 * api.MaxSteps

// Lineages reads the runs of a workflow's steps for one answer, with many tasks to a request, and keeps what it has
// read. It is not safe for concurrent use.
type Lineages struct {
	catalog  *Catalog
	services *Services
	runs     map[Point]flow.Runs
	ledgers  map[string]taskLedger
	// origins and standings are worked out from the runs, and forgotten when more are read.
	origins   map[Place]Place
	standings map[Place]standing
	// failed has the error of each service that could not be read, and is not asked again.
	failed map[string]error
}

// taskLedger is a task's state, as it was read with its runs.
type taskLedger struct {
	wire.TaskState
	now, prunedBefore int64
}

// Lineages returns a reader that has read nothing.
func (ss *Services) Lineages(c *Catalog) *Lineages {
	return &Lineages{catalog: c, services: ss, runs: map[Point]flow.Runs{}, ledgers: map[string]taskLedger{}, failed: map[string]error{},
		origins: map[Place]Place{}, standings: map[Place]standing{}}
}

// Read reads the points that it has not read yet.
func (l *Lineages) Read(ctx context.Context, points ...Point) {
	clear(l.origins)
	clear(l.standings)
	wanted := map[string]map[string][]int64{}
	for _, p := range points {
		e := l.catalog.Find(p.TaskID)
		if _, read := l.runs[p]; read || e == nil || p.Instant <= 0 || l.failed[e.ExecutorService] != nil {
			continue
		}
		if wanted[e.ExecutorService] == nil {
			wanted[e.ExecutorService] = map[string][]int64{}
		}
		wanted[e.ExecutorService][e.ID] = append(wanted[e.ExecutorService][e.ID], p.Instant)
	}
	services := slices.Collect(maps.Keys(wanted))
	requests, answers, errs := make([][]wire.Sync, len(services)), make([][]wire.SyncAnswer, len(services)), make([]error, len(services))
	Each(services, func(i int, service string) {
		requests[i] = syncsFor(wanted[service])
		for _, request := range requests[i] {
			answer, err := l.services.Sync(ctx, service, request)
			if err == nil && !answer.Workflows {
				err = &gap{service, api.NoWorkflows, "its executors are of a release without workflows"}
			}
			if errs[i] = err; err != nil {
				return
			}
			answers[i] = append(answers[i], answer)
		}
	})
	for i, service := range services {
		if errs[i] != nil {
			l.failed[service] = errs[i]
		}
		for j, answer := range answers[i] {
			for k, asked := range requests[i][j].Tasks {
				l.ledgers[asked.TaskID] = taskLedger{answer.Tasks[k], answer.Now, answer.PrunedBefore}
				for _, instant := range asked.Instants {
					l.runs[Point{asked.TaskID, instant}] = flow.At(asked.TaskID, instant, answer.Tasks[k].AtInstants)
				}
			}
		}
	}
}

// syncsFor returns the fewest requests that read these instants of each task.
func syncsFor(instants map[string][]int64) (requests []wire.Sync) {
	room := 0
	for _, id := range slices.Sorted(maps.Keys(instants)) {
		for some := range slices.Chunk(slices.Compact(slices.Sorted(slices.Values(instants[id]))), wire.MaxSyncRuns) {
			if len(some) > room || len(requests[len(requests)-1].Tasks) == wire.MaxSyncTasks {
				requests, room = append(requests, wire.Sync{}), wire.MaxSyncRuns
			}
			last := &requests[len(requests)-1]
			last.Tasks, room = append(last.Tasks, wire.TaskSync{TaskID: id, Instants: some}), room-len(some)
		}
	}
	return requests
}

// ReadUpstream reads what the places wait for. With all set, it goes on up to the roots.
func (l *Lineages) ReadUpstream(ctx context.Context, all bool, places ...Place) {
	var points []Point
	seen, direct := map[Place]bool{}, len(places)
	places = slices.Clone(places)
	for i := 0; i < len(places) && i < direct+maxAncestors; i++ {
		for _, up := range l.catalog.Upstream(places[i]) {
			if !seen[up] {
				// Only the run that a pass begins with tells whether a step that has no run yet will get one.
				if seen[up], points = true, append(points, up.Point); all || !l.catalog.Find(up.TaskID).HasTimetable() || up.Line.Part != "" {
					places = append(places, up)
				}
			}
		}
	}
	l.Read(ctx, points...)
}

// PlaceOf returns the place of the run that has this part, at a point that has been read.
func (l *Lineages) PlaceOf(p Point, part string) Place {
	line, _ := l.at(p).LineOf(part)
	return Place{p, line}
}

func (l *Lineages) at(p Point) flow.Runs {
	if runs, read := l.runs[p]; read {
		return runs
	}
	return flow.Runs{TaskID: p.TaskID, Instant: max(0, p.Instant)}
}

// Lineage is empty for a place that has not been read.
func (l *Lineages) Lineage(p Place) flow.Lineage { return l.at(p.Point).In(p.Line) }

func (l *Lineages) unread(p Point) bool {
	_, read := l.runs[p]
	return !read && p.Instant > 0
}

// Err returns why one of the ledgers could not be read, or nil.
func (l *Lineages) Err() error {
	if len(l.failed) == 0 {
		return nil
	}
	return Refuse(l.failed[slices.Min(slices.Collect(maps.Keys(l.failed)))])
}

// addGaps adds those of the services that have none among them yet.
func (l *Lineages) addGaps(gaps []api.Gap) []api.Gap {
	for _, service := range slices.Sorted(maps.Keys(l.failed)) {
		if !slices.ContainsFunc(gaps, func(g api.Gap) bool { return g.Service == service }) {
			gaps = append(gaps, gapsOf(service, l.failed[service])...)
		}
	}
	return gaps
}

// summaries gives each of the runs that a ledger has its summary. The latest runs of all of a service's tasks take one
// request, and so only an old instant takes one for each task.
func (l *Lineages) summaries(ctx context.Context, runs []*api.StepRun, known map[string]wire.RunSummary) {
	byService := map[string]map[string][]*api.StepRun{}
	for _, r := range runs {
		if summary, ok := known[r.BatchID]; ok {
			summarize(r, summary)
		} else if r.Run != nil {
			service := l.catalog.Find(r.TaskID).ExecutorService
			if byService[service] == nil {
				byService[service] = map[string][]*api.StepRun{}
			}
			byService[service][r.TaskID] = append(byService[service][r.TaskID], r)
		}
	}
	// Each run has a summary from its lineage already, and keeps that if a read fails.
	fill := func(own []*api.StepRun, from []wire.RunSummary) []*api.StepRun {
		return slices.DeleteFunc(own, func(r *api.StepRun) bool {
			i := slices.IndexFunc(from, func(x wire.RunSummary) bool { return x.BatchID == r.Run.BatchID })
			if i >= 0 {
				summarize(r, from[i])
			}
			return i >= 0
		})
	}
	Each(slices.Collect(maps.Keys(byService)), func(_ int, service string) {
		for ids := range slices.Chunk(slices.Collect(maps.Keys(byService[service])), wire.MaxRecentTasks) {
			recent, err := l.services.history(ctx, service, wire.History{Recent: &wire.RecentQuery{TaskIDs: ids, Count: recentCount}})
			if err != nil {
				return
			}
			Each(ids, func(_ int, id string) {
				e := Record{l.catalog.Find(id), l.services}
				for _, r := range fill(byService[service][id], e.shift(recent.Recent[id])) {
					q := wire.RunsQuery{TaskID: id, From: r.TriggerTime, To: r.TriggerTime, Limit: maxPage}
					answer, _ := e.History(ctx, wire.History{Runs: &q})
					fill([]*api.StepRun{r}, answer.Runs)
				}
			})
		}
	})
}

// summarize leaves a run alone that has ended since its state was judged, so that the two agree.
func summarize(r *api.StepRun, summary wire.RunSummary) {
	if r.Run != nil && r.Run.Outcome == summary.Outcome {
		if r.Run = &summary; r.State == api.StepRunning && !summary.Running && summary.RetryAt != 0 {
			r.State = api.StepPending
		}
	}
}
