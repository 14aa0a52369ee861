package executor_test

import (
	"context"
	"fmt"
	"math"
	"strings"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
)

type sqlServer struct{ gorm.Dialector }

func (sqlServer) Name() string { return "sqlserver" }

func TestABadConfigIsRefusedWithItsCause(t *testing.T) {
	d := onSQLite(t)
	client := nacostest.New(t).Client(t)
	closed := d.open(t)
	_ = must(closed.DB()).Close()
	for _, c := range []struct {
		want   string
		change func(*executor.Config)
	}{
		{"Config.Env", func(c *executor.Config) { c.Env = "" }},
		{"Config.Env", func(c *executor.Config) { c.Env = "prod/eu" }},
		{"Config.DB", func(c *executor.Config) { c.DB = nil }},
		{`is "sqlserver"`, using(must(gorm.Open(sqlServer{d.dial(d.dsn)})))},
		{"does not answer", using(closed)},
		{"AllowUnsigned", func(c *executor.Config) { c.Secret = "" }},
		{"choose one", func(c *executor.Config) { c.AllowUnsigned = true }},
		{"empty secret", func(c *executor.Config) { c.OtherSecrets = []string{secret, ""} }},
		{"Config.Service", func(c *executor.Config) { c.Nacos, c.Port = client, 8080 }},
		{"Config.Port", func(c *executor.Config) { c.Nacos, c.Service, c.Port = client, "orders", 70000 }},
		{"must start with /", func(c *executor.Config) { c.Prefix = "orders" }},
		{"negative", func(c *executor.Config) { c.MaxConcurrent = math.MinInt }},
		{"time.Duration", func(c *executor.Config) { c.Retention = 7 }},
	} {
		cfg := d.config(t, using(d.observer))
		c.change(&cfg)
		_, err := executor.New(cfg)
		wantText(t, err, c.want)
		if strings.Contains(fmt.Sprint(err), secret) {
			t.Errorf("the secret is in %q", err)
		}
	}
}

func TestABadRegistrationPanics(t *testing.T) {
	s := onSQLite(t).prepare(t)
	recovered := func(register func()) (value any) {
		defer func() { value = recover() }()
		register()
		return nil
	}
	nothing := func(context.Context, executor.Run) error { return nil }
	wantText(t, recovered(func() { s.HandleWithoutTx("pay", nothing) }), `"pay" has a handler already`)
	wantText(t, recovered(func() { s.HandleWithoutTx("", nothing) }), "needs a name")
	wantText(t, recovered(func() { s.Handle("refund", nil) }), "a function")
}
