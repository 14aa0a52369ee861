//go:build integration

package nacos_test

import (
	"log/slog"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestNacosPushes(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		configs, services := make(chan nacosdriver.Key, 100), make(chan nacosdriver.Key, 100)
		config.Logger = slog.New(slog.DiscardHandler)
		driver, err := nacos.NewDriver(config, nacosdriver.Events{
			ConfigChanged:  func(key nacosdriver.Key) { configs <- key },
			ServiceChanged: func(key nacosdriver.Key) { services <- key },
			Reconnected:    func() {},
		})
		if err != nil {
			t.Fatal(err)
		}
		defer driver.Close()
		if err := driver.Open(t.Context()); err != nil {
			t.Fatal(err)
		}
		key, other := nacosdriver.Key{Group: "TEAM", Name: "orders"}, connect(t, config)
		expect := func(pushes chan nacosdriver.Key) {
			t.Helper()
			select {
			case got := <-pushes:
				if got != key {
					t.Errorf("got a push for %v, want %v", got, key)
				}
			case <-time.After(patience):
				t.Fatal("no push")
			}
		}

		if _, err := driver.Listen(t.Context(), map[nacosdriver.Key]string{key: ""}); err != nil {
			t.Fatal(err)
		}
		publish(t, other, "TEAM", "orders", "one")
		expect(configs)

		if _, err := driver.Subscribe(t.Context(), key); err != nil {
			t.Fatal(err)
		}
		register(t, other, "TEAM@@orders", nacos.Instance{Port: 1})
		expect(services)
	})
}

// A reconnection makes the client register again and distrust its lists, so a lasting refusal must not pass for one.
func TestOnlyANewConnectionIsAReconnection(t *testing.T) {
	p := startProxy(t, testservers.Nacos2(t))
	p.config.Logger = slog.New(slog.DiscardHandler)
	reconnections := make(chan struct{}, 100)
	driver, err := nacos.NewDriver(p.config, nacosdriver.Events{Reconnected: func() { reconnections <- struct{}{} }})
	if err != nil {
		t.Fatal(err)
	}
	defer driver.Close()
	if err := driver.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	for range 2 {
		_, err := driver.Subscribe(t.Context(), nacosdriver.Key{Group: "TEAM"}) // Nacos throws on the missing name
		mentions(t, err, "refused by Nacos")
	}
	if len(reconnections) > 0 {
		t.Fatal("a refusal passed for a reconnection")
	}

	p.cut()
	p.heal()
	select {
	case <-reconnections:
	case <-time.After(patience):
		t.Fatal("a new connection was not reported")
	}
}
