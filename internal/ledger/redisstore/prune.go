package redisstore

import (
	"context"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// These begin by deleting, after which even a Redis that is out of memory lets a script write.
var (
	turnScript = script(`redis.call('ZREMRANGEBYSCORE', leases, '-inf', text(now - ask.dead))
if not redis.call('SET', pruner, '', 'NX', 'PX', ask.turn) then return {} end
local m = moment()
return {m, redis.call('ZRANGEBYSCORE', open, m[2], '(' .. text(now - ask.retention))}`)

	horizonScript = script(`redis.call('ZREMRANGEBYSCORE', open, '-inf', '(' .. ask.horizon)
redis.call('ZREMRANGEBYSCORE', KEYS[#KEYS], '-inf', '(' .. ask.horizon)
redis.call('HSET', env, 'horizon', text(math.max(ask.horizon, redis.call('HGET', env, 'horizon') or 0)))
return {redis.call('ZRANGE', tasks, 0, -1)}`)

	sweepScript = script(lua("sweep"))
)

// Prune implements [ledger.Store].
func (s *Store) Prune(ctx context.Context, turn time.Duration) error {
	reply, err := s.call(ctx, turnScript, s.keys(""), ask{"dead": ledger.DeadExecutorMs, "turn": text(turn.Milliseconds())})
	if err != nil || len(reply) == 0 {
		return err
	}
	openings, err := decodeAll[opening](reply[1])
	if err != nil {
		return err
	}
	horizon := s.momentOf(reply[0]).Now - s.Retention.Milliseconds()
	for _, o := range openings { // oldest first
		snap, err := s.load(ctx, o.TaskID, wanted{ranges: []rules.Range{{From: o.Time, Through: o.Time}}, parts: []string{o.Part}, pending: o.Child != ""})
		if err != nil {
			return err
		}
		if o.holdsBack(snap, horizon) {
			horizon = o.Time
			break
		}
	}
	if reply, err = s.call(ctx, horizonScript, s.withMarked(""), ask{"horizon": text(horizon)}); err != nil {
		return err
	}
	for _, id := range reply[0] {
		for state := []string{"more", "0", "", ""}; state[0] == "more"; {
			swept, err := s.call(ctx, sweepScript, s.withMarked(id), ask{"task": id, "horizon": text(horizon), "chunk": ledger.PruneChunk,
				"idle": scheduledRowMs, "kept": state[1], "scheduled": state[2], "rerun": state[3]})
			if err != nil {
				return err
			}
			state = swept[0]
		}
	}
	return nil
}

// holdsBack reports, as in SQL, whether a run from before the horizon is still at work, has its last attempt or next
// retry after the horizon, was requested after it, is a child that waits, owes one, or was put off until after it.
func (o opening) holdsBack(snap *snapshot, horizon int64) bool {
	if o.Deferred {
		return snap.Task.HeldInstant(horizon) == o.Time
	}
	if o.Request {
		return slices.ContainsFunc(snap.Requests, func(r wire.Request) bool { return r.Since >= horizon || wire.KindOf(r.Part) == wire.KindChild })
	}
	if o.Child != "" {
		return slices.Contains(snap.Pending, wire.PendingKey{TriggerTime: o.Time, Part: o.Part, Child: o.Child}) &&
			slices.ContainsFunc(snap.Outcomes, func(r *rules.Outcome) bool {
				return r.Time == o.Time && r.Part == o.Part && r.Outcome == protocol.Succeeded
			})
	}
	return slices.ContainsFunc(snap.Attempts, func(a *rules.Attempt) bool {
		atWork := a.Failure == "" && a.LeaseUntil+snap.moment.Grace >= snap.moment.Now
		return a.Key == o.Key && (atWork || a.Lingers(snap.moment) || a.Followed && max(a.StartedAt, a.RetryAt) >= horizon)
	})
}
