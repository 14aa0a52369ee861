package tables

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/wire"
)

// NoTimer is a condition on a part. As two ranges of the key, it passes over a million timers of one instant unread.
const NoTimer = "(part < '#timer-' OR part >= '#timer.')"

// anyPart selects every run at the instants of the ranges that ask for that.
func (rd *Reader) anyPart(ranges []Wanted) (selections []Selection) {
	var points []Wanted
	for _, r := range ranges {
		if r.AnyPart {
			points = append(points, r)
		}
	}
	slices.SortFunc(points, func(x, y Wanted) int { return cmp.Compare(x.From, y.From) })
	for some := range slices.Chunk(points, Chunk) {
		var conditions []string
		var args []any
		for len(some) > 0 {
			instant, n := some[0].From, 0
			for args = append(args, rd.db.Env, instant); n < len(some) && some[n].From == instant; n++ {
				args = append(args, some[n].TaskID)
			}
			conditions, some = append(conditions, "env = ? AND trigger_time = ? AND task_id IN ("+Placeholders(n)+")"), some[n:]
		}
		selections = append(selections, Selection{Where: "(" + strings.Join(conditions, " OR ") + ") AND " + NoTimer, Args: args, byKey: true, unfiltered: true})
	}
	return selections
}

// RequestsAt loads the stubs of the requests at the instants of the ranges that ask for any part, unless they are loaded.
func (rd *Reader) RequestsAt(ctx context.Context, q Querier, loaded ByTask, ranges []Wanted) error {
	for _, s := range rd.anyPart(ranges) {
		query := "SELECT task_id, part, trigger_time, since, retries, shard_total FROM nacron_request" + rd.db.Dialect.ByTask("nacron_request") + " WHERE " + s.Where
		err := rd.db.EachRow(ctx, q, query, s.Args, func(scan Scanner) error {
			var taskID string
			var r wire.Request
			if err := scan(&taskID, &r.Part, &r.TriggerTime, &r.Since, &r.Retries, &r.ShardTotal); err != nil {
				return err
			}
			if rec := loaded[taskID]; !slices.ContainsFunc(rec.Requests, func(other wire.Request) bool { return other.Part == r.Part }) {
				rec.Requests = append(rec.Requests, r)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
