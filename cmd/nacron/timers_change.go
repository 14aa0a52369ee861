package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
)

func newTimersFireCommand() *cobra.Command {
	return changeCommand(wire.TimerFire, &cobra.Command{
		Use:     "fire TASK KEY",
		Short:   "Fire a timer now, or retry one that has failed",
		Example: "  nacron timers fire close_order A1001 --wait",
	})
}

func newTimersMoveCommand() *cobra.Command {
	return changeCommand(wire.TimerMove, &cobra.Command{
		Use:     "move TASK KEY --to TIME",
		Short:   "Move a timer to another time",
		Example: `  nacron timers move close_order A1001 --to "2027-01-31 09:00"`,
	})
}

func newTimersCancelCommand() *cobra.Command {
	return changeCommand(wire.TimerCancel, &cobra.Command{
		Use:     "cancel TASK KEY",
		Short:   "Cancel a timer, or discard one that has failed",
		Example: "  nacron timers cancel close_order A1001",
	})
}

type changeOptions struct {
	api.TimerChange
	to          string
	force, wait bool
}

func changeCommand(action wire.TimerAction, cmd *cobra.Command) *cobra.Command {
	o := changeOptions{TimerChange: api.TimerChange{Action: action}}
	f := cmd.Flags()
	f.StringVar(&o.Seen, "batch-id", "", "change the timer only if it still has this `BATCH_ID`")
	if action != wire.TimerCancel {
		f.BoolVar(&o.force, "force", false, "do so even if it has failed as partial or unknown, which may repeat its work")
	}
	if action == wire.TimerFire {
		f.BoolVar(&o.wait, "wait", false, "wait for the outcome, and tell it by the exit status")
	}
	if action == wire.TimerMove {
		f.StringVar(&o.to, "to", "", "the `TIME` at which it is to fire")
		_ = cmd.MarkFlagRequired("to") // it exists
	}
	cmd.Args = taskAndKey
	return timersCommand(cmd, o.change)
}

func (o *changeOptions) change(ctx context.Context, r *remote, k api.TimerKey) error {
	schedule, err := r.scheduleOf(ctx, k.TaskID)
	if err != nil {
		return err
	}
	if o.TimerKey = k; o.to != "" {
		p, err := parsePeriod("--to", o.to, schedule)
		if err != nil {
			return err
		}
		if o.At = p.first; p.first != p.last {
			return fmt.Errorf("--to needs the time of day too, as in %sT09:00", o.to)
		}
	}
	before, err := r.Timer(ctx, k)
	if err != nil {
		return err
	}
	if o.At != 0 && o.At <= before.Now { // a mistyped year must not close an order
		return fmt.Errorf("--to %q is in the past; to fire the timer now, use nacron timers fire", o.to)
	}
	risky := before.Timer != nil && api.TimerRisk(*before.Timer) != "" && o.Action != wire.TimerCancel
	if risky && o.force {
		o.Risk = api.TimerRisk(*before.Timer)
	}
	changed, err := r.ChangeTimer(ctx, o.TimerChange)
	switch {
	case hasCode(err, api.Conflict) && risky && !o.force:
		return fmt.Errorf("%w\n--force confirms it", err)
	case err != nil:
		return err
	case changed.Wait != nil:
		r.note("warning: it cannot fire yet: %s", whyHeld(changed.Wait))
	case changed.WasRunning:
		r.note("an attempt was at work: its transaction will not commit, but a handler without one may still finish")
	}
	text := changed.BatchID
	if o.Action == wire.TimerCancel {
		text += " is cancelled"
	}
	if !o.wait || !r.asJSON {
		err = r.answer(changed, singleLine(text)+"\n")
	}
	if err != nil || !o.wait {
		return err
	}
	return r.awaitOutcome(ctx, changed.BatchID, zoneOf(schedule))
}

func newTimersRetryCommand() *cobra.Command {
	var from, to string
	var dryRun bool
	cmd := timersCommand(&cobra.Command{
		Use:   "retry TASK",
		Short: "Retry all of a task's timers that have failed",
		Long: "Retry a task's timers that failed from one time to another, both included, and by default all of them. Those that\n" +
			"failed as partial or unknown are passed over: look at each, and use nacron timers fire --force.",
		Example: "  nacron timers retry close_order --from 2027-01-31 --dry-run",
		Args:    oneArgument("a task ID"),
	}, func(ctx context.Context, r *remote, k api.TimerKey) error {
		schedule, err := r.scheduleOf(ctx, k.TaskID)
		if err != nil {
			return err
		}
		request := api.TimerRetry{TaskID: k.TaskID, Service: k.Service, DryRun: true}
		if request.From, request.To, err = parseRange(from, to, schedule); err != nil {
			return err
		}
		all, err := r.RetryTimers(ctx, request)
		if err != nil {
			return err
		}
		if all.Wait != nil && all.Left.N > 0 {
			r.note("warning: they cannot fire yet: %s", whyHeld(all.Wait))
		}
		if !dryRun {
			return r.retryTimers(ctx, request, all)
		}
		err = r.answer(all, fmt.Sprintf("timers that would be retried: %v\n", all.Left))
		if all.Left.N > 0 && all.To != request.To {
			r.note("to retry no more than these, give --to %s", formatInstant(all.To, zoneOf(schedule)))
		}
		return err
	})
	f := cmd.Flags()
	f.StringVar(&from, "from", "", "only timers that failed at this `TIME` or later")
	f.StringVar(&to, "to", "", "only timers that failed at this `TIME` or earlier")
	f.BoolVar(&dryRun, "dry-run", false, "only count what would be retried")
	return cmd
}

// retryTimers keeps to the range of its preview, so a timer that fails again meanwhile is not retried again.
func (r *remote) retryTimers(ctx context.Context, request api.TimerRetry, all api.TimersRetried) error {
	request.DryRun, request.To = false, all.To
	for all.Left.N > 0 {
		step, err := r.RetryTimers(ctx, request)
		if err != nil {
			return fmt.Errorf("%w\ntimers retried before that: %d; it is safe to repeat the command", err, all.Retried)
		}
		if all.Retried, all.Left = all.Retried+step.Retried, step.Left; step.Retried == 0 {
			break
		}
	}
	if err := r.answer(all, fmt.Sprintf("timers retried: %d\n", all.Retried)); err != nil || all.Left.N == 0 {
		return err
	}
	return fmt.Errorf("timers that are left, since open transactions hold them: %v; repeat the command", all.Left)
}
