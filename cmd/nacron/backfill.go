package main

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/pkg/protocol"
)

const maxBackfillInstants = 10_000

type backfillOptions struct {
	requestOptions
	from, to               string
	dryRun, noWait, cancel bool
	workflow               bool
}

// filledInstant is an instant of a backfill and, once that is known, how its run has ended.
type filledInstant struct {
	api.Instant
	Outcome protocol.Outcome `json:"outcome,omitempty"`
	Reason  protocol.Reason  `json:"reason,omitempty"`
	Error   string           `json:"error,omitempty"`
}

// backfillReport is what backfill prints with --json.
type backfillReport struct {
	Instants []filledInstant `json:"instants"`
}

func newBackfillCommand() *cobra.Command {
	var o backfillOptions
	cmd := remoteCommand(&cobra.Command{
		Use:   "backfill TASK --from TIME --to TIME",
		Short: "Run a task's past instants that have not succeeded",
		Long: "Run the instants of a task's schedule from one time to another, both included, and wait for their outcomes.\n" +
			"Those that have succeeded are passed over. The exit status is 0 if all succeed, and otherwise 2 if any fails,\n" +
			"3 if any is cancelled and 4 if any is skipped.",
		Example: "  nacron backfill settle --from 2027-01-01 --to 2027-01-03 --dry-run\n" +
			"  nacron backfill report --workflow --from 2027-01-01 --to 2027-01-03\n" +
			`  nacron backfill settle --from "2027-01-01 09:00" --to 2027-01-01T18:00:00+08:00`,
		Args:              oneArgument("a task ID"),
		ValidArgsFunction: completeIDs(false),
	}, func(ctx context.Context, r *remote, args []string) error {
		if o.cancel {
			if err := refuseFlags(r.cmd, "--cancel", "dry-run", "no-wait", "force", "key", "params"); err != nil {
				return err
			}
		}
		if o.workflow {
			if err := refuseFlags(r.cmd, "--workflow", "params"); err != nil {
				return err
			}
		}
		if err := o.complete(r.cmd, o.force); err != nil {
			return err
		}
		return o.backfill(ctx, r, args[0])
	})
	o.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.from, "from", "", "the first `TIME`, or day")
	f.StringVar(&o.to, "to", "", "the last `TIME`, or day")
	f.BoolVar(&o.workflow, "workflow", false, "take every step of the task's workflow, in dependency order")
	f.BoolVar(&o.dryRun, "dry-run", false, "only list what would be run")
	f.BoolVar(&o.noWait, "no-wait", false, "list the runs once they are stored, and do not wait for them")
	f.BoolVar(&o.cancel, "cancel", false, "cancel the range's backfills and retries that have no outcome yet")
	_, _ = cmd.MarkFlagRequired("from"), cmd.MarkFlagRequired("to") // both exist
	return cmd
}

func (o *backfillOptions) backfill(ctx context.Context, r *remote, taskID string) error {
	t, err := r.Task(ctx, taskID)
	if err != nil {
		return err
	}
	b := api.Backfill{TaskID: t.ID, Force: o.force, Key: o.key, Params: o.params, Workflow: o.workflow}
	if b.From, b.To, err = parseRange(o.from, o.to, t.Schedule); err != nil {
		return err
	}
	if b.From >= t.Now {
		return fmt.Errorf("--from %q is in the future", o.from)
	}
	growing := b.To > t.Now
	if b.To = min(b.To, t.Now); o.cancel {
		return r.cancelBackfill(ctx, api.Stop{TaskID: t.ID, From: b.From, To: b.To, Workflow: o.workflow})
	}

	// A dry run comes first, so that a range which is too long is refused before any of it has been requested.
	zone := zoneOf(t.Schedule)
	instants, pages, err := r.plan(ctx, b)
	if err != nil {
		return err
	}
	if len(instants) == 0 {
		return fmt.Errorf("the schedule of %s has no instant from %s to %s", t.ID, formatTime(b.From, zone), formatTime(b.To, zone))
	}
	if !o.dryRun {
		if err := r.requestPlanned(ctx, b, instants, pages); err != nil {
			return o.inDoubt(err)
		}
	}
	r.note("%s", summarizeInstants(instants, o.dryRun))
	if o.dryRun && growing {
		last := time.UnixMilli(instants[len(instants)-1].TriggerTime).In(zone)
		r.note("the range has not ended; to run these instants and no later ones, give --to %s", last.Format(time.RFC3339Nano))
	}
	if o.force && !o.dryRun && !r.cmd.Flags().Changed("key") {
		r.note("to come back to these runs, and start no others, repeat the command with --key %s", o.key)
	}
	if o.dryRun || o.noWait {
		return r.answer(backfillReport{instants}, instantsTable(instants, o.dryRun, zone).String())
	}
	p := backfillProgress{remote: r, taskID: t.ID, zone: zone}
	if err := p.await(ctx, instants); err != nil {
		return err
	}
	if err := r.answer(backfillReport{instants}, p.tally()+"\n"); err != nil {
		return err
	}
	return p.verdict()
}

