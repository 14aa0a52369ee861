//go:build integration && unix

package faults

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// An outcome's finished_at is written before its COMMIT, and until that the run still holds its task. A trap, a frozen
// executor or a stalled database can put any time between the two. So to judge a skip, the suite watches for the COMMITs
// of the task that skips, and allows for no more than it saw.

// commits has, by finished_at, when each outcome that freed the task "overlap-skip" became visible.
type commits map[int64]sighting

// sighting says that a COMMIT came after hiddenAt and before seenAt.
type sighting struct{ hiddenAt, seenAt int64 }

// watchCommits returns a function that ends the watch.
func (c *cluster) watchCommits() (end func() commits) {
	seen := commits{}
	ctx, cancel := context.WithCancel(c.t.Context())
	var watching sync.WaitGroup
	watching.Go(func() {
		var lastLook int64
		for ; ctx.Err() == nil; time.Sleep(50 * time.Millisecond) {
			began := time.Now().UnixMilli()
			latest, err := c.latestEnds(ctx)
			if err != nil {
				continue
			}
			for _, finishedAt := range latest {
				if _, known := seen[finishedAt]; !known {
					seen[finishedAt] = sighting{lastLook, time.Now().UnixMilli()}
				}
			}
			lastLook = began
		}
	})
	end = func() commits { cancel(); watching.Wait(); return seen }
	c.t.Cleanup(func() { end() })
	return end
}

func (c *cluster) latestEnds(ctx context.Context) (ends []int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	rows, err := c.db.QueryContext(ctx, "SELECT finished_at FROM nacron_batch WHERE env = '"+env+
		"' AND task_id = 'overlap-skip' AND part = '' AND outcome <> 'skipped' ORDER BY trigger_time DESC LIMIT 50")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var finishedAt int64
		if err := rows.Scan(&finishedAt); err != nil {
			return nil, err
		}
		ends = append(ends, finishedAt)
	}
	return ends, rows.Err()
}

// heldUntil is the latest time at which the outcome's run can still have held its task.
func (all commits) heldUntil(o outcome) int64 { return max(o.finishedAt, all[o.finishedAt].seenAt) }

// String tells how far a COMMIT is known to have lagged.
func (all commits) String() string {
	var longest int64
	for finishedAt, s := range all {
		longest = max(longest, s.hiddenAt-finishedAt)
	}
	return fmt.Sprintf("An outcome of overlap-skip was still uncommitted up to %d ms after its finished_at.", longest)
}
