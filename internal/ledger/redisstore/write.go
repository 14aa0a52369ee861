package redisstore

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// scheduledRowMs is how long after its last write the row of a task that still has a schedule is kept, beyond the
// retention. No dispatcher is left to say that it was removed if its whole list was.
const scheduledRowMs = 400 * 24 * 3_600_000

var writeScript = script(lua("write"))

// Write applies op, again and again while other executors get in first, as long as ctx allows.
//
// A write that is refused may still have been made: the client sends a script again when its reply is lost, and by
// then another executor may have written too. So op must recognise its own work.
func (s *Store) Write(ctx context.Context, op rules.Op) error {
	if _, bounded := ctx.Deadline(); !bounded { // it has the task's turn meanwhile
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, callTimeout)
		defer cancel()
	}
	turn := s.turns[xxhash.Sum64String(op.Task())%uint64(len(s.turns))]
	if err := take(ctx, turn); err != nil {
		return err
	}
	defer turn.Release(1)
	for pause := time.Millisecond; ; pause = min(2*pause, 16*time.Millisecond) {
		if done, err := s.tryWrite(ctx, op); done || err != nil {
			return err
		}
		if !idle.For(ctx, mathrand.N(pause)) {
			return fmt.Errorf("other executors keep writing to the task: %w", ctx.Err())
		}
	}
}

func (s *Store) tryWrite(ctx context.Context, op rules.Op) (done bool, err error) {
	snap, err := s.load(ctx, op.Task(), wanted{})
	if err != nil {
		return false, err
	}
	limit, err := s.loadLimit(ctx, op)
	if err != nil {
		return false, err
	}
	reads := op.Reads(snap.Task)
	w := wanted{ranges: slices.Concat(reads, limit.reads())}
	if requester, ok := op.(rules.Requester); ok {
		w.parts = requester.Parts()
	}
	if len(w.ranges)+len(w.parts) > 0 {
		if snap, err = s.load(ctx, op.Task(), w); err != nil || !slices.Equal(reads, op.Reads(snap.Task)) {
			return false, err
		}
	}
	listed, held := snap.Task.Marks.ListedUntil(), snap.Task.HeldInstant(0)
	limit.giveTo(snap.Records)
	op.Apply(snap.Records, snap.moment)

	row, commands := encode(snap.Task), snap.changes()
	if until := snap.Task.Marks.ListedUntil(); until != listed {
		commands = append(commands, command("ZADD", markedKey, text(until), snap.TaskID))
	}
	if instant := snap.Task.HeldInstant(0); instant != held && instant != 0 {
		commands = append(commands, command("ZADD", openKey, text(instant), encode(opening{TaskID: snap.TaskID, Key: rules.Key{Time: instant}, Deferred: true})))
	}
	// A Finish always writes: the new version shuts out its claim, should that be still on its way to Redis.
	if _, fence := op.(*rules.Finish); !fence && row == snap.row && len(commands) == 0 && !limit.hasChanged() {
		return true, nil
	}
	write := ask{"task": op.Task(), "version": snap.version, "next": rand.Text(),
		"deadline": text(snap.moment.Now + callTimeout.Milliseconds()), "row": row, "commands": append(commands, snap.listings()...)}
	reply, err := s.call(ctx, writeScript, limit.addTo(s.withMarked(op.Task()), write), write)
	if err != nil || reply[0][0] != "written" {
		return false, err
	}
	s.StopEvicted(snap.Evicted)
	return true, nil
}

func command(name string, k key, args ...string) ask {
	return ask{"name": name, "key": k, "args": args}
}

