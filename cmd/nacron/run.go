package main

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/pkg/protocol"
)

type runOptions struct {
	requestOptions
	instant                  string
	failedShards, wait, only bool
}

func newRunCommand() *cobra.Command {
	var o runOptions
	cmd := remoteCommand(&cobra.Command{
		Use:   "run (TASK [--only | --for TIME] | BATCH_ID) [--failed-shards]",
		Short: "Run a task now, or a past instant or failed shards again",
		Long: "Ask for a run, and print its batch ID once the task's ledger has stored it.\n" +
			"The steps that follow from the task alone run after it, unless you give --only.\n" +
			"Given a batch ID, it runs that run's instant again, with the same params and parent, unless it has succeeded.\n" +
			"With --wait, the exit status is 0 if it succeeds, 2 if it fails, 3 if it is cancelled and 4 if it is skipped.",
		Example: `  nacron run settle --params '{"shop": 7}' --wait` + "\n" + `  nacron run settle --for "2027-01-31 09:00"` + "\n" +
			"  nacron run settle@1798761600000 --failed-shards",
		Args:              oneArgument("a task ID or a batch ID"),
		ValidArgsFunction: completeIDs(true),
	}, func(ctx context.Context, r *remote, args []string) error {
		if err := o.check(r.cmd, args[0]); err != nil {
			return err
		}
		requested, zone, err := o.request(ctx, r, args[0])
		if err != nil {
			return err
		}
		if !o.wait || !r.asJSON {
			err = r.answer(requested, singleLine(requested.BatchID)+"\n")
		}
		if err != nil || !o.wait {
			return err
		}
		if len(requested.Follows) > 0 {
			return r.awaitSteps(ctx, args[0], requested, zone)
		}
		return r.awaitOutcome(ctx, requested.BatchID, zone)
	})
	o.addFlags(cmd)
	cmd.Flags().Lookup("force").Usage += "; with --failed-shards, retry a run that is partial or unknown"
	cmd.Flags().StringVar(&o.instant, "for", "", "run the past instant at this `TIME`, unless it has succeeded")
	cmd.Flags().BoolVar(&o.failedShards, "failed-shards", false, "run again only what did not succeed in a failed or cancelled run")
	cmd.Flags().BoolVar(&o.only, "only", false, "run just this task, and not the steps that follow from it")
	cmd.Flags().BoolVar(&o.wait, "wait", false, "wait for the outcome, also of the steps that follow, and tell it by the exit status")
	return cmd
}

func (o *runOptions) check(cmd *cobra.Command, arg string) error {
	again := isBatchID(arg) || o.instant != ""
	switch {
	case isBatchID(arg) && o.instant != "":
		return errors.New("a batch ID names its instant, so --for does not go with it")
	case o.only && again:
		return errors.New("--only goes with a new run: running an instant again resumes just the steps that it has held up")
	case o.failedShards && !again:
		return errors.New("--failed-shards needs one run: a batch ID, or a task and --for")
	case o.failedShards:
		return refuseFlags(cmd, "--failed-shards", "params", "key")
	case o.force && !again:
		return errors.New("--force goes with --for, or with a batch ID")
	}
	return o.complete(cmd, o.force || !again)
}

// requestedRun is what run prints with --json.
type requestedRun struct {
	BatchID    string   `json:"batchId"`
	PassedOver api.Pass `json:"passedOver,omitempty"`
	Follows    []string `json:"follows,omitempty"`
}

func (o *runOptions) request(ctx context.Context, r *remote, arg string) (run requestedRun, zone *time.Location, err error) {
	if isBatchID(arg) {
		id, zone, err := r.resolveRun(ctx, arg)
		switch {
		case err != nil:
		case o.failedShards:
			run, err = o.retry(ctx, r, id)
		default:
			run, err = o.requestInstant(ctx, r, id)
		}
		return run, zone, err
	}
	t, err := r.Task(ctx, arg)
	if err != nil {
		return run, nil, err
	}
	zone = zoneOf(t.Schedule)
	if o.instant == "" {
		now, err := r.Trigger(ctx, api.Trigger{TaskID: t.ID, Key: o.key, Params: o.params, Only: o.only})
		if now.Repeated {
			r.note("nothing was started: this key has its run already")
			run.PassedOver = api.PassRequested
		}
		if run.BatchID, run.Follows = now.BatchID, now.Follows; len(now.Follows) > 0 && !now.Repeated {
			r.note("these steps follow: %s", clipped(strings.Join(now.Follows, ", "), 400))
		}
		return run, zone, o.inDoubt(err)
	}
	at, err := r.resolveInstant(ctx, t, "--for", o.instant)
	switch {
	case err != nil:
	case o.failedShards:
		run, err = o.retry(ctx, r, protocol.BatchID{TaskID: t.ID, TriggerTime: at})
	default:
		run, err = o.requestInstant(ctx, r, protocol.BatchID{TaskID: t.ID, TriggerTime: at})
	}
	return run, zone, err
}

func (o *runOptions) retry(ctx context.Context, r *remote, id protocol.BatchID) (requestedRun, error) {
	before, err := r.Run(ctx, id.String())
	if err != nil {
		return requestedRun{}, err
	}
	if before.RetriedAs != "" {
		r.note("nothing was started: that run has its retry; if that has failed too, give its batch ID")
		return requestedRun{BatchID: before.RetriedAs, PassedOver: "retried"}, nil
	}
	request := api.Retry{BatchID: id.String()}
	if o.force {
		request.Seen = api.Risk(before.RunDetail)
	}
	retry, err := r.Retry(ctx, request)
	if hasCode(err, api.Conflict) && api.Risk(before.RunDetail) != request.Seen {
		err = fmt.Errorf("%w\n--force confirms it", err)
	}
	return requestedRun{BatchID: retry.BatchID}, o.inDoubt(err)
}

func (o *runOptions) requestInstant(ctx context.Context, r *remote, id protocol.BatchID) (requestedRun, error) {
	b := api.Backfill{TaskID: id.TaskID, From: id.TriggerTime, To: id.TriggerTime, Force: o.force, Key: o.key, Params: o.params}
	if id.Part != "" {
		b.Like = id.String()
	}
	filled, err := r.Backfill(ctx, b)
	if err != nil {
		return requestedRun{}, o.inDoubt(err)
	}
	if len(filled.Instants) != 1 {
		return requestedRun{}, fmt.Errorf("the console answered with %s, not one", phrase.Counted(len(filled.Instants), "instant"))
	}
	if pass := filled.Instants[0].PassedOver; pass != "" {
		r.note("nothing was started: %s", wordsFor(pass).advice)
	}
	return requestedRun{BatchID: filled.Instants[0].BatchID, PassedOver: filled.Instants[0].PassedOver}, nil
}

func (r *remote) awaitOutcome(ctx context.Context, batchID string, zone *time.Location) error {
	run, err := r.follow(ctx, batchID, zone, func(run api.RunDetail) (bool, error) { return run.Outcome != "", nil })
	if err != nil { // a script must not ask for a second run
		return fmt.Errorf("%w\nthe run is stored: see nacron runs %s", err, singleLine(batchID))
	}
	switch err := r.answer(run, ""); {
	case err != nil:
		return err
	case health.StateOf(run.RunSummary) == api.StepNotNeeded:
		r.note("not needed, since no upstream run has failed")
		return nil
	case run.Outcome != protocol.Succeeded:
		return outcomeError{run.Outcome, singleLine(withDetail(batchID+" "+runState(run.RunSummary), run.Error))}
	}
	r.note("succeeded in %s", span(run.StartedAt, run.FinishedAt))
	return nil
}
