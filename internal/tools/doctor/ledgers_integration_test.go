//go:build integration

package doctor

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/redis/go-redis/v9"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

// withDSN reaches the shared database by a changed DSN.
func (s *site) withDSN(edit func(*mysql.Config)) func(*executor.Config) {
	dsn, err := mysql.ParseDSN(s.dsn)
	must(s.t, err)
	edit(dsn)
	return func(c *executor.Config) { c.DB = openDB(s.t, s.mysql.Dialector(dsn.FormatDSN())) }
}

func (s *site) behindRelay() (r *relay, edit func(*executor.Config)) {
	edit = s.withDSN(func(c *mysql.Config) {
		r = startRelay(s.t, "127.0.0.1:0", c.Addr)
		c.Addr = r.addr
	})
	return r, edit
}

// The ledger's faults do not depend on Nacos's version, so they take turns.
func ledgerFaults() faults {
	return faults{
		"nacos2: the database is away": func(s *site) {
			s.list()
			r, edit := s.behindRelay()
			s.executor(edit)
			r.cut()
			s.want("ok handlers", "failed ledger .*cannot be read or written by 1 of 1.*database is up")
		},
		"nacos3: the database hangs": func(s *site) {
			r, edit := s.behindRelay()
			_, server := startExecutor(s.t, s.executorConfig(edit))
			r.gate.Lock()
			defer r.gate.Unlock()
			c := withoutNacos(s.t, listFor("svc"), server.URL)
			c.Dispatcher.Env = s.env
			wantInTime(s.t, c, "failed ledger .*cannot be read or written")
		},
		"nacos2: the database's clock": func(s *site) {
			s.list()
			s.executor(s.withDSN(func(c *mysql.Config) {
				c.Params = map[string]string{"timestamp": fmt.Sprint(time.Now().Add(-90 * time.Minute).Unix())}
			}))
			s.want(`warning clock [^|]*\| the database of \S+ is 1h(29|3\d)m\S* behind this machine \| Set`)
		},
		"nacos3: two ledgers": func(s *site) {
			s.list()
			s.executor()
			s.dsn = s.mysql.Create(s.t)
			s.executor()
			s.want("failed ledger .*on 2 different ledgers", "ok index")
		},
		"nacos2: Redis": func(s *site) {
			s.list()
			keys := testservers.Redis(s.t)
			client, hook := keys.Client(s.t), &evicting{}
			client.AddHook(hook)
			onRedis := func(c *executor.Config) { c.Ledger = redisledger.NewWithPrefix(client, keys.Prefix) }
			s.executor(onRedis)
			s.executor(onRedis)
			s.want("ok ledger", "ok index", "ok clock")
			hook.on.Store(true)
			s.want("failed index .*maxmemory-policy allkeys-lru")
		},
	}
}

// evicting edits Redis's answer in place of its settings, since the server is shared.
type evicting struct{ on atomic.Bool }

func (*evicting) DialHook(next redis.DialHook) redis.DialHook { return next }

func (*evicting) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return next
}

func (e *evicting) ProcessHook(next redis.ProcessHook) redis.ProcessHook {
	return func(ctx context.Context, sent redis.Cmder) error {
		err := next(ctx, sent)
		if cmd, ok := sent.(*redis.Cmd); ok && e.on.Load() && strings.Contains(fmt.Sprint(cmd.Val()), "maxmemory_policy") {
			cmd.SetVal([]any{[]any{"maxmemory:1000\r\nmaxmemory_policy:allkeys-lru\r\n"}})
		}
		return err
	}
}

func TestAnIndexDroppedUnderARunningExecutor(t *testing.T) {
	t.Parallel()
	for _, server := range testservers.Databases(t) {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			db := openDB(t, server.Dialector(server.Create(t)))
			config := executor.Config{Env: "dev", Secret: secret, DB: db}
			_, running := startExecutor(t, config)
			c := withoutNacos(t, listFor("svc"), running.URL)
			wantLines(t, examine(t, c), "ok ledger", "ok index")

			drop := "PRIMARY KEY"
			if server.Name == "postgres" {
				drop = "CONSTRAINT nacron_batch_pkey"
			}
			must(t, db.Exec("ALTER TABLE nacron_batch DROP "+drop).Error)
			wantLines(t, examine(t, c), "ok ledger", `failed index .*nacron_batch.*same batch ID twice; it needs PRIMARY KEY \(env, `)
			if _, err := executor.New(config); err == nil || !strings.Contains(err.Error(), "will not start") {
				t.Errorf("a new executor says %v", err)
			}
			wantNoRows(t, db, "nacron_batch", "nacron_attempt", "nacron_step", "nacron_task", "nacron_request")

			must(t, db.Exec("DROP TABLE nacron_step").Error)
			wantLines(t, examine(t, c), "failed ledger .*nacron_step")
		})
	}
}

func wantNoRows(t *testing.T, db *gorm.DB, tables ...string) {
	for _, table := range tables {
		var rows int64
		if must(t, db.Table(table).Count(&rows).Error); rows > 0 {
			t.Errorf("%d rows are left in %s", rows, table)
		}
	}
}

func TestAReadOnlyDatabaseIsNoBrokenIndex(t *testing.T) {
	t.Parallel()
	server := testservers.Postgres(t)
	db := openDB(t, server.Dialector(server.Create(t)))
	_, running := startExecutor(t, executor.Config{Env: "dev", Secret: secret, DB: db})
	must(t, db.Exec("ALTER ROLE CURRENT_USER SET default_transaction_read_only = on").Error)
	pool, err := db.DB()
	must(t, err)
	pool.SetMaxIdleConns(0) // the setting is for new connections
	pool.SetMaxIdleConns(2)
	wantLines(t, examine(t, withoutNacos(t, listFor("svc"), running.URL)), "failed ledger .*the database is read-only.*Point the executors at the primary")
}