// plannedPage is the range of one dry run, and how many of the instants are its own.
type plannedPage struct {
	from, to int64
	count    int
}

// plan makes dry runs of the whole range.
func (r *remote) plan(ctx context.Context, b api.Backfill) (instants []filledInstant, pages []plannedPage, err error) {
	known := map[api.Instant]bool{}
	for b.DryRun = true; b.From != 0; {
		answer, err := r.Backfill(ctx, b)
		if err != nil {
			return nil, nil, err
		}
		before := len(instants)
		for _, instant := range answer.Instants {
			if known[instant] { // an upstream run that the steps of two pages wait for
				continue
			}
			filled := filledInstant{Instant: instant}
			if known[instant] = true; instant.PassedOver == api.PassSucceeded {
				filled.Outcome = protocol.Succeeded
			}
			instants = append(instants, filled)
		}
		if len(instants) > maxBackfillInstants {
			return nil, nil, fmt.Errorf("the range has more than %d instants; split it", maxBackfillInstants)
		}
		if n := len(instants); n > before {
			// A workflow's earliest runs may be from before its range, which must not grow to take them in.
			page := plannedPage{b.From, instants[n-1].TriggerTime, n - before}
			if !b.Workflow {
				page.from = instants[before].TriggerTime
			}
			pages = append(pages, page)
		}
		b.From = answer.Next
	}
	return instants, pages, nil
}

// requestPlanned requests the runs that were planned, and no others.
func (r *remote) requestPlanned(ctx context.Context, b api.Backfill, instants []filledInstant, pages []plannedPage) error {
	done := 0
	for _, p := range pages {
		r.showRequested(done, len(instants))
		page := instants[done : done+p.count]
		b.From, b.To, b.Seen = p.from, p.to, nil
		planned := map[string]*filledInstant{}
		for i, instant := range page {
			if instant.PassedOver == "" {
				b.Seen, planned[instant.BatchID] = append(b.Seen, instant.BatchID), &page[i]
			}
		}
		if done += len(page); b.Seen == nil {
			continue
		}
		answer, err := r.Backfill(ctx, b)
		if err != nil && done > len(page) {
			return fmt.Errorf("after the first %d instants: %w", done-len(page), err)
		} else if err != nil {
			return err
		}
		for _, instant := range answer.Instants {
			if filled := planned[instant.BatchID]; filled != nil {
				filled.Instant = instant
			}
		}
	}
	return nil
}

func summarizeInstants(instants []filledInstant, dryRun bool) string {
	counts := map[api.Pass]int{}
	for _, instant := range instants {
		counts[instant.PassedOver]++
	}
	verb := "requested"
	if dryRun {
		verb = "would be run"
	}
	text := fmt.Sprintf("%s: %d %s", phrase.Counted(len(instants), "instant"), counts[""], verb)
	for _, p := range passes {
		if n := counts[p.pass]; n > 0 {
			text += fmt.Sprintf(", %d %s", n, p.tally)
		}
	}
	return text
}

func instantsTable(instants []filledInstant, dryRun bool, zone *time.Location) textTable {
	var t textTable
	t.add("TIME", "STEP", "ACTION", "BATCH ID")
	for _, instant := range instants {
		action, batchID := "requested", instant.BatchID
		if instant.PassedOver != "" {
			action = "none: " + wordsFor(instant.PassedOver).action
		} else if dryRun {
			action, batchID = "would run", "-"
		}
		t.add(formatInstant(instant.TriggerTime, zone), instant.TaskID, action, batchID)
	}
	if len(instants) == 0 || instants[0].TaskID == "" {
		for i := range t {
			t[i] = slices.Delete(t[i], 1, 2)
		}
	}
	return t
}
