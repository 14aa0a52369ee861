package main

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
)

// cancelReport is what backfill --cancel prints with --json.
type cancelReport struct {
	Runs []api.Cancelled `json:"runs"`
}

func (r *remote) cancelBackfill(ctx context.Context, s api.Stop) error {
	report := cancelReport{[]api.Cancelled{}}
	cancelled := 0
	for s.To != 0 {
		page, err := r.StopBackfill(ctx, s)
		if err != nil {
			return fmt.Errorf("%w\nsome runs may have been cancelled, and it is safe to repeat the command", err)
		}
		for _, run := range page.Runs {
			if run.Already {
				r.note("%s has %s", run.BatchID, run.Outcome)
			} else {
				cancelled++
			}
		}
		report.Runs, s.To = append(report.Runs, page.Runs...), page.Next
	}
	return r.answer(report, phrase.Counted(cancelled, "run")+" cancelled\n")
}
