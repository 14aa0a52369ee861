package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// pollWindow is how many of the earliest open runs one poll asks about. The later ones wait their turn anyway.
	pollWindow = 500
	// plainProgressEvery paces the lines that stand in for the bar in a log.
	plainProgressEvery = 5 * time.Second
)

// getNoRun are the passes after which there is no outcome to wait for.
var getNoRun = []api.Pass{api.PassRescheduled, api.PassUpstream, api.PassPaused}

// notNeeded counts the steps that are for a failure which did not happen, apart from the runs that were skipped.
const notNeeded protocol.Outcome = "not needed"

// backfillProgress follows a backfill's runs to their outcomes.
type backfillProgress struct {
	*remote
	taskID string
	zone   *time.Location

	open   []*filledInstant
	total  int
	counts map[protocol.Outcome]int

	movedAt, printedAt time.Time
	printed, why       string
}

func (p *backfillProgress) await(ctx context.Context, instants []filledInstant) error {
	for i := range instants {
		if instants[i].Outcome == "" && !slices.Contains(getNoRun, instants[i].PassedOver) {
			p.open = append(p.open, &instants[i])
		}
	}
	p.total, p.counts, p.movedAt, p.printedAt = len(p.open), map[protocol.Outcome]int{}, time.Now(), time.Now()
	return p.poll(ctx, func() (bool, error) {
		for len(p.open) > 0 {
			window := p.open[:min(len(p.open), pollWindow)]
			err := p.read(ctx, window)
			if err == nil && time.Since(p.movedAt) > explainAfter {
				err = p.explain(ctx, window[0])
			}
			if err != nil {
				return false, err
			}
			lastHasEnded := window[len(window)-1].Outcome != ""
			before := len(p.open)
			p.open = slices.DeleteFunc(p.open, func(i *filledInstant) bool { return i.Outcome != "" })
			if p.show(); !lastHasEnded || len(p.open) == before {
				break
			}
		}
		return len(p.open) == 0, nil
	})
}

// read takes the outcomes of a stretch of instants from the runs of their tasks.
func (p *backfillProgress) read(ctx context.Context, window []*filledInstant) error {
	byTask := map[string][]*filledInstant{}
	for _, instant := range window {
		taskID := cmp.Or(instant.TaskID, p.taskID)
		byTask[taskID] = append(byTask[taskID], instant)
	}
	runs := map[string]wire.RunSummary{}
	for taskID, own := range byTask {
		page, err := p.readRuns(ctx, api.RunQuery{TaskID: taskID, From: own[0].TriggerTime, To: own[len(own)-1].TriggerTime}, math.MaxInt)
		if err != nil {
			return err
		}
		for _, run := range page.Runs {
			runs[run.BatchID] = run
		}
	}
	for _, instant := range window {
		p.record(instant, runs[instant.BatchID])
	}
	return nil
}

// explain asks about the run that holds up the rest. It also finds one that has become part of a stretch of skipped runs.
func (p *backfillProgress) explain(ctx context.Context, instant *filledInstant) error {
	run, err := p.Run(ctx, instant.BatchID)
	if err != nil {
		return err
	}
	p.movedAt = time.Now()
	if p.record(instant, run.RunSummary); run.Wait == nil {
		return nil
	}
	why := describeWait(*run.Wait, p.zone)
	if hopeless(run.Wait.Cause) {
		return fmt.Errorf("%s cannot be followed: %s", instant.BatchID, singleLine(why))
	}
	if why != p.why {
		p.why = why
		p.note("%s: waiting: %s", instant.BatchID, why)
	}
	return nil
}

func (p *backfillProgress) record(instant *filledInstant, run wire.RunSummary) {
	if run.Outcome == "" || instant.Outcome != "" {
		return
	}
	instant.Outcome, instant.Reason, instant.Error = run.Outcome, run.Reason, run.Error
	if p.movedAt = time.Now(); health.StateOf(run) == api.StepNotNeeded {
		p.counts[notNeeded]++
		return
	}
	if p.counts[run.Outcome]++; run.Outcome != protocol.Succeeded {
		p.note("%s %s", instant.BatchID, withDetail(runState(run), clipped(singleLine(run.Error), 200)))
	}
}

func (p *backfillProgress) show() {
	done := p.total - len(p.open)
	if bar := p.progressBar(done, p.total, p.tally()); bar != "" {
		p.drawBar(bar)
		return
	}
	if line := fmt.Sprintf("%d/%d  %s", done, p.total, p.tally()); line != p.printed && time.Since(p.printedAt) >= plainProgressEvery {
		p.printed, p.printedAt = line, time.Now()
		p.note("%s", line)
	}
}

func (p *backfillProgress) tally() string {
	if p.total == 0 {
		return "nothing to run"
	}
	text := fmt.Sprintf("%d succeeded", p.counts[protocol.Succeeded])
	for _, outcome := range append([]protocol.Outcome{notNeeded}, badOutcomes...) {
		if n := p.counts[outcome]; n > 0 {
			text += fmt.Sprintf(", %d %s", n, outcome)
		}
	}
	return text
}

// badOutcomes has the gravest first.
var badOutcomes = []protocol.Outcome{protocol.Failed, protocol.Cancelled, protocol.Skipped}

func (p *backfillProgress) verdict() error {
	for _, outcome := range badOutcomes {
		if p.counts[outcome] > 0 {
			return outcomeError{outcome, fmt.Sprintf("%d of %s did not succeed", p.total-p.counts[protocol.Succeeded]-p.counts[notNeeded], phrase.Counted(p.total, "run"))}
		}
	}
	return nil
}

func (r *remote) showRequested(done, total int) {
	if bar := r.progressBar(done, total, "requested"); bar != "" {
		r.drawBar(bar)
	} else if done > 0 {
		r.note("%d/%d  requested", done, total)
	}
}

// progressBar is empty unless standard error is a terminal that can redraw a line.
func (r *remote) progressBar(done, total int, label string) string {
	const cells = 24
	width := terminalWidth(r.cmd.ErrOrStderr())
	if width == 0 || os.Getenv("TERM") == "dumb" {
		return ""
	}
	full := min(cells*done/total, cells)
	return clipped(fmt.Sprintf("[%s%s] %d/%d  %s", strings.Repeat("#", full), strings.Repeat("-", cells-full), done, total, label), width-1)
}

// drawBar replaces the bar, or with "" removes it. It uses no escape sequence, so any terminal will do.
func (r *remote) drawBar(bar string) {
	if bar != r.bar {
		r.cmd.PrintErr("\r" + strings.Repeat(" ", len(r.bar)) + "\r" + bar)
		r.bar = bar
	}
}
