package redisstore

import (
	"context"
	"errors"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// maxRecords bounds the memory that one read can take, and the time for which it keeps Redis busy.
const maxRecords = 200_000

var loadScript = script(lua("load"))

// wanted is what to read besides a task's row.
type wanted struct {
	ranges []rules.Range
	parts  []string
	// pending asks for the head of each of the task's queues.
	pending bool
}

// snapshot is part of a task's records as they were at one moment.
type snapshot struct {
	*rules.Records
	moment rules.Moment
	// version is empty for a task that has no row.
	version string
	// row is the task's row as it was loaded, and members has each attempt as it is stored.
	row     string
	members map[*rules.Attempt]string
}

func (c *conn) load(ctx context.Context, taskID string, w wanted) (*snapshot, error) {
	ranges := []ask{}
	for _, r := range w.ranges {
		ranges = append(ranges, ask{"from": text(r.From), "through": text(r.Through), "first": r.First, "anyPart": r.AnyPart})
	}
	a := ask{"ranges": ranges, "parts": append([]string{}, w.parts...), "limit": maxRecords}
	if w.pending {
		a["heads"] = wire.MaxPending
	}
	reply, err := c.call(ctx, loadScript, c.keys(taskID), a)
	if err != nil {
		return nil, err
	}
	moment, row, attempts, outcomes, requests, pending, leases := reply[0], reply[1], reply[2], reply[3], reply[4], reply[5], reply[6]

	rec := &rules.Records{TaskID: taskID}
	var errs [4]error
	var rows []rules.Task
	rows, errs[0] = decodeAll[rules.Task](row[1:])
	rec.Attempts, errs[1] = decodeAll[*rules.Attempt](attempts)
	rec.Outcomes, errs[2] = decodeAll[*rules.Outcome](outcomes)
	rec.Requests, errs[3] = decodeAll[wire.Request](requests)
	if err := errors.Join(errs[:]...); err != nil {
		return nil, err
	}
	rec.Task = rows[0]
	for _, member := range pending {
		rec.Pending = append(rec.Pending, parsePending(member))
	}
	leaseOf, members := map[string]int64{}, map[*rules.Attempt]string{}
	for i := 0; i < len(leases); i += 2 {
		leaseOf[leases[i]] = number(leases[i+1])
	}
	for i, a := range rec.Attempts {
		a.LeaseUntil, members[a] = leaseOf[a.Executor], attempts[i]
	}
	return &snapshot{Records: rec, moment: c.momentOf(moment), version: row[0], row: encode(rec.Task), members: members}, nil
}

func (c *conn) momentOf(reply []string) rules.Moment {
	return rules.Moment{Now: number(reply[0]), PrunedBefore: number(reply[1]), Grace: c.lease.grace(c.self.Lease).Milliseconds()}
}
