package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	firstPoll   = 50 * time.Millisecond
	slowestPoll = time.Second
	// outagePatience is long enough for a dispatcher to restart.
	outagePatience = 2 * time.Minute
	// explainAfter keeps quiet about the moment between a request and its first attempt.
	explainAfter = 3 * time.Second
)

// outcomeError ends the process with a status that tells how a run ended.
type outcomeError struct {
	outcome protocol.Outcome
	message string
}

func (e outcomeError) Error() string { return e.message }

// exitStatus is 1 for any error that is neither a run's outcome nor a cutover's findings.
func exitStatus(err error) int {
	if errors.As(err, new(findings)) {
		return 2
	}
	ended, _ := errors.AsType[outcomeError](err)
	return cmp.Or(map[protocol.Outcome]int{protocol.Failed: 2, protocol.Cancelled: 3, protocol.Skipped: 4}[ended.outcome], 1)
}

// poll calls look until that is done, and rides out a console that is away for a while.
func (r *remote) poll(ctx context.Context, look func() (done bool, err error)) error {
	var awaySince time.Time
	for pause := firstPoll; ; pause = min(pause*2, slowestPoll) {
		switch done, err := look(); {
		case done:
			return err
		case ctx.Err() != nil:
		case err == nil:
			awaySince = time.Time{}
		case !hasCode(err, api.Unavailable):
			return err
		case awaySince.IsZero():
			awaySince = time.Now()
			r.note("warning: %v; trying again", err)
		case time.Since(awaySince) > outagePatience:
			return fmt.Errorf("stopped waiting, which cancels nothing: %w", err)
		}
		if !idle.For(ctx, pause) {
			return errors.New("stopped waiting, which cancels nothing")
		}
	}
}

// follow reads a run until see is done with it, and says why whenever it is kept waiting.
func (r *remote) follow(ctx context.Context, batchID string, zone *time.Location, see func(api.RunDetail) (bool, error)) (run api.RunDetail, err error) {
	start, said := time.Now(), ""
	err = r.poll(ctx, func() (done bool, err error) {
		if run, err = r.Run(ctx, batchID); err != nil {
			return false, err
		}
		r.warn(run.Missing)
		if done, err = see(run); done || err != nil || run.Wait == nil {
			return done, err
		}
		why := describeWait(*run.Wait, zone)
		if hopeless(run.Wait.Cause) {
			return true, fmt.Errorf("%s cannot be followed: %s", batchID, singleLine(why))
		}
		if why != said && time.Since(start) >= explainAfter {
			said = why
			r.note("waiting: %s", why)
		}
		return false, nil
	})
	return run, err
}

// hopeless reports whether no outcome would ever be seen.
func hopeless(cause api.Cause) bool {
	return cause == api.NotScheduled || cause == api.Unrecorded || cause == api.Pruned || cause == api.NoLedger || cause == api.Embedded || cause == api.TimerGone
}
