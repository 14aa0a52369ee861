//go:build upgrade

package compat_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAnExecutorOfVersion1WorksThroughAnUpgradeAndBesideIt(t *testing.T) {
	t.Run("sqlite", func(t *testing.T) {
		checkUpgrade(t, sqlite.Open, filepath.Join(t.TempDir(), "shop.db")+"?_pragma=busy_timeout(20000)&_pragma=journal_mode(WAL)&_txlock=immediate")
	})
	for _, server := range testservers.Databases(t) {
		t.Run(server.Name, func(t *testing.T) { checkUpgrade(t, server.Dialector, server.Create(t)) })
	}
}

func checkUpgrade(t *testing.T, dial func(string) gorm.Dialector, dsn string) {
	program := os.Getenv("NACRON_TEST_V1_EXECUTOR")
	if program == "" {
		t.Fatal("run this through scripts/test-upgrade")
	}
	s := inSQL(t, dial(dsn))
	must(0, s.DB.Exec("CREATE TABLE payments (batch VARCHAR(100), version INT)").Error)
	count := func(query string) (n int64) {
		must(0, s.DB.Raw(query).Scan(&n).Error)
		return n
	}
	startOld := func() (url string) {
		addr := testproc.FreeAddr(t)
		testproc.Start(t, "version 1", nil, program, s.DB.Name(), dsn, addr)
		return "http://" + addr
	}

	// Each run goes to every executor at once. The first to get it varies.
	var runs atomic.Int64
	pay := func(urls ...string) {
		n := runs.Add(1)
		run := runOf(fmt.Sprint("pay", n%4), "pay", 0)
		run.TriggerTime = time.Now().Add(-time.Hour).Truncate(time.Minute).UnixMilli() + n
		run.BatchID = protocol.BatchID{TaskID: run.TaskID, TriggerTime: run.TriggerTime}.String()
		var sends sync.WaitGroup
		for _, url := range urls {
			sends.Go(func() { succeed(t, url, run) })
		}
		sends.Wait()
	}
	old := startOld()
	pay(old)
	if version := count("SELECT MAX(version) FROM nacron_schema"); version != 1 {
		t.Fatalf("the old executor has made tables of version %d", version)
	}

	var upgraded atomic.Bool
	var load sync.WaitGroup
	load.Go(func() {
		for !upgraded.Load() {
			pay(old)
		}
	})
	shop := startShop(t, s, 0)
	upgraded.Store(true)
	load.Wait()
	shop.Handle("pay", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		return tx.Exec("INSERT INTO payments VALUES (?, 2)", run.BatchID).Error
	})
	today := httptest.NewServer(shop)
	defer today.Close()

	restarted := startOld()
	for _, url := range []string{old, today.URL, restarted} {
		pay(url)
	}
	for range 30 {
		pay(old, today.URL, restarted)
	}
	for query, want := range map[string]int64{
		"SELECT MAX(version) FROM nacron_schema":       2,
		"SELECT COUNT(*) FROM payments":                runs.Load(),
		"SELECT COUNT(DISTINCT batch) FROM payments":   runs.Load(),
		"SELECT COUNT(DISTINCT version) FROM payments": 2,
	} {
		if got := count(query); got != want {
			t.Errorf("%s gives %d, want %d", query, got, want)
		}
	}
}

func succeed(t *testing.T, url string, run protocol.Trigger) {
	var a protocol.Answer
	for deadline := time.Now().Add(testproc.Patience); a.Outcome == "" && time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if response, err := http.Post(url+protocol.TriggerPath, "application/json", bytes.NewReader(must(json.Marshal(run)))); err == nil {
			_ = json.NewDecoder(response.Body).Decode(&a) // a refusal has no outcome
			_ = response.Body.Close()
		}
	}
	if a.Outcome != protocol.Succeeded {
		t.Errorf("%s answers %s with %+v", url, run.BatchID, a)
	}
}
