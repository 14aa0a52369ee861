package redisledger_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
)

func wantText(t *testing.T, got any, part string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(got), part) {
		t.Errorf("got %q, want it to hold %q", fmt.Sprint(got), part)
	}
}

func TestABadConfigIsRefusedWithItsCause(t *testing.T) {
	closed := redis.NewClient(&redis.Options{})
	_ = closed.Close() // so it connects nowhere
	for want, cfg := range map[string]executor.Config{
		"client is nil":     {Ledger: redisledger.New(nil)},
		"no braces":         {Ledger: redisledger.NewWithPrefix(closed, "{orders}:")},
		"at most 200 bytes": {Ledger: redisledger.NewWithPrefix(closed, strings.Repeat("a", 201))},
		"does not answer":   {Ledger: redisledger.New(closed)},
		"choose one":        {Ledger: redisledger.New(closed), BroadcastOnly: true},
	} {
		cfg.Env, cfg.AllowUnsigned = "prod", true
		_, err := executor.New(cfg)
		wantText(t, err, want)
	}
}
