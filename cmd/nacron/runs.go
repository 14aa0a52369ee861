package main

import (
	"context"
	"errors"
	"maps"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const maxRunPage = 200

var outcomeNames = []string{string(protocol.Succeeded), string(protocol.Failed), string(protocol.Skipped), string(protocol.Cancelled)}

type runsOptions struct {
	from, to, outcome string
	limit             int
}

func newRunsCommand() *cobra.Command {
	var o runsOptions
	cmd := remoteCommand(&cobra.Command{
		Use:   "runs (TASK | BATCH_ID)",
		Short: "List a task's runs, or show one and why it has not happened",
		Long: "List a task's runs, newest first. With a batch ID, or TASK@TIME, show that run: its attempts, shards and\n" +
			"children, or why it has not happened.",
		Example:           "  nacron runs settle --outcome failed\n  nacron runs settle@1798761600000\n  nacron runs settle@2027-01-01T08:00",
		Args:              oneArgument("a task ID or a batch ID"),
		ValidArgsFunction: completeIDs(true),
	}, func(ctx context.Context, r *remote, args []string) error {
		if !isBatchID(args[0]) {
			return r.listRuns(ctx, args[0], o)
		}
		if err := refuseFlags(r.cmd, "a batch ID", "from", "to", "outcome", "limit"); err != nil {
			return err
		}
		id, zone, err := r.resolveRun(ctx, args[0])
		if err != nil {
			return err
		}
		run, err := r.Run(ctx, id.String())
		if err != nil {
			return err
		}
		r.warn(run.Missing)
		return r.answer(run, describeRun(run, zone))
	})
	f := cmd.Flags()
	f.StringVar(&o.from, "from", "", "only runs of this `TIME` or later")
	f.StringVar(&o.to, "to", "", "only runs of this `TIME` or earlier")
	f.StringVar(&o.outcome, "outcome", "", "only runs with this `OUTCOME`: "+strings.Join(outcomeNames, ", "))
	f.IntVar(&o.limit, "limit", 20, "list at most `N` runs")
	completeChoices(cmd, "outcome", outcomeNames)
	return cmd
}

func (r *remote) listRuns(ctx context.Context, taskID string, o runsOptions) error {
	if err := errors.Join(checkLimit(o.limit), checkChoice("outcome", o.outcome, outcomeNames)); err != nil {
		return err
	}
	t, err := r.Task(ctx, taskID)
	if err != nil {
		return err
	}
	q := api.RunQuery{TaskID: taskID, Outcome: protocol.Outcome(o.outcome)}
	if q.From, q.To, err = parseRange(o.from, o.to, t.Schedule); err != nil {
		return err
	}
	all, err := r.readRuns(ctx, q, o.limit)
	if err != nil {
		return err
	}
	err = r.answer(all, runsTable(all.Runs, all.Past, all.Now, zoneOf(t.Schedule)).String())
	if all.Next != "" {
		r.note("there may be earlier runs; raise --limit, or give --to")
	}
	return err
}

// parseRange leaves 0 for an end that is not given.
func parseRange(fromText, toText string, s api.Schedule) (first, last int64, err error) {
	var from, to period
	if fromText != "" {
		from, err = parsePeriod("--from", fromText, s)
	}
	if toText != "" && err == nil {
		if to, err = parsePeriod("--to", toText, s); err == nil && to.last < from.first {
			err = errors.New("--to is before --from")
		}
	}
	return from.first, to.last, err
}

// readRuns joins pages until it has limit runs, or all.
func (r *remote) readRuns(ctx context.Context, q api.RunQuery, limit int) (api.RunPage, error) {
	all := api.RunPage{Runs: []wire.RunSummary{}, Past: map[string]api.Past{}}
	for {
		q.Before, q.Limit = all.Next, min(limit-len(all.Runs), maxRunPage)
		page, err := r.Runs(ctx, q)
		if err != nil {
			return all, err
		}
		r.warn(page.Missing)
		maps.Copy(all.Past, page.Past)
		page.Runs, page.Past, page.Missing = append(all.Runs, page.Runs...), all.Past, mergeGaps(all.Missing, page.Missing)
		if all = page; all.Next == "" || len(all.Runs) >= limit {
			return all, nil
		}
	}
}
