package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// lastSaveWithin is how long to wait for the last lines of a log, which are saved after its attempt has ended.
const lastSaveWithin = 500 * time.Millisecond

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
		p := logPrinter{remote: r, id: id, zone: zone, following: follow, printed: map[int]string{}, ended: map[int]bool{}}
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
	latest := wire.RunSummary{}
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
	id        protocol.BatchID
	zone      *time.Location
	following bool
	// By attempt: its log as it was last read, and whether its end has been printed.
	printed map[int]string
	ended   map[int]bool
}

func (p *logPrinter) shard(run api.RunDetail) wire.ShardDetail {
	if i := slices.IndexFunc(run.Shards, func(s wire.ShardDetail) bool { return s.Index == p.id.Shard }); i >= 0 {
		return run.Shards[i]
	}
	return wire.ShardDetail{Index: p.id.Shard, Outcome: run.Outcome, Reason: run.Reason}
}

func (p *logPrinter) print(run api.RunDetail) (over bool, err error) {
	if run.ShardTotal > 0 && p.id.Shard >= run.ShardTotal {
		return true, fmt.Errorf("%s has %s, counted from 0", run.BatchID, phrase.Counted(run.ShardTotal, "shard"))
	}
	shard := p.shard(run)
	over = shard.Outcome != ""
	for _, a := range shard.Attempts {
		// A cancelled handler goes on for a moment after the outcome.
		ended := !a.Running && (!p.following || run.Now-a.EndedAt >= lastSaveWithin.Milliseconds())
		over = over && ended
		if p.asJSON {
			continue
		}
		before, begun := p.printed[a.Number]
		if !begun {
			p.note("-- %s, attempt %d, on %s at %s", p.id, a.Number, a.Instance, formatTime(a.StartedAt, p.zone))
		}
		p.printed[a.Number] = a.Log
		if text := newLines(before, a.Log); text != "" {
			if _, err := io.WriteString(p.cmd.OutOrStdout(), printable(strings.TrimSuffix(text, "\n"))+"\n"); err != nil {
				return true, err
			}
		}
		if ended && !p.ended[a.Number] {
			p.ended[a.Number] = true
			p.note("-- attempt %d %s", a.Number, withDetail(attemptState(a), a.Error))
		}
	}
	return over, nil
}

// newLines returns what a log has gained. A long one keeps its start, a line that says how much is left out, and its
// end. If what was read last has slid out of that, the text begins with that line.
func newLines(before, log string) string {
	if rest, grown := strings.CutPrefix(log, before); grown {
		return rest
	}
	lines := strings.SplitAfter(strings.TrimSuffix(before, "\n"), "\n")
	if i := strings.LastIndex(log, "\n"+lines[len(lines)-1]+"\n"); i >= 0 {
		return log[i+len(lines[len(lines)-1])+2:]
	}
	for _, line := range lines {
		rest, same := strings.CutPrefix(log, line)
		if !same {
			break
		}
		log = rest
	}
	return log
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
