package ledger

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

const stretchColumns = "r.task_id, r.trigger_time, r.through_time, r.reason"

func (p past) Stretches(ctx context.Context, taskID string, from, through int64) (stretches []wire.Stretch, err error) {
	// Most of the time no task has skipped anything, which their rows tell.
	query, args := "SELECT task_id FROM nacron_task WHERE env = ? AND skipped_through >= ?", []any{p.Env, from}
	within := span{from: " FROM nacron_batch r" + p.byKey + " WHERE r.env = ? AND r.trigger_time BETWEEN ? AND ?", args: []any{p.Env, from, through}}
	if taskID != "" {
		query, args = query+" AND task_id = ?", append(args, taskID)
		within = p.scheduled("nacron_batch", history.Window{TaskID: taskID, From: from, Before: rules.Key{Time: through + 1}})
	}
	limit := fmt.Sprint(" LIMIT ", wire.MaxStretches)
	var ids []string
	err = p.readRows(ctx, query+limit, args, func(scan scanner) error {
		ids = append(ids, "")
		return scan(&ids[len(ids)-1])
	})
	if err != nil || ids == nil {
		return nil, err
	}
	add := func(scan scanner) error {
		var s wire.Stretch
		err := scan(&s.TaskID, &s.From, &s.Through, &s.Reason)
		stretches = append(stretches, s)
		return err
	}
	query = "SELECT " + stretchColumns + within.from + " AND r.through_time > r.trigger_time ORDER BY r.trigger_time DESC" + limit
	if err := p.readRows(ctx, query, within.args, add); err != nil {
		return nil, err
	}
	// No scheduled run has a row inside a stretch, so one that began earlier can only be the task's row before.
	for some := range slices.Chunk(ids, chunk) {
		var queries []string
		args = nil
		for _, id := range some {
			s := p.scheduled("nacron_batch", history.Window{TaskID: id, Before: rules.Key{Time: from}})
			queries = append(queries, "SELECT * FROM (SELECT "+stretchColumns+s.from+s.order+" LIMIT 1) s WHERE through_time >= ?")
			args = append(append(args, s.args...), from)
		}
		if err := p.readRows(ctx, strings.Join(queries, " UNION ALL "), args, add); err != nil {
			return nil, err
		}
	}
	return stretches, nil
}
