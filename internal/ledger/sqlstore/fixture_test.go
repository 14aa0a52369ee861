package sqlstore

import (
	"context"
	"log/slog"
	"path/filepath"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/pkg/protocol"
)

// testPatience bounds every wait. It is long because it is only ever spent by a test that fails.
const testPatience = 30 * time.Second

// engines makes an empty database of each kind, by name.
type engines map[string]func(testing.TB) gorm.Dialector

// servers is replaced under the integration tag.
var servers = func(*testing.T) engines { return engines{} }

func onEveryDatabase(t *testing.T, test func(*fixture)) {
	all := servers(t)
	all["sqlite"] = func(t testing.TB) gorm.Dialector {
		return sqlite.Open(filepath.Join(t.TempDir(), "app.db") +
			"?_pragma=busy_timeout(20000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)")
	}
	all.run(t, test)
}

func (all engines) run(t *testing.T, test func(*fixture)) {
	t.Parallel()
	for name, create := range all {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			db, err := gorm.Open(create(t), &gorm.Config{Logger: logger.Discard})
			f := &fixture{T: t, db: db}
			f.check(err)
			t.Cleanup(func() {
				if pool, err := db.DB(); err == nil {
					_ = pool.Close()
				}
			})
			f.exec("CREATE TABLE payments (note VARCHAR(100))")
			test(f)
		})
	}
}

// fixture is a test with a business database, whose payments have no unique index.
type fixture struct {
	*testing.T
	db *gorm.DB
}

func (f *fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f *fixture) exec(query string, args ...any) {
	f.Helper()
	f.check(f.db.Exec(query, args...).Error)
}

// want checks the first column of a query's rows.
func (f *fixture) want(query string, want ...string) {
	f.Helper()
	var got []string
	f.check(f.db.Raw(query).Scan(&got).Error)
	if !slices.Equal(got, want) {
		f.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func (f *fixture) wantAnswer(got protocol.Answer, status protocol.Status, outcome protocol.Outcome) {
	f.Helper()
	if got.Status != status || got.Outcome != outcome {
		f.Fatalf("got the answer %+v, want %s with the outcome %q", got, status, outcome)
	}
}

func (f *fixture) eventually(what string, holds func() bool) {
	f.Helper()
	for deadline := time.Now().Add(testPatience); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			f.Fatalf("gave up waiting for %s", what)
		}
	}
}

// open returns a running ledger. Unless cfg says otherwise, its lease outlasts the test and it never prunes.
func (f *fixture) open(cfg ledger.Config) *Store {
	f.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	if cfg.Env == "" {
		cfg.Env = "prod"
	}
	if cfg.Lease == 0 {
		cfg.Lease = time.Hour
	}
	if cfg.Retention == 0 {
		cfg.Retention = 24 * time.Hour
	}
	l, err := Open(f.Context(), f.db, nil, cfg)
	f.check(err)
	ctx, stop := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { ledger.Ledger{Store: l}.Run(ctx) })
	f.Cleanup(func() { stop(); running.Wait() })
	return l
}

// dueRun returns a run that was due this long ago.
func dueRun(taskID string, ago time.Duration) protocol.Trigger {
	t := task.Default()
	t.ID, t.ExecutorMethod, t.RetryDelay = taskID, "pay", 0
	return protocol.NewTrigger(t, time.Now().Add(-ago).UnixMilli())
}

func (f *fixture) tryClaim(l *Store, t protocol.Trigger) (*ledger.Attempt, protocol.Answer, error) {
	return (ledger.Ledger{Store: l}).Claim(f.Context(), t, protocol.BatchID{TaskID: t.TaskID, TriggerTime: t.TriggerTime}, false, testPatience)
}

func (f *fixture) claim(l *Store, t protocol.Trigger) *ledger.Attempt {
	f.Helper()
	a, answer, err := f.tryClaim(l, t)
	if a == nil {
		f.Fatalf("the claim of %s got %+v, %v", t.BatchID, answer, err)
	}
	return a
}

func paying(note string) func(context.Context, *gorm.DB) error {
	return func(_ context.Context, tx *gorm.DB) error {
		return tx.Exec("INSERT INTO payments VALUES (?)", note).Error
	}
}

func payInStep(ctx context.Context, a *ledger.Attempt, key, note string) error {
	return a.Steps().Step(ctx, key, func(tx *gorm.DB) error { return paying(note)(ctx, tx) })
}

// freeze stops l's writer, as SIGSTOP would, so that it neither renews its lease nor learns of a takeover.
func (f *fixture) freeze(l *Store) (wake func()) {
	frozen, woken := make(chan struct{}), make(chan struct{})
	go l.writer.submit(f.Context(), request{call: func(context.Context, tables.Querier) error { //nolint:errcheck // it returns nil
		close(frozen)
		<-woken
		return nil
	}})
	<-frozen
	wake = sync.OnceFunc(func() { close(woken) })
	context.AfterFunc(f.Context(), wake)
	return wake
}

// takeOver claims a run as soon as the lease of its attempt has run out.
func (f *fixture) takeOver(l *Store, t protocol.Trigger) (a *ledger.Attempt) {
	f.Helper()
	f.eventually("the takeover", func() bool {
		a, _, _ = f.tryClaim(l, t)
		return a != nil
	})
	return a
}
