//go:build integration

package sqlstore

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

// pause is an op that calls a function while its writer holds the task's row.
type pause func()

func (pause) Task() string                         { return "settle" }
func (pause) Reads(rules.Task) []rules.Range       { return nil }
func (p pause) Apply(*rules.Records, rules.Moment) { p() }

func TestAWriterThatFreezesInAClaimLosesItsLocks(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		frozen, healthy := f.open(ledger.Config{}), f.open(ledger.Config{})
		holding := make(chan struct{})
		hold := sync.OnceFunc(func() { close(holding); <-f.Context().Done() })
		go frozen.Write(f.Context(), pause(hold)) //nolint:errcheck // it ends with the test
		<-holding
		f.wantAnswer(f.claim(healthy, dueRun("settle", time.Second)).Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)
	})
}

func TestTheWriterDoesNotWaitLongForALock(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		l, run := f.open(ledger.Config{}), dueRun("settle", time.Second)
		f.claim(l, run)
		rival := f.db.Begin()
		defer rival.Rollback()
		f.check(rival.Exec("SELECT 1 FROM nacron_attempt FOR UPDATE").Error)
		_, err := ledger.Ledger{Store: l}.Cancel(f.Context(), protocol.BatchID{TaskID: run.TaskID, TriggerTime: run.TriggerTime})
		if err == nil || errors.Is(err, context.DeadlineExceeded) {
			f.Errorf("the cancel returned %v, want the server to end the wait before the round ends", err)
		}
	})
}

// A snapshot from before the task's lock would hide what its last holder, or a handler, has committed.
func TestTheWriterReadsWhatIsCommittedWhateverTheDefault(t *testing.T) {
	servers(t).run(t, func(f *fixture) {
		if f.db.Name() == "postgres" {
			f.exec("SET default_transaction_isolation = serializable")
			f.exec("ALTER ROLE CURRENT_USER SET default_transaction_isolation = serializable")
		}
		l := f.open(ledger.Config{})
		f.check(l.writer.submit(f.Context(), request{call: func(ctx context.Context, q tables.Querier) error {
			var before, after int
			_, beginErr := q.ExecContext(ctx, l.db.Dialect.Begin)
			err := errors.Join(beginErr, q.QueryRowContext(ctx, "SELECT COUNT(*) FROM payments").Scan(&before), paying("paid")(ctx, f.db),
				q.QueryRowContext(ctx, "SELECT COUNT(*) FROM payments").Scan(&after))
			if after == before {
				f.Error("the writer reads from a snapshot")
			}
			_, endErr := q.ExecContext(ctx, "ROLLBACK")
			return errors.Join(err, endErr)
		}}))
	})
}
