package sqlstore

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// instant is one task's runs at one trigger time. Instants are in the order of nacron_batch's key.
type instant struct {
	time   int64
	taskID string
}

// keptInstants are those behind a horizon whose outcomes stay, in order. A step waits for its upstream task's latest
// instant, which for a monthly task is long past the retention, and would be skipped if that outcome had gone.
type keptInstants []instant

// kept returns the last scheduled instant before the horizon of each task that is still in a list, or of the one that is
// named. A re-run after that instant makes up for one that was skipped in a stretch or never owed, so the last of those
// stays too.
func (p pruner) kept(ctx context.Context, horizon int64, taskID string) (kept keptInstants, err error) {
	hint, where, args := p.db.Dialect.ByKey("nacron_batch"), "", []any{p.db.Env, horizon}
	if taskID != "" {
		hint, where, args = p.db.Dialect.ByTask("nacron_batch"), " AND task_id = ?", append(args, taskID)
	}
	query := "SELECT b.task_id, b.scheduled, b.rerun FROM (SELECT task_id, MAX(CASE WHEN part = '' THEN trigger_time ELSE 0 END) AS scheduled, " +
		"MAX(CASE WHEN part = '' THEN 0 ELSE trigger_time END) AS rerun FROM nacron_batch" + hint + " WHERE env = ? AND trigger_time < ?" + where +
		" AND (part = '' OR part >= '#rerun-' AND part < '#rerun.') GROUP BY task_id) b JOIN nacron_task t ON t.env = ? AND t.task_id = b.task_id " +
		"WHERE (t.source <> '' OR t.list_key <> '') AND t.list_key NOT LIKE '%" + wire.Removed + "'"
	err = p.db.EachRow(ctx, p.db.Pool, query, append(args, p.db.Env), func(scan tables.Scanner) error {
		var scheduled, rerun instant
		err := scan(&scheduled.taskID, &scheduled.time, &rerun.time)
		if scheduled.time > 0 {
			kept = append(kept, scheduled)
		}
		if rerun.taskID = scheduled.taskID; rerun.time > scheduled.time {
			kept = append(kept, rerun)
		}
		return err
	})
	slices.SortFunc(kept, func(x, y instant) int { return cmp.Or(cmp.Compare(x.time, y.time), cmp.Compare(x.taskID, y.taskID)) })
	return kept, err
}

// spare adds to a condition on nacron_batch that the row is not kept. It is a CASE so that no planner tries to make ranges
// of it.
func (kept keptInstants) spare(where string, args ...any) (string, []any) {
	if len(kept) == 0 {
		return where, args
	}
	var cases strings.Builder
	args = slices.Clone(args)
	for _, k := range kept {
		fmt.Fprintf(&cases, " WHEN trigger_time = %d AND task_id = ? THEN 1", k.time)
		args = append(args, k.taskID)
	}
	return where + " AND CASE WHEN NOT " + tables.NoTimer + " THEN 0" + cases.String() + " ELSE 0 END = 0", args
}

// pruneOutcomes deletes the environment's outcomes behind the horizon, but for the kept ones. An outcome also stays for the
// whole retention after it was decided, to stop a frozen attempt that wakes. It goes through the key in ranges, each with
// as many kept instants as one statement can name.
func (p pruner) pruneOutcomes(ctx context.Context, horizon int64) error {
	kept, err := p.kept(ctx, horizon, "")
	for from := (instant{}); err == nil && from.time < horizon; {
		some, to := kept[:min(len(kept), tables.Chunk)], instant{time: horizon}
		if kept = kept[len(some):]; len(kept) > 0 {
			to = kept[0]
		}
		where, args := some.spare("trigger_time BETWEEN ? AND ? AND (trigger_time > ? OR task_id >= ?) AND (trigger_time < ? OR task_id < ?) AND finished_at < ?",
			from.time, to.time, from.time, from.taskID, to.time, to.taskID, horizon)
		from, err = to, p.deleteAll(ctx, "nacron_batch", where, args...)
	}
	return err
}
