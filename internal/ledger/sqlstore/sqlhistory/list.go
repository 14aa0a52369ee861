package sqlhistory

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
)

// maxSifted is how many rows of a table one listing looks through for an outcome.
const maxSifted = 20_000

// A probe reads entries from one end of a range of an index: a trigger time, a part and a shard total.
type probe struct {
	query string
	args  []any
	// full is how many entries show that there may be more.
	full    int
	listing *history.Listing
	entries []history.Entry
}

// span is the rows of a table, called r, that belong to a window.
type span struct {
	// from ends in the condition.
	from, order string
	args        []any
	shardTotal  string
}

func (s span) probe(into *history.Listing, rows, offset int) *probe {
	return &probe{query: "SELECT r.trigger_time, r.part, " + s.shardTotal + " AS shard_total" + s.from + s.order + " LIMIT ? OFFSET ?",
		args: append(slices.Clone(s.args), rows, offset), full: rows, listing: into}
}

func (s span) and(condition string, args ...any) span {
	s.from, s.args = s.from+" AND "+condition, slices.Concat(s.args, args)
	return s
}

// scheduled spans the rows of nacron_batch or nacron_attempt that have no part.
func (p Source) scheduled(table string, w history.Window) span {
	through := w.Before.Time
	if w.Before.Part == "" {
		through--
	}
	return span{from: " FROM " + table + " r" + p.db.Dialect.ByTask(table) + " WHERE r.env = ? AND r.task_id = ? AND r.part = '' AND r.trigger_time BETWEEN ? AND ?",
		order: " ORDER BY r.trigger_time DESC", args: []any{p.db.Env, w.TaskID, w.From, through}, shardTotal: "r.shard_total"}
}

// requested spans the rows of nacron_request. No index has the other rows with a part by task and time.
func (p Source) requested(w history.Window, join string) span {
	total := func(table string) string {
		return "(SELECT a.shard_total FROM " + table + " a WHERE " + sameRun + " LIMIT 1)"
	}
	return span{from: " FROM nacron_request r" + p.db.Dialect.ByTask("nacron_request") + join +
		" WHERE r.env = ? AND r.task_id = ? AND r.trigger_time BETWEEN ? AND ? AND (r.trigger_time < ? OR r.part < ?)",
		order: " ORDER BY r.trigger_time DESC, r.part DESC", args: []any{p.db.Env, w.TaskID, w.From, w.Before.Time, w.Before.Time, w.Before.Part},
		shardTotal: "COALESCE(" + total("nacron_batch") + ", " + total("nacron_attempt") + ", 1)"}
}

// List implements [history.Source].
func (p Source) List(ctx context.Context, windows []history.Window) ([]history.Listing, error) {
	listings := make([]history.Listing, len(windows))
	probes, err := p.timerProbes(ctx, windows, listings)
	if err != nil {
		return nil, err
	}
	for i, w := range windows {
		spans := []span{p.requested(w, ""), p.scheduled("nacron_attempt", w), p.scheduled("nacron_batch", w)}
		if w.Outcome != "" {
			if spans, err = p.sift(ctx, w, &listings[i]); err != nil {
				return nil, err
			}
		}
		for _, s := range spans {
			probes = append(probes, s.probe(&listings[i], w.Rows, 0))
		}
		if w.From > 0 {
			probes = append(probes, p.stretch(w, &listings[i]))
		}
	}
	if err := p.sendProbes(ctx, probes); err != nil {
		return nil, err
	}
	for _, probe := range probes {
		probe.listing.Entries = append(probe.listing.Entries, probe.entries...)
	}
	return listings, nil
}

// sift returns the spans of the runs that have a shard with the window's outcome. No index finds those, so it first
// cuts the listing where looking through the rows would take too long.
func (p Source) sift(ctx context.Context, w history.Window, into *history.Listing) ([]span, error) {
	var ends []*probe
	shards := " LEFT JOIN nacron_batch a" + p.db.Dialect.ByPrimaryKey + " ON " + sameRun
	for _, s := range []span{p.requested(w, shards), p.scheduled("nacron_batch", w)} {
		s.shardTotal = "0" // the index has the rest
		ends = append(ends, s.probe(into, 1, p.Sifted))
	}
	err := p.sendProbes(ctx, ends)
	w.From = max(w.From, into.Floor.Time)
	return []span{
		p.requested(w, "").and("(SELECT 1 FROM nacron_batch a WHERE "+sameRun+" AND a.outcome = ? LIMIT 1) = 1", string(w.Outcome)),
		p.scheduled("nacron_batch", w).and("r.outcome = ?", string(w.Outcome)),
	}, err
}

// stretch finds the one that reaches a window. No scheduled run has a row inside it, so it can only be the row before.
func (p Source) stretch(w history.Window, into *history.Listing) *probe {
	s := p.scheduled("nacron_batch", history.Window{TaskID: w.TaskID, Before: rules.Key{Time: w.From}})
	return &probe{query: "SELECT trigger_time, part, 1 AS shard_total FROM (SELECT r.trigger_time, r.part, r.through_time" +
		s.from + s.order + " LIMIT 1) s WHERE through_time >= ?", args: append(s.args, w.From), full: 2, listing: into}
}

// sendProbes runs many probes to a statement, and cuts the listing of each that comes back full.
func (p Source) sendProbes(ctx context.Context, probes []*probe) error {
	for some := range slices.Chunk(probes, tables.Chunk) {
		queries := make([]string, len(some))
		var args []any
		for i, probe := range some {
			queries[i], args = fmt.Sprintf("SELECT %d, trigger_time, part, shard_total FROM (%s) p", i, probe.query), append(args, probe.args...)
		}
		err := p.readRows(ctx, strings.Join(queries, " UNION ALL "), args, func(scan tables.Scanner) error {
			var i int
			var e history.Entry
			err := scan(&i, &e.Time, &e.Part, &e.ShardTotal)
			some[i].entries = append(some[i].entries, e)
			return err
		})
		if err != nil {
			return err
		}
	}
	for _, probe := range probes {
		if len(probe.entries) == probe.full {
			probe.listing.Cut(slices.MinFunc(probe.entries, history.Entry.Compare).Key)
		}
	}
	return nil
}