// changes returns the commands that store what an Op did to the records.
func (snap *snapshot) changes() []ask {
	var commands []ask
	add := func(name string, k key, args ...string) { commands = append(commands, command(name, k, args...)) }
	shard := func(k rules.Key) string { return encode(opening{TaskID: snap.TaskID, Key: k}) }
	entry := func(k wire.PendingKey) string {
		return encode(opening{TaskID: snap.TaskID, Key: rules.Key{Time: k.TriggerTime, Part: k.Part}, Request: k.Child == "", Child: k.Child})
	}
	for _, a := range snap.Failed {
		add("ZREM", attemptsKey, snap.members[a])
		add("ZADD", attemptsKey, text(a.Time), attemptMember(*a))
	}
	for _, a := range snap.Started {
		add("ZADD", attemptsKey, text(a.Time), attemptMember(*a))
		add("ZADD", openKey, text(a.Time), shard(a.Key))
	}
	for _, o := range snap.Decided {
		add("ZADD", outcomesKey, text(o.Time), encode(o))
		if !slices.ContainsFunc(snap.Attempts, func(a *rules.Attempt) bool { return a.Key == o.Key && a.Lingers(snap.moment) }) {
			add("ZREM", openKey, shard(o.Key))
		}
		if o.Through > o.Time {
			add("ZADD", stretchesKey, text(o.Through), encode(o))
		}
	}
	for _, r := range snap.Requested {
		add("HSET", requestsKey, r.Part, encode(r))
		add("ZADD", requestedKey, text(r.TriggerTime), r.Part)
		add("ZADD", openKey, text(r.TriggerTime), entry(wire.PendingKey{TriggerTime: r.TriggerTime, Part: r.Part}))
	}
	for _, k := range snap.Queued {
		add("ZADD", pendingKey, "0", pendingMember(k))
		if k.Child != "" {
			add("ZADD", openKey, text(k.TriggerTime), entry(k))
		}
	}
	for _, k := range snap.Dequeued {
		add("ZREM", pendingKey, pendingMember(k))
		add("ZREM", openKey, entry(k))
	}
	return commands
}

// listings returns the commands that enter the task in the environment's lists.
func (snap *snapshot) listings() []ask {
	keepUntil := snap.moment.Now
	if slices.ContainsFunc(snap.Task.Periods, func(p wire.Period) bool { return p.Schedule != "" }) {
		keepUntil += scheduledRowMs
	}
	source := command("HDEL", sourcesKey, snap.TaskID)
	if snap.Task.Source != "" {
		source = command("HSET", sourcesKey, snap.TaskID, snap.Task.Source)
	}
	return []ask{command("ZADD", tasksKey, text(keepUntil), snap.TaskID), source}
}

var logScript = script(`redis.call('SET', KEYS[8], ask.log, 'PX', ask.retention) return {}`)

// claim keeps its attempt if it finds that its last write was made after all.
type claim struct{ *rules.Claim }

func (c claim) Apply(rec *rules.Records, m rules.Moment) {
	if c.Attempt == nil || !slices.ContainsFunc(rec.Attempts, func(a *rules.Attempt) bool {
		return a.Key == c.Attempt.Key && a.Number == c.Attempt.Number && a.Executor == c.Attempt.Executor && a.Failure == ""
	}) {
		c.Claim.Apply(rec, m)
	}
}

// WriteClaim implements [ledger.Store]. After any error a script may have run, or may yet.
func (s *Store) WriteClaim(ctx context.Context, c *rules.Claim) (term context.Context, err error) {
	if term, err = s.holdLease(ctx, s.Lease/2); err != nil {
		return nil, err
	}
	if err := s.Write(ctx, claim{c}); err != nil {
		return nil, ledger.InDoubt{Err: err, Preface: "the claim was in doubt: "}
	}
	return term, nil
}

// Transactions implements [ledger.Store].
func (*Store) Transactions(*ledger.Attempt) ledger.Transactions { return nil }

// SaveLog gives the log a key of its own, which expires with the retention, so that no claim has to load it.
func (s *Store) SaveLog(ctx context.Context, _ string, a *rules.Attempt, log string, _ bool) error {
	_, err := s.call(ctx, logScript, append(s.keys(""), s.logKey(a)), ask{"log": strings.ToValidUTF8(log, "")})
	return err
}

func (c *conn) logKey(a *rules.Attempt) string {
	return fmt.Sprintf("%slog:%s:%d", c.prefix, a.BatchID, a.Number)
}
