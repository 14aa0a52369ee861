package main

import (
	"context"
	"fmt"
	"io"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

var errConsoleAway = &api.Error{Code: api.Unavailable, Message: "away"}

func TestARunWhoseAnswerIsLostCanBeRepeatedWithItsKey(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 2)
	o := (&fakeConsole{trigger: func(t api.Trigger) (api.Requested, error) {
		keys <- t.Key
		return api.Requested{}, errConsoleAway
	}}).serve(t, api.Access{})
	e := o.try("run", "a")
	first := <-keys
	e.want(1, fmt.Sprintf("repeat the command with --key %q", first))
	if o.try("run", "a"); first == "" || first == <-keys {
		t.Errorf("both runs have the key %q", first)
	}
}

func TestWaitingRidesOutAnOutageAndTellsTheOutcome(t *testing.T) {
	t.Parallel()
	for outcome, status := range map[protocol.Outcome]int{protocol.Succeeded: 0, protocol.Failed: 2, protocol.Cancelled: 3, protocol.Skipped: 4} {
		var reads atomic.Int32
		(&fakeConsole{
			trigger: func(api.Trigger) (api.Requested, error) { return api.Requested{BatchID: "a@1"}, nil },
			run: func(string) (run api.RunDetail, err error) {
				if run.Outcome = outcome; reads.Add(1) == 1 {
					err = errConsoleAway
				}
				return run, err
			},
		}).serve(t, api.Access{}).try("run", "a", "--wait").want(status, "a@1", "warning: away; trying again", string(outcome))
	}
}

func TestWaitingEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, start := &remote{cmd: &cobra.Command{}}, time.Now()
		r.cmd.SetErr(io.Discard)
		err := r.poll(t.Context(), func() (bool, error) { return false, errConsoleAway })
		if waited := time.Since(start); !hasCode(err, api.Unavailable) || waited < outagePatience || waited > outagePatience+2*slowestPoll {
			t.Errorf("in an outage: %v after %s", err, waited)
		}
		ctx, interrupt := context.WithTimeout(t.Context(), time.Hour)
		defer interrupt()
		if err := r.poll(ctx, func() (bool, error) { return false, nil }); exitStatus(err) != 1 || !strings.Contains(fmt.Sprint(err), "cancels nothing") {
			t.Errorf("at Ctrl-C: %v", err)
		}
	})
	(&fakeConsole{run: func(string) (api.RunDetail, error) {
		return api.RunDetail{Wait: &api.Wait{Cause: api.Pruned}}, nil
	}}).serve(t, api.Access{}).try("logs", "a@1", "--follow").want(1, "cannot be followed: it is older than what the ledger keeps")
}

// everySecond is a console whose task has an instant each second, and whose runs end at once. That of second 700 fails.
func everySecond(requested, reads *atomic.Int32) *fakeConsole {
	return &fakeConsole{
		backfill: func(b api.Backfill) (page api.Backfilled) {
			for at := b.From; at <= b.To; at += 1000 {
				if len(page.Instants) == api.MaxBackfill {
					page.Next = at
					break
				}
				if page.Instants = append(page.Instants, api.Instant{TriggerTime: at, BatchID: fmt.Sprint("a@", at)}); !b.DryRun {
					requested.Add(1)
				}
			}
			return page
		},
		runs: func(q api.RunQuery) (page api.RunPage) {
			reads.Add(1)
			for at := q.To; at >= q.From; at -= 1000 {
				page.Runs = append(page.Runs, wire.RunSummary{BatchID: fmt.Sprint("a@", at), Outcome: protocol.Succeeded})
				if at == 700_000 {
					page.Runs[len(page.Runs)-1].Outcome = protocol.Failed
				}
			}
			return page
		},
	}
}

func TestALongBackfillGoesByPages(t *testing.T) {
	t.Parallel()
	var requested, reads atomic.Int32
	o := everySecond(&requested, &reads).serve(t, api.Access{})
	o.try("backfill", "a", "--from", "1970-01-01T00:00:01Z", "--to", "1970-01-02T00:00Z").want(1, "more than 10000 instants")
	e := o.try("backfill", "a", "--from", "1970-01-01T00:00:01Z", "--to", "1970-01-01T00:20Z")
	e.want(2, "500/1200 requested", "1200 instants: 1200 requested", "a@700000 failed", "1199 succeeded, 1 failed", "1 of 1200 runs did not succeed")
	if requested.Load() != 1200 || reads.Load() != 3 || regexp.MustCompile(`\r|\[#`).MatchString(e.stderr) {
		t.Errorf("%d requested, %d reads, stderr %q", requested.Load(), reads.Load(), e.stderr)
	}
}

func TestABackfillThatStallsAsksWhy(t *testing.T) {
	t.Parallel()
	for want, answer := range map[string]api.RunDetail{
		// A task's runs show a stretch of skipped runs under the ID of its first.
		"0 succeeded, 1 skipped":                              {RunDetail: wire.RunDetail{RunSummary: wire.RunSummary{BatchID: "a@1", Outcome: protocol.Skipped}}},
		"a@1000: waiting: no instance has the task's handler": {Wait: &api.Wait{Cause: api.NoHandler}},
	} {
		console := everySecond(new(atomic.Int32), nil)
		console.runs = func(api.RunQuery) api.RunPage { return api.RunPage{} }
		console.run = func(string) (api.RunDetail, error) { return answer, nil }
		backfill := runInBackground(t, "backfill", "a", "--from", "1970-01-01T00:00:01Z", "--to", "1970-01-01T00:00:01.5Z",
			"--url", console.serve(t, api.Access{}).url)
		defer backfill.await(want) // so that both wait at once
	}
}
