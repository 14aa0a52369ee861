// Package conformance owns the check of an executor against docs/reference/protocol.md, as a black box over HTTP.
// docs/reference/conformance.md describes it, and the handlers that the executor must carry. Of this module it imports
// only pkg/protocol, internal/wire with its HTTP client, and internal/base.
package conformance

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

const (
	// timeLimit bounds all the rules together. The cleanup comes on top.
	timeLimit = 3 * time.Minute
	// atOnce rules have at most twice as many handlers at work.
	atOnce = 4
)

// Config says which executor to check.
type Config struct {
	// URL is that of one instance, with its path prefix.
	URL    string
	Secret string
	// Level is what [Report.Err] demands. The rules of both levels are checked either way.
	Level Level
	// Rules, if set, keeps only the rules with these names or subjects, and those that every check needs.
	Rules []string
}

// pace says beside which other rules one may run.
type pace int

const (
	together pace = iota
	// first rules show that a level is worth checking.
	first
	// alone rules sleep in a transaction, which on SQLite stops every other write.
	alone
	// throughout rules only wait, for a long time.
	throughout
	// last is the cleanup, which ends the list of rules.
	last
)

type rule struct {
	// name is <subject>.<rule>.
	name, text string
	pace       pace
	check      func(*trial)
}

func rulesOf(level Level) []rule {
	if level == Minimal {
		return slices.Concat(onceRules, signatureRules)
	}
	return slices.Concat(infoRules, refusalRules, triggerRules, attemptRules, overlapRules, shardRules, stepRules, cancelRules,
		reportRules, syncRules, requestRules, retryRules, markRules, historyRules, noteRules, broadcastRules, workflowRules, cleanupRules)
}

// entry is a rule and where its result goes.
type entry struct {
	rule
	result *Result
}

// Check runs the rules. Its error is about cfg, or says that ctx has ended; what the executor does is in the report.
func Check(ctx context.Context, cfg Config) (Report, error) {
	s, err := newSession(cfg)
	if err != nil {
		return Report{}, err
	}
	entries, err := choose(cfg.Rules)
	if err != nil {
		return Report{}, err
	}
	limited, cancel := context.WithTimeoutCause(ctx, timeLimit, fmt.Errorf("the check has used up its %s", timeLimit))
	defer cancel()

	open := map[Level]bool{}
	for _, e := range entries {
		if e.pace == first && (e.result.Level == Minimal || open[Minimal]) {
			s.judge(limited, e)
			open[e.result.Level] = e.result.Status == Passed
		}
	}
	each := func(p pace, do func(entry)) {
		for _, e := range entries {
			if e.pace == p && open[e.result.Level] {
				do(e)
			}
		}
	}
	var waiting sync.WaitGroup
	var working errgroup.Group
	working.SetLimit(atOnce)
	each(throughout, func(e entry) { waiting.Go(func() { s.judge(limited, e) }) })
	each(alone, func(e entry) { s.judge(limited, e) })
	each(together, func(e entry) { working.Go(func() error { s.judge(limited, e); return nil }) })
	_ = working.Wait() // the results hold the failures
	waiting.Wait()
	cleanup := entries[len(entries)-1]
	if !open[Full] { // it may have a ledger all the same, and lack only a handler
		cleanup.result = &Result{Level: Full}
	}
	if open[Minimal] {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupLimit)
		defer cancel()
		s.judge(ctx, cleanup)
	}
	if ctx.Err() != nil {
		return Report{}, errors.New("interrupted")
	}
	return newReport(cfg, entries), nil
}

func choose(names []string) ([]entry, error) {
	var entries []entry
	unknown := slices.Clone(names)
	for _, level := range []Level{Minimal, Full} {
		for _, r := range rulesOf(level) {
			means := func(name string) bool { return r.name == name || strings.HasPrefix(r.name, name+".") }
			if len(names) == 0 || r.pace == first || r.pace == last || slices.ContainsFunc(names, means) {
				entries = append(entries, entry{r, &Result{Rule: r.name, Level: level, Text: r.text, Status: Skipped}})
			}
			unknown = slices.DeleteFunc(unknown, means)
		}
	}
	if len(unknown) > 0 {
		return nil, fmt.Errorf(`there is no rule or subject %.80q: give a name that the check prints, such as "overlap.skip" or "overlap"`, unknown[0])
	}
	return entries, nil
}
