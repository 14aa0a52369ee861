package dispatcher

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/wire"
)

func TestNewRefuses(t *testing.T) {
	dir := t.TempDir()
	good, broken := filepath.Join(dir, "good.yaml"), filepath.Join(dir, "broken.yaml")
	writeFile(t, good, "tasks: []")
	writeFile(t, broken, "tasks: []\ntaks: []")
	urls := func(urls ...string) func(*Config) {
		return func(c *Config) { c.Executors = map[string][]string{"svc": urls} }
	}
	client := nacostest.New(t).Client(t)
	for _, test := range []struct {
		want   string
		change func(*Config)
	}{
		{"Config.Env", func(c *Config) { c.Env = "" }},
		{"Config.Env", func(c *Config) { c.Env = "a/b" }},
		{"Config.Secret is empty", func(c *Config) { c.Secret = "" }},
		{"choose one", func(c *Config) { c.AllowUnsigned = true }},
		{"Config.Nacos or Config.TaskFile", func(c *Config) { c.TaskFile = "" }},
		{"absent.yaml", func(c *Config) { c.TaskFile = filepath.Join(dir, "absent.yaml") }},
		{"broken.yaml:2:", func(c *Config) { c.TaskFile = broken }},
		{"good.yaml", func(c *Config) { c.CacheDir = good }},
		{"need Config.Nacos", func(c *Config) { c.App = "shop" }},
		{"need Config.Nacos", func(c *Config) { c.DataIDs = []string{"team.yaml"} }},
		{`name "shop/eu" must be`, func(c *Config) { c.Nacos, c.App = client, "shop/eu" }},
		{`data ID "a b" must be`, func(c *Config) { c.Nacos, c.DataIDs = client, []string{"a b"} }},
		{"the limit is 64", func(c *Config) { c.Nacos, c.DataIDs = client, dataIDs(maxDataIDs+1) }},
		{"has no service", func(c *Config) { c.Local = wire.NewLocal(wire.InProcess{Env: "test"}) }},
		{`environment "prod", not "test"`, func(c *Config) { c.Local = wire.NewLocal(wire.InProcess{Env: "prod", Service: "svc"}) }},
		{"both give", func(c *Config) {
			urls("http://127.0.0.1:8080")(c)
			c.Local = wire.NewLocal(wire.InProcess{Env: "test", Service: "svc"})
		}},
		{"Config.Secret is empty", func(c *Config) {
			urls("http://127.0.0.1:8080")(c)
			c.Secret, c.Local = "", wire.NewLocal(wire.InProcess{Env: "test", Service: "shop"})
		}},
		{"Nacos takes 1000", func(c *Config) {
			c.Nacos, c.Local = client, wire.NewLocal(wire.InProcess{Env: "test", Service: "svc", Tags: map[string]string{"long": strings.Repeat("x", 900)}})
		}},
		{`"svc" is given no URL`, urls()},
		{"URL 1 of", urls("127.0.0.1:8080")},
		{"URL 1 of", urls("http://127.0.0.1:8080?key=hunter2")},
		{"URL 2 of", urls("http://127.0.0.1:8080", "http://user:hunter2@127.0.0.1:8081")},
	} {
		cfg := Config{Env: "test", Secret: "hunter2", TaskFile: good}
		test.change(&cfg)
		if _, err := New(cfg); err == nil || !strings.Contains(err.Error(), test.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error with %q and no secret", err, test.want)
		}
	}
}

func dataIDs(n int) (ids []string) {
	for i := range n {
		ids = append(ids, fmt.Sprintf("team-%d.yaml", i))
	}
	return ids
}

func TestTheMostDataIDsFitInNacosMetadata(t *testing.T) {
	_, err := New(Config{Env: "test", Nacos: nacostest.New(t).Client(t), App: "shop", DataIDs: dataIDs(maxDataIDs),
		Local: wire.NewLocal(wire.InProcess{Env: "test", Service: "shop", Tags: map[string]string{"zone": "cn-hangzhou-a"}})})
	if err != nil {
		t.Error(err)
	}
}

func TestSpellingsOfOneURLAreOneInstance(t *testing.T) {
	const base = "http://127.0.0.1:8080/orders"
	cfg := Config{Executors: map[string][]string{"svc": {base + "/", " " + base, base + "/internal/task/trigger"}}}
	fixed, err := cfg.fixedInstances()
	if err != nil || len(fixed["svc"]) != 1 || fixed["svc"][0].URL != base {
		t.Errorf("got %+v, %v", fixed, err)
	}
}

func TestRunEndsOnWhatCannotMend(t *testing.T) {
	server := nacostest.New(t)
	closed := server.Client(t)
	_ = closed.Close()
	for want, cfg := range map[string]Config{
		"client is closed": {Nacos: closed},
		"no/group":         {Nacos: server.Client(t), Group: "no/group"},
	} {
		cfg.Env, cfg.AllowUnsigned, cfg.Logger = "test", true, slog.New(slog.DiscardHandler)
		d, err := New(cfg)
		if err != nil {
			t.Fatal(err)
		}
		if err := d.Run(context.Background()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
		if err := d.Run(context.Background()); err == nil || !strings.Contains(err.Error(), "twice") {
			t.Errorf("the second Run returned %v", err)
		}
	}
}
