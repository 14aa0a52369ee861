//go:build integration

package nacos_test

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestConfigsAsALimitedUser(t *testing.T) {
	admin := testservers.Nacos3(t)
	t.Run("whole namespace", func(t *testing.T) {
		configsComeAndGo(t, realWorld(t, testservers.Nacos3User(t, admin, admin.Namespace+":*:*")))
	})
	t.Run("services only", func(t *testing.T) {
		client := connect(t, testservers.Nacos3User(t, admin, admin.Namespace+":*:naming/*"))
		mentions(t, watchConfigs(t, client, group, "app.").next().err, "no permission")
	})
}

func TestConfigsInThePublicNamespace(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		prefix := "nacron-test-" + rand.Text() + "."
		publish(t, connect(t, config), group, prefix+"elsewhere", "1")
		config.Namespace = ""
		client := connect(t, config)
		publish(t, client, group, prefix+"a", "1")
		set := watchConfigs(t, client, group, prefix)
		set.await(prefix+"a=1", nil)
		testservers.DeleteConfig(t, config, group, prefix+"a")
		set.await("", nil)
	})
}

func TestConfigsWithoutTheMainPort(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		p := startProxy(t, config)
		client := connect(t, p.config)
		publish(t, client, group, "app.a", "1")
		set := watchConfigs(t, client, group, "app.")
		set.await("app.a=1", nil)
		p.http.Cut()
		set.until("an error about the port", func(c call) bool {
			if c.err == nil && c.value != "app.a=1" || c.err != nil && c.value != "" {
				t.Errorf("got %q, %v", c.value, c.err)
			}
			return c.err != nil && strings.Contains(c.err.Error(), "main port is open")
		})
		p.http.Heal()
		set.await("app.a=1", nil)
	})
}

func TestManyUnchangedConfigsCostLittle(t *testing.T) {
	const count, rounds = 500, 3
	onBoth(t, func(t *testing.T, config nacos.Config) {
		writer, content := connect(t, config), strings.Repeat("x", 500)
		var writes errgroup.Group
		writes.SetLimit(8)
		for i := range count {
			writes.Go(func() error { return writer.Publish(t.Context(), group, fmt.Sprint("app.", i), []byte(content)) })
		}
		if err := writes.Wait(); err != nil {
			t.Fatal(err)
		}
		p := startProxy(t, config)
		set := watchConfigs(t, connect(t, p.config), group, "app.")
		complete := func(c call) bool { return strings.Count(c.value, "="+content) == count }
		set.until("all configs", complete)

		received := func() int64 { return p.http.Received.Load() + p.grpc.Received.Load() }
		before := received()
		for range rounds {
			set.until("all configs", complete)
		}
		each := (received() - before) / rounds
		t.Logf("a confirmation of %d configs received %d bytes", count, each)
		if each > 10_000 {
			t.Error("that is enough for a list of them")
		}
	})
}
