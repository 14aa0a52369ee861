package ledger_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/memstore"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// member is an executor process of a ledger under test.
type member interface {
	// claim returns a function that ends the attempt, if it has started one. Its result is its params.
	claim(protocol.Trigger) (end func(succeed bool) protocol.Answer, a protocol.Answer, refused protocol.Code)
	sync(wire.Sync) wire.SyncAnswer
	cancel(protocol.BatchID) (protocol.Answer, protocol.Code)
	// slow marks the attempt that the member has started last.
	slow()
	// leave ends the lease, and leaves the attempts as they are.
	leave()
}

// A subject makes an empty ledger, and returns a function that adds a member to it.
type subject struct {
	name string
	open func(*testing.T) (join func() member)
}

const contractRetention = 24 * time.Hour

// These are set where there are real servers.
var (
	serverSubjects = func(*testing.T) []subject { return nil }
	redisSubjects  []subject
)

func subjects(t *testing.T) []subject {
	onSQLite := sqlSubject("sqlite", func(t *testing.T) gorm.Dialector {
		return sqlite.Open(filepath.Join(t.TempDir(), "ledger.db") + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(30000)")
	})
	return slices.Concat([]subject{{"model", openModel}, onSQLite}, serverSubjects(t), redisSubjects)
}

// storeMember ends its attempts in a transaction where the store has them.
type storeMember struct {
	t     *testing.T
	l     ledger.Ledger
	close func()
	last  *atomic.Pointer[ledger.Attempt]
}

func sqlSubject(name string, dialector func(*testing.T) gorm.Dialector) subject {
	return subject{name, func(t *testing.T) func() member {
		db, err := gorm.Open(dialector(t), &gorm.Config{Logger: logger.Discard})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() {
			pool, _ := db.DB()
			_ = pool.Close()
		})
		return func() member {
			l, err := sqlstore.Open(t.Context(), db, nil, contractConfig())
			if err != nil {
				t.Fatal(err)
			}
			return runMember(t, l)
		}
	}}
}

func contractConfig() ledger.Config {
	return ledger.Config{Env: "test", Retention: contractRetention, Logger: slog.New(slog.DiscardHandler)}
}

func runMember(t *testing.T, s ledger.Store) member {
	l := ledger.Ledger{Store: s}
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { l.Run(ctx) })
	m := storeMember{t, l, func() { stop(); running.Wait() }, new(atomic.Pointer[ledger.Attempt])}
	t.Cleanup(m.close)
	return m
}

func (m storeMember) code(err error) protocol.Code {
	if refusal, ok := errors.AsType[*protocol.Refusal](err); ok {
		return refusal.Code
	}
	if err != nil {
		m.t.Fatal(err)
	}
	return ""
}

func (m storeMember) claim(t protocol.Trigger) (func(bool) protocol.Answer, protocol.Answer, protocol.Code) {
	id, err := protocol.ParseBatchID(t.BatchID)
	m.code(err)
	attempt, answer, err := m.l.Claim(context.Background(), t, id, false, time.Minute)
	if attempt == nil {
		return nil, answer, m.code(err)
	}
	m.last.Store(attempt)
	return func(succeed bool) protocol.Answer {
		attempt.SetResult(string(t.Params))
		var result error
		if !succeed {
			result = errors.New("on purpose")
		}
		if attempt.Steps() != nil {
			return attempt.Transact(func(context.Context, *gorm.DB) error { return result })
		}
		return attempt.Perform(func(context.Context) error { return result })
	}, answer, ""
}

func (m storeMember) sync(s wire.Sync) wire.SyncAnswer {
	answer, err := m.l.Sync(m.t.Context(), s)
	m.code(err)
	return answer
}

func (m storeMember) cancel(id protocol.BatchID) (protocol.Answer, protocol.Code) {
	answer, err := m.l.Cancel(m.t.Context(), id)
	return answer, m.code(err)
}

func (m storeMember) slow() { m.code(m.last.Load().MarkSlow(m.t.Context())) }

func (m storeMember) leave() { m.close() }

type modelMember struct {
	l    *memstore.Ledger
	id   string
	last *rules.Slow
}

func openModel(*testing.T) func() member {
	l := memstore.New()
	return func() member {
		id := fmt.Sprint("member", len(l.Leases))
		l.Leases[id] = time.Now().Add(time.Hour).UnixMilli()
		return modelMember{l, id, &rules.Slow{}}
	}
}

func present() rules.Moment {
	return rules.Moment{Now: time.Now().UnixMilli(), PrunedBefore: time.Now().Add(-contractRetention).UnixMilli()}
}

func codeOf(r *protocol.Refusal) protocol.Code {
	if r == nil {
		return ""
	}
	return r.Code
}

func (m modelMember) claim(t protocol.Trigger) (func(bool) protocol.Answer, protocol.Answer, protocol.Code) {
	id, _ := protocol.ParseBatchID(t.BatchID)
	op := &rules.Claim{Trigger: t, Key: rules.KeyOf(id), Executor: m.id}
	if m.l.Start(op, present()); op.Attempt == nil {
		return nil, op.Answer, codeOf(op.Refusal)
	}
	*m.last = rules.Slow{TaskID: t.TaskID, Key: op.Key}
	return func(succeed bool) protocol.Answer {
		finish := &rules.Finish{Trigger: t, Attempt: *op.Attempt, Failure: protocol.ReasonError}
		if succeed && m.l.Commit(t.TaskID, *op.Attempt, string(t.Params), present().Now) {
			return protocol.Answer{Status: protocol.StatusSuccess, Outcome: protocol.Succeeded, Attempt: op.Attempt.Number}
		}
		m.l.Apply(finish, present())
		return finish.Answer
	}, op.Answer, ""
}

func (m modelMember) sync(s wire.Sync) wire.SyncAnswer { return m.l.Sync(s, present()) }

func (m modelMember) cancel(id protocol.BatchID) (protocol.Answer, protocol.Code) {
	op := &rules.Cancel{ID: id}
	m.l.Apply(op, present())
	return op.Answer, codeOf(op.Refusal)
}

func (m modelMember) slow() { m.l.Apply(m.last, present()) }

func (m modelMember) leave() { m.l.Leases[m.id] = 0 }
