package inspect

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
	// servicesAtOnce bounds the services that one answer asks at a time.
	servicesAtOnce = 64
)

// ask returns the first answer of any of a service's instances, so the request must be safe to repeat. It fails with a
// gap, or with the refusal of a request that no instance would take.
func ask[M, A any](ctx context.Context, in *Inspector, name string, route func(wire.Executor, context.Context, M) (A, error), request M) (answer A, err error) {
	s := in.service(name)
	urls := s.urls()
	switch {
	case in.beyondReach(name):
		return answer, errBeyondReach(name)
	case len(s.listed()) == 0:
		return answer, &gap{name, api.NoInstance, "it has no instance"}
	case len(urls) == 0 && len(s.news().Strays) > 0:
		return answer, &gap{name, api.Unreachable, "no instance has the database that it has been using"}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, callPatience, fmt.Errorf("no answer within %s", callPatience))
	defer cancel()
	type result struct {
		url    string
		answer A
		err    error
	}
	results := make(chan result, len(urls))
	var trouble error
	for waiting := 0; waiting > 0 || len(urls) > 0; {
		var hedge <-chan time.Time
		if len(urls) > 0 {
			r := result{url: urls[0]}
			go func() { r.answer, r.err = route(in.cfg.Executor(r.url), ctx, request); results <- r }()
			urls, waiting, hedge = urls[1:], waiting+1, time.After(hedgeAfter)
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
			case (errors.Is(r.err, wire.ErrNoRoute) && !s.isFull(r.url)) || (refusal != nil && refusal.Code == protocol.CodeUnsupported):
			case refusal != nil && slices.Contains(ownFaults, refusal.Code):
				return answer, refusal
			default:
				trouble = cmp.Or(trouble, wire.FailedAt(r.url, r.err))
			}
		}
	}
	if trouble != nil {
		return answer, &gap{name, api.Unreachable, trouble.Error()}
	}
	return answer, &gap{name, api.NoLedger, "its executors have no ledger"}
}

func (in *Inspector) history(ctx context.Context, service string, h wire.History) (wire.HistoryAnswer, error) {
	h.Env = in.cfg.Env
	answer, err := ask(ctx, in, service, wire.Executor.History, h)
	// An executor of version 1 does not keep spans apart.
	answer.Notes = slices.DeleteFunc(answer.Notes, func(n wire.Note) bool { return (n.Action == wire.SpanAction) != (h.Notes != nil && h.Notes.Spans) })
	return answer, err
}

// sync must be given nothing to write.
func (in *Inspector) sync(ctx context.Context, service string, s wire.Sync) (wire.SyncAnswer, error) {
	s.Env = in.cfg.Env
	answer, err := ask(ctx, in, service, wire.Executor.Sync, s)
	if err == nil && len(answer.Tasks) != len(s.Tasks) {
		err = &gap{service, api.Unreachable, "the answer does not match the request"}
	}
	return answer, err
}

// histories asks several services at once. An answer is nil where there is a gap.
func (in *Inspector) histories(ctx context.Context, services []string, query func(service string) wire.History) ([]*wire.HistoryAnswer, []api.Gap) {
	answers, errs := make([]*wire.HistoryAnswer, len(services)), make([]error, len(services))
	each(services, func(i int, name string) {
		var answer wire.HistoryAnswer
		if answer, errs[i] = in.history(ctx, name, query(name)); errs[i] == nil {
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

func each[T any](items []T, do func(int, T)) {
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

// failure is the error of an action that needed a ledger.
func failure(err error) error {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		if refusal.Code == protocol.CodeMalformed {
			return refuse(api.Invalid, "%s", refusal.Message)
		}
		return refuse(api.Conflict, "%v", health.Recognize(refusal.Message))
	}
	if g, ok := errors.AsType[*gap](err); ok && (g.cause == api.NoLedger || g.cause == api.Embedded) {
		return refuse(api.Unsupported, "%v", err)
	}
	return refuse(api.Unavailable, "%v", err)
}
