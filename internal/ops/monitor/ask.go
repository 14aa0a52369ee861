package monitor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// A call goes to a further instance when the last has failed, or has been silent for hedgeAfter.
	hedgeAfter   = time.Second
	callPatience = 4 * time.Second
	oncePatience = 20 * time.Second
	// servicesAtOnce bounds the services that one answer asks at a time.
	servicesAtOnce = 64
)

// ask returns the first answer of any of a service's instances, so the request must be safe to repeat. It fails with a
// gap, or with the refusal of a request that no instance would take.
func ask[M, A any](ctx context.Context, ss *Services, name string, route func(wire.Executor, context.Context, M) (A, error), request M) (answer A, err error) {
	return askAs(ctx, ss, name, manner{}, route, request)
}

// manner is how a request differs from most.
type manner struct {
	// timers says that only some instances have its route.
	timers bool
	// once says that it goes to a further instance only if the last cannot have acted on it. A repeat would be refused,
	// and whoever asked would be told that nothing was changed.
	once bool
}

func askAs[M, A any](ctx context.Context, ss *Services, name string, how manner, route func(wire.Executor, context.Context, M) (A, error), request M) (answer A, err error) {
	s := ss.service(name)
	urls, patience := s.urls(), callPatience
	switch {
	case ss.peers.beyondReach(name):
		return answer, errBeyondReach(name)
	case len(s.listed()) == 0:
		return answer, &gap{name, api.NoInstance, "it has no instance"}
	case len(urls) == 0 && len(s.news().Strays) > 0:
		return answer, &gap{name, api.Unreachable, "no instance has the database that it has been using"}
	}
	if how.timers {
		urls = slices.DeleteFunc(urls, func(url string) bool { fires, known := s.firesTimers(url); return known && !fires })
	}
	if how.once {
		patience = oncePatience
	}
	ctx, cancel := context.WithTimeoutCause(ctx, patience, fmt.Errorf("no answer within %s", patience))
	defer cancel()
	type result struct {
		url    string
		answer A
		err    error
	}
	results := make(chan result, len(urls))
	var failed error
	for waiting := 0; waiting > 0 || len(urls) > 0; {
		var hedge <-chan time.Time
		if len(urls) > 0 {
			r := result{url: urls[0]}
			go func() { r.answer, r.err = route(ss.executor(r.url), ctx, request); results <- r }()
			if urls, waiting = urls[1:], waiting+1; !how.once {
				hedge = time.After(hedgeAfter)
			}
		}
		select {
		case <-hedge:
		case r := <-results:
			waiting--
			refusal, _ := errors.AsType[*protocol.Refusal](r.err)
			switch {
			case r.err == nil:
				s.mu.Lock()
				s.good = r.url
				s.mu.Unlock()
				return r.answer, nil
			case (errors.Is(r.err, wire.ErrNoRoute) && !s.hasRoute(r.url, how)) || (refusal != nil && refusal.Code == protocol.CodeUnsupported):
			case refusal != nil && slices.Contains(ownFaults, refusal.Code):
				return answer, refusal
			case how.once && !errors.Is(r.err, wire.ErrUnsent):
				return answer, api.Errorf(api.Unavailable, "%v; the change may have been made even so", &gap{name, api.Unreachable, wire.FailedAt(r.url, r.err).Error()})
			default:
				failed = cmp.Or(failed, wire.FailedAt(r.url, r.err))
			}
		}
	}
	switch {
	case failed != nil:
		return answer, &gap{name, api.Unreachable, failed.Error()}
	case how.timers:
		return answer, &gap{name, api.NoTimers, "its executors have no timers: those need this release, and a ledger in the service's own SQL database"}
	}
	return answer, &gap{name, api.NoLedger, "its executors have no ledger"}
}

func (ss *Services) history(ctx context.Context, service string, h wire.History) (wire.HistoryAnswer, error) {
	h.Env = ss.env
	answer, err := ask(ctx, ss, service, wire.Executor.History, h)
	// An executor of version 1 does not keep spans apart.
	answer.Notes = slices.DeleteFunc(answer.Notes, func(n wire.Note) bool { return (n.Action == wire.SpanAction) != (h.Notes != nil && h.Notes.Spans) })
	return answer, err
}

