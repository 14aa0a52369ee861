package bridge

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

var errInDoubt = errors.New("the bridge's ledger has gone back, so the job may have run already: look in the executor's log before you retry it")

// attempt is a claim that this bridge has won, on its way to an XXL-JOB executor.
type attempt struct {
	*ledger.Attempt
	app app
}

// handOver is the one place where the job is sent: once, and only after its record has
// been committed. If the bridge dies before that, the attempt is an ordinary lost one, which no handler has seen.
func (a attempt) handOver() protocol.Answer {
	if a.Trigger.InDoubt {
		return a.Doubt(errInDoubt)
	}
	b := a.app.b
	code, err := b.sourceOf(a.app.name, a.Trigger.ExecutorMethod)
	if err != nil {
		return a.Perform(func(context.Context) error { return err })
	}
	address := a.place()
	if address == "" {
		return a.Decline(a.app.nobody())
	}
	f := b.watch.enlist(newLogID())
	defer b.watch.dismiss(f)
	row := handover{logID: f.logID, address: address, attempt: a.Row.Number, trigger: a.Trigger, id: a.ID, follower: b.store.self}

	ctx, cancel := context.WithTimeout(context.Background(), b.cfg.pace.send)
	defer cancel()
	err = b.records.HandOver(ctx, a.Attempt, address, func(ctx context.Context, tx sqlstore.SQL) error { return b.store.within(tx).record(ctx, &row) })
	if err != nil {
		// A record whose COMMIT was in doubt may be there. Once Decline has had the task's lock, a read tells.
		err = fmt.Errorf("could not record the hand-over: %w", err)
		answer := a.Decline(err)
		if answer.Status != protocol.StatusBusy {
			return answer
		}
		f.untaken = &ending{failure: protocol.ReasonInterrupted, text: err.Error()}
		return f.adopt()
	}
	f.untaken = a.send(ctx, row, code)
	return f.follow(row)
}

// send returns how the attempt ends if the executor has certainly not taken the job.
func (a attempt) send(ctx context.Context, row handover, code source) *ending {
	b, t, at := a.app.b, a.Trigger, registration{a.app.name, row.address}
	err := b.sendJob(ctx, row.address, job{JobID: row.jobID, Handler: t.ExecutorMethod, Param: param(t.Params),
		LogID: row.logID, LogTime: row.sentAt, ShardIndex: t.ShardIndex, ShardTotal: t.ShardTotal}, code)
	if err == nil {
		b.rival.sent(time.Now(), false)
		return nil
	}
	if errors.As(err, new(refusal)) {
		// During a rolling deploy another executor may have the handler. If none has, someone must be told.
		b.roster.declines(at, t.ExecutorMethod)
		if _, willing := b.roster.up(at.app, t.ExecutorMethod); len(willing) == 0 {
			return &ending{failure: protocol.ReasonError, text: err.Error()}
		}
		return &ending{failure: protocol.ReasonInterrupted, text: err.Error()}
	}
	if ctx.Err() == nil {
		b.roster.heard(at, err)
	}
	if errors.As(err, new(unsent)) {
		return &ending{failure: protocol.ReasonInterrupted, text: "the job was not sent: " + err.Error()}
	}
	return nil
}

// place returns the executor for the attempt, which has just answered, or nothing if none does. A frozen one would
// accept the job's connection, and leave its fate unknown.
func (a attempt) place() string {
	b, ctx := a.app.b, context.Background()
	p := cmp.Or(a.Trigger.Placement, &protocol.Placement{Route: task.RouteHash, Key: a.Trigger.BatchID})
	avoid, random := a.lastAddress(), rand.New(rand.NewPCG(rand.Uint64(), 0))
	for tried := []string(nil); ; {
		all, willing := b.roster.up(a.app.name, a.Trigger.ExecutorMethod)
		candidates := without(willing, tried...)
		if len(candidates) == 0 {
			candidates = without(all, tried...)
		}
		if len(candidates) == 0 {
			return ""
		}
		if len(candidates) > 1 {
			candidates = without(candidates, avoid)
		}
		targets := make([]routing.Target, len(candidates))
		for i, address := range candidates {
			targets[i] = routing.Target{URL: address, Weight: 1}
		}
		address := candidates[routing.Pick(p.Route, p.Key, p.Turn, targets, random)]
		err := b.client.beat(ctx, address)
		if err == nil {
			return address
		}
		b.roster.heard(registration{a.app.name, address}, err)
		tried = append(tried, address)
	}
}

// lastAddress is where the attempt before this one went, if that can be read.
func (a attempt) lastAddress() (address string) {
	if a.Row.Number > 1 {
		ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
		defer cancel()
		address, _ = a.app.b.store.text(ctx, "instance", "nacron_attempt", a.ID, a.Row.Number-1)
	}
	return address
}

func without(addresses []string, unwanted ...string) []string {
	return slices.DeleteFunc(slices.Clone(addresses), func(address string) bool { return slices.Contains(unwanted, address) })
}

// param is a task's params as the one text that an XXL-JOB handler gets.
func param(params json.RawMessage) (text string) {
	if json.Unmarshal(params, &text) == nil || string(params) == "{}" {
		return text
	}
	return string(params)
}

// jobID names one of a shard's lanes. An executor has a thread for each job ID, keeps it for 90 s after its last job,
// and kills by it. So attempts that are under way together get different lanes, and those that follow each other the
// same. The IDs are far above those that an admin has given out.
func jobID(id protocol.BatchID, lane int) int32 {
	const first = 1 << 30
	return first + int32(xxhash.Sum64(fmt.Appendf(nil, "%s %d %d", id.TaskID, id.Shard, lane))%first)
}

// newLogID is random, so that neither an admin's log IDs nor those of an earlier ledger are met again. It is exact as
// a floating-point number.
func newLogID() int64 {
	return firstLogID + rand.Int64N(firstLogID)
}

const firstLogID = 1 << 52

func (b *Bridge) attemptOf(row handover) sqlstore.HandedOver {
	return b.records.HandedOver(row.trigger, row.id, row.attempt)
}

// app is the [ledger.Relay] to one app's XXL-JOB executors.
type app struct {
	b    *Bridge
	name string
}

func (a app) Behind() []string {
	up, _ := a.b.roster.up(a.name, "")
	return up
}

// Claim claims nothing while no executor answers, so that the run waits, or misfires, as for any service that is down.
func (a app) Claim(ctx context.Context, t protocol.Trigger, id protocol.BatchID, patience time.Duration) (*ledger.Attempt, protocol.Answer, error) {
	if len(a.Behind()) == 0 {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonStarting, RetryAfterMs: rules.AskAgainMs, Error: a.nobody().Error()}, nil
	}
	if a.b.watch.heldFor(t.TaskID) >= a.b.cfg.maxHeld {
		return nil, protocol.Answer{Status: protocol.StatusBusy, Reason: protocol.ReasonFull, RetryAfterMs: rules.AskAgainMs}, nil
	}
	claimed, answer, err := ledger.Ledger{Store: a.b.records}.Claim(ctx, t, id, true, patience)
	if answer.Reason == protocol.ReasonQueued || answer.Reason == protocol.ReasonOverlap {
		a.b.freeStrays(ctx, t, id)
	}
	return claimed, answer, err
}

func (a app) HandOver(claimed *ledger.Attempt) protocol.Answer { return attempt{claimed, a}.handOver() }

func (a app) nobody() error { return fmt.Errorf("no XXL-JOB executor of the app %q answers", a.name) }
