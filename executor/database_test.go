package executor_test

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/pkg/protocol"
)

// patience bounds every wait. It is long because it is only ever spent by a test that fails.
const patience = 30 * time.Second

// engine is a kind of database that the tests run on.
type engine struct {
	name string
	// create returns the DSN of an empty database.
	create func(testing.TB) string
	dial   func(dsn string) gorm.Dialector
	// adminDSN is set for a server.
	adminDSN string
}

var sqliteEngine = engine{name: "sqlite", dial: sqlite.Open, create: func(t testing.TB) string {
	return filepath.Join(t.TempDir(), "app.db") +
		"?_pragma=busy_timeout(20000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)&_txlock=immediate"
}}

// servers is replaced under the integration tag.
var servers = func(*testing.T) []engine { return nil }

func onEach(t *testing.T, engines []engine, test func(*testing.T, *database)) {
	t.Parallel()
	for _, e := range engines {
		t.Run(e.name, func(t *testing.T) {
			t.Parallel()
			test(t, newDatabase(t, e, e.create(t)))
		})
	}
}

func onEveryDatabase(t *testing.T, test func(*testing.T, *database)) {
	onEach(t, append(servers(t), sqliteEngine), test)
}

// onSQLite is for behaviour in which the database has no say.
func onSQLite(t *testing.T) *database {
	t.Parallel()
	return newDatabase(t, sqliteEngine, sqliteEngine.create(t))
}

// database is a business database. Its table of payments has no unique index, so only the ledger can keep a
// payment from being made twice. Its accounts are rows for handlers to lock.
type database struct {
	engine
	dsn string
	// observer is a pool that no executor uses.
	observer *gorm.DB
}

type payment struct{ Batch, Note string }

func newDatabase(t *testing.T, e engine, dsn string) *database {
	d := &database{engine: e, dsn: dsn}
	d.observer = d.open(t)
	d.exec(t, "CREATE TABLE payments (batch "+d.either("VARBINARY(400)", "TEXT")+", note VARCHAR(100))",
		"CREATE TABLE accounts (id INT PRIMARY KEY, balance INT)", "INSERT INTO accounts VALUES (1, 0), (2, 0)")
	return d
}

func (d *database) isSQLite() bool { return d.adminDSN == "" }

func (e engine) isPostgres() bool { return e.name == "postgres" }

// either returns the second on PostgreSQL, and the first on any other database.
func (e engine) either(other, postgres string) string {
	if e.isPostgres() {
		return postgres
	}
	return other
}

func (d *database) open(t *testing.T) *gorm.DB { return d.openWith(t, d.dsn, gorm.Config{}) }

func (d *database) openWith(t *testing.T, dsn string, cfg gorm.Config) *gorm.DB {
	t.Helper()
	cfg.Logger = logger.Discard
	db := must(gorm.Open(d.dial(dsn), &cfg))
	t.Cleanup(func() { _ = must(db.DB()).Close() })
	return db
}

func (d *database) exec(t *testing.T, statements ...string) {
	t.Helper()
	for _, statement := range statements {
		if err := d.observer.Exec(statement).Error; err != nil {
			t.Fatalf("%s: %v", statement, err)
		}
	}
}

// column returns the first column of a query's rows.
func (d *database) column(t *testing.T, query string, args ...any) []string {
	t.Helper()
	var values []string
	if err := d.observer.Raw(query, args...).Scan(&values).Error; err != nil {
		t.Fatalf("%s: %v", query, err)
	}
	return values
}

// wantPayments checks the notes of what a run has committed.
func (d *database) wantPayments(t *testing.T, run protocol.Trigger, notes ...string) {
	t.Helper()
	wantEqual(t, "payments", d.column(t, "SELECT note FROM payments WHERE batch = ? ORDER BY note", run.BatchID), notes)
}

// wantAttempts checks how each attempt at a run failed; "" is one that did not.
func (d *database) wantAttempts(t *testing.T, run protocol.Trigger, failures ...string) {
	t.Helper()
	wantEqual(t, "attempts", d.column(t, "SELECT failure FROM nacron_attempt WHERE batch_id = ? ORDER BY attempt", run.BatchID), failures)
}

// wantNoLock checks, without waiting, that account 1 is free.
func (d *database) wantNoLock(t *testing.T) {
	t.Helper()
	if d.isSQLite() {
		d.exec(t, "UPDATE accounts SET balance = balance") // this waits, since the lease is a writer too
	} else {
		d.exec(t, "SELECT id FROM accounts WHERE id = 1 FOR UPDATE NOWAIT")
	}
}

func lockAccount(tx *gorm.DB, id int) error {
	return tx.Exec("UPDATE accounts SET balance = balance + 1 WHERE id = ?", id).Error
}