// Sync reads a ledger, and must be given nothing to write.
func (ss *Services) Sync(ctx context.Context, service string, s wire.Sync) (wire.SyncAnswer, error) {
	s.Env = ss.env
	answer, err := ask(ctx, ss, service, wire.Executor.Sync, s)
	if err == nil && len(answer.Tasks) != len(s.Tasks) {
		err = &gap{service, api.Unreachable, "the answer does not match the request"}
	}
	return answer, err
}

// Cancel has a run, or one of its shards, recorded as cancelled.
func (ss *Services) Cancel(ctx context.Context, service string, id protocol.BatchID) (protocol.Answer, error) {
	return ask(ctx, ss, service, wire.Executor.Cancel, wire.Cancel{Env: ss.env, BatchID: id.String()})
}

// Store has notes kept in a service's ledger.
func (ss *Services) Store(ctx context.Context, service string, notes []wire.Note) error {
	_, err := ask(ctx, ss, service, wire.Executor.Notes, wire.Notes{Env: ss.env, Notes: notes})
	return err
}

// histories asks several services at once. An answer is nil where there is a gap.
func (ss *Services) histories(ctx context.Context, services []string, query func(service string) wire.History) ([]*wire.HistoryAnswer, []api.Gap) {
	answers, errs := make([]*wire.HistoryAnswer, len(services)), make([]error, len(services))
	Each(services, func(i int, name string) {
		var answer wire.HistoryAnswer
		if answer, errs[i] = ss.history(ctx, name, query(name)); errs[i] == nil {
			answers[i] = &answer
		}
	})
	var gaps []api.Gap
	for i, err := range errs {
		gaps = append(gaps, gapsOf(services[i], err)...)
	}
	return answers, gaps
}

// distinct leaves one answer for each ledger.
func distinct(answers []*wire.HistoryAnswer) []*wire.HistoryAnswer {
	seen := map[string]bool{}
	return slices.DeleteFunc(answers, func(a *wire.HistoryAnswer) (drop bool) {
		if drop = a == nil || seen[a.Ledger]; !drop {
			seen[a.Ledger] = true
		}
		return drop
	})
}

// Each does the items side by side, a limited number at a time.
func Each[T any](items []T, do func(int, T)) {
	var group errgroup.Group
	group.SetLimit(servicesAtOnce)
	for i, item := range items {
		group.Go(func() error { do(i, item); return nil })
	}
	_ = group.Wait()
}

func gapsOf(service string, err error) []api.Gap {
	if err == nil {
		return nil
	}
	if g, ok := errors.AsType[*gap](err); ok {
		return []api.Gap{{Service: g.service, Cause: g.cause, Error: g.text}}
	}
	return []api.Gap{{Service: service, Cause: api.Unreachable, Error: err.Error()}}
}

// Refuse returns the error of an action that needed a ledger.
func Refuse(err error) error {
	if worded, ok := errors.AsType[*api.Error](err); ok {
		return worded
	}
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		if refusal.Code == protocol.CodeMalformed {
			return api.Errorf(api.Invalid, "%s", refusal.Message)
		}
		return api.Errorf(api.Conflict, "%v", health.Recognize(refusal.Message))
	}
	if g, ok := errors.AsType[*gap](err); ok && (g.cause == api.NoLedger || g.cause == api.NoTimers || g.cause == api.Embedded) {
		return api.Errorf(api.Unsupported, "%v", err)
	}
	return api.Errorf(api.Unavailable, "%v", err)
}

// ownFaults are the refusals that are about the request, and not about the instance.
var ownFaults = []protocol.Code{protocol.CodeMalformed, protocol.CodeUnknownRun, protocol.CodeTooOld, protocol.CodeTooLarge}

// MayMend says that the ledger may yet take what it has not, from this dispatcher or from another.
func MayMend(err error) bool {
	g, isGap := errors.AsType[*gap](err)
	return isGap && g.cause != api.NoLedger
}
