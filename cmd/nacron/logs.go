package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/api"
	"github.com/nacron/nacron/pkg/protocol"
)

func newLogsCommand() *cobra.Command {
	var follow bool
	var shard int
	cmd := remoteCommand(&cobra.Command{
		Use:   "logs (TASK | BATCH_ID)",
		Short: "Print what a run's handler has logged",
		Long: "Print what the handler has logged in each attempt of a run, or of a task's latest run that has started.\n" +
			"The log goes to standard output, and the lines that tell the attempts apart to standard error.",
		Example:           "  nacron logs settle --follow\n  nacron logs settle@1798761600000 --shard 3",
		Args:              oneArgument("a task ID or a batch ID"),
		ValidArgsFunction: completeIDs(true),
	}, func(ctx context.Context, r *remote, args []string) error {
		id, zone, err := r.runToLog(ctx, args[0])
		if err != nil {
			return err
		}
		if r.cmd.Flags().Changed("shard") {
			if shard < 0 {
				return fmt.Errorf("--shard %d is negative", shard)
			}
			id.Shard, id.Sharded = shard, true
		}
		p := logPrinter{remote: r, id: id, zone: zone, printed: map[int]int{}, ended: map[int]bool{}}
		run, err := r.follow(ctx, id.String(), zone, func(run api.RunDetail) (bool, error) {
			over, err := p.print(run)
			return over || !follow, err
		})
		if err != nil {
			return err
		}
		return p.finish(run)
	})
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on printing until the run has an outcome")
	cmd.Flags().IntVar(&shard, "shard", 0, "the `INDEX` of the shard whose log to print")
	return cmd
}

func (r *remote) runToLog(ctx context.Context, arg string) (id protocol.BatchID, zone *time.Location, err error) {
	if isBatchID(arg) {
		return r.resolveRun(ctx, arg)
	}
	page, err := r.readRuns(ctx, api.RunQuery{TaskID: arg}, maxRunPage)
	if err != nil {
		return id, nil, err
	}
	latest := protocol.RunSummary{}
	for _, run := range page.Runs {
		if run.StartedAt > latest.StartedAt {
			latest = run
		}
	}
	if latest.BatchID == "" {
		return id, nil, fmt.Errorf("found no recent run of %s that has started", arg)
	}
	return r.resolveRun(ctx, latest.BatchID)
}

// logPrinter prints what is new in each reading of a run.
type logPrinter struct {
	*remote
	id   protocol.BatchID
	zone *time.Location
	// By attempt: how many bytes of its log have been printed, and whether its end has.
	printed map[int]int
	ended   map[int]bool
}

func (p *logPrinter) shard(run api.RunDetail) protocol.ShardDetail {
	if i := slices.IndexFunc(run.Shards, func(s protocol.ShardDetail) bool { return s.Index == p.id.Shard }); i >= 0 {
		return run.Shards[i]
	}
	return protocol.ShardDetail{Index: p.id.Shard, Outcome: run.Outcome, Reason: run.Reason}
}

func (p *logPrinter) print(run api.RunDetail) (over bool, err error) {
	if run.ShardTotal > 0 && p.id.Shard >= run.ShardTotal {
		return true, fmt.Errorf("%s has %s, counted from 0", run.BatchID, counted(run.ShardTotal, "shard"))
	}
	shard := p.shard(run)
	over = shard.Outcome != ""
	for _, a := range shard.Attempts {
		// A cancelled handler goes on for a moment after the outcome.
		over = over && !a.Running
		if p.asJSON {
			continue
		}
		offset, begun := p.printed[a.Number]
		if !begun {
			p.note("-- %s, attempt %d, on %s at %s", p.id, a.Number, a.Instance, formatTime(a.StartedAt, p.zone))
		}
		if p.printed[a.Number] = max(offset, len(a.Log)); len(a.Log) > offset {
			if _, err := io.WriteString(p.cmd.OutOrStdout(), printable(strings.TrimSuffix(a.Log[offset:], "\n"))+"\n"); err != nil {
				return true, err
			}
		}
		if !a.Running && !p.ended[a.Number] {
			p.ended[a.Number] = true
			p.note("-- attempt %d %s", a.Number, withDetail(attemptState(a), a.Error))
		}
	}
	return over, nil
}

func (p *logPrinter) finish(run api.RunDetail) error {
	shard := p.shard(run)
	switch {
	case len(shard.Attempts) > 0:
	case run.Wait != nil:
		p.note("%s has no log: %s", p.id, describeWait(*run.Wait, p.zone))
	case shard.Outcome != "":
		p.note("%s has no log: %s with no attempt", p.id, outcomeWords(shard.Outcome, shard.Reason))
	default:
		p.note("%s has no log: this shard has not started", p.id)
	}
	if run.ShardTotal > 1 && !p.id.Sharded {
		p.note("this is shard 0 of %d; --shard gives the others", run.ShardTotal)
	}
	return p.answer(shard, "")
}
