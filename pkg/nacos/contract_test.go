package nacos_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

// world is an empty namespace, on the fake or on a real server.
type world struct {
	client       func() *nacos.Client
	deleteConfig func(group, dataID string)
	// addInstances registers as someone else's SDK would, whatever the instances' state.
	addInstances func(service string, instances ...nacosdriver.Instance)
	// cuttable returns a client whose connection can be broken and restored.
	cuttable func() (client *nacos.Client, cut, heal func())
}

// contract is what holds on the fake and on every real server alike.
var contract = map[string]func(*testing.T, world){
	"a config is created, changed and deleted": func(t *testing.T, w world) {
		writer := w.client()
		config := watchConfig(t, w.client(), "", "tasks.yaml")
		mentions(t, config.await("", nacos.ErrNotFound).err, `"tasks.yaml"`, "DEFAULT_GROUP", "namespace", "publish it")
		publish(t, writer, "DEFAULT_GROUP", "tasks.yaml", "name: 关单\r\n")
		config.await("name: 关单\r\n", nil)
		publish(t, writer, "", "tasks.yaml", "two")
		config.await("two", nil)
		config.await("two", nil) // confirmed again, unchanged
		w.deleteConfig("", "tasks.yaml")
		config.await("", nacos.ErrNotFound)
	},

	"a published config is read at once, in its group only": func(t *testing.T, w world) {
		client, big := w.client(), strings.Repeat("0123456789abcde\n", 1<<16)
		publish(t, client, "TEAM", "big", big)
		first := watchConfig(t, client, "TEAM", "big").next()
		if first.value != big || first.err != nil {
			t.Errorf("the first call had %d bytes and error %v", len(first.value), first.err)
		}
		watchConfig(t, client, "", "big").await("", nacos.ErrNotFound)
	},

	"many watchers of one config all see a burst's last value": func(t *testing.T, w world) {
		clients := []*nacos.Client{w.client(), w.client()}
		var watchers []*feed
		for i := range 12 {
			watchers = append(watchers, watchConfig(t, clients[i%2], "", "shared"))
		}
		watchers[0].await("", nacos.ErrNotFound)
		watchers[0].stop()
		for i := range 4 {
			publish(t, clients[0], "", "shared", fmt.Sprint(i))
		}
		for _, watcher := range watchers[1:] {
			for _, c := range watcher.until("3", func(c call) bool { return c.value == "3" }) {
				if c.err != nil && !errors.Is(c.err, nacos.ErrNotFound) && !errors.Is(c.err, nacos.ErrUnreachable) {
					t.Errorf("a watcher was refused: %v", c.err)
				}
			}
		}
	},

	"configs under a prefix are found, changed and removed":        configsComeAndGo,
	"only the exact group and prefix count":                        configsMatchExactly,
	"configs that stay are never missing while others come and go": configsSurviveChurn,
	"a client that is cut off reports no set of configs":           configsAcrossACut,

	"a swap needs the content that it replaces":  swapsNeedTheirBase,
	"of concurrent swaps, one is acknowledged":   oneOfConcurrentSwapsWins,
	"metadata changes in place and across a cut": metadataChangesInPlace,

	"instances join and leave": func(t *testing.T, w world) {
		a, b := w.client(), w.client()
		service := watchService(t, w.client(), "TEAM@@orders")
		mentions(t, service.await("", nacos.ErrNoInstance).err, `"orders"`, "TEAM", "namespace", "running")

		register(t, a, "orders", nacos.Instance{Port: 1}) // another group
		leave := register(t, a, "TEAM@@orders", nacos.Instance{Port: 10000, Weight: 2.5, Metadata: map[string]string{"zone": "甲"}})
		register(t, b, "TEAM@@orders", nacos.Instance{Port: 9000})
		want := []nacos.Instance{
			{IP: b.LocalIP(), Port: 9000, Weight: 1},
			{IP: a.LocalIP(), Port: 10000, Weight: 2.5, Metadata: map[string]string{"zone": "甲"}},
		}
		emptyIsNil := cmp.FilterValues(func(a, b map[string]string) bool { return len(a)+len(b) == 0 }, cmp.Ignore())
		if diff := cmp.Diff(want, service.await("9000 10000", nil).list, emptyIsNil); diff != "" {
			t.Errorf("instances (-want +got):\n%s", diff)
		}
		leave()
		service.await("9000", nil)
		_ = b.Close()
		service.await("", nacos.ErrNoInstance)
	},

	"one watcher leaving does not silence another": func(t *testing.T, w world) {
		client := w.client()
		first, second := watchService(t, client, "orders"), watchService(t, client, "orders")
		first.await("", nacos.ErrNoInstance)
		second.await("", nacos.ErrNoInstance)
		first.stop()
		register(t, client, "orders", nacos.Instance{Port: 80})
		second.await("80", nil)
	},

	"unhealthy, disabled and weightless instances are left out": func(t *testing.T, w world) {
		client := w.client()
		w.addInstances("orders",
			nacosdriver.Instance{IP: "127.0.0.1", Port: 1, Weight: 1, Enabled: true},
			nacosdriver.Instance{IP: "127.0.0.1", Port: 2, Weight: 1, Healthy: true},
			nacosdriver.Instance{IP: "127.0.0.1", Port: 3, Healthy: true, Enabled: true})
		service := watchService(t, client, "orders")
		seen := service.until("a count of the unusable", func(c call) bool {
			return errors.Is(c.err, nacos.ErrNoInstance) && strings.Contains(c.err.Error(), "registered, but unhealthy")
		})
		register(t, client, "orders", nacos.Instance{Port: 4})
		for _, c := range append(seen, service.until("port 4", func(c call) bool { return c.value == "4" })...) {
			if c.value != "" && c.value != "4" {
				t.Errorf("got ports %s", c.value)
			}
		}
	},

	"a group's services are listed": func(t *testing.T, w world) {
		client := w.client()
		for _, service := range []string{"orders", "billing", "TEAM@@mailer"} {
			register(t, client, service, nacos.Instance{Port: 1})
			watchService(t, client, service).await("1", nil)
		}
		for group, want := range map[string]string{"": "billing orders", "TEAM": "TEAM@@mailer", "NONE": ""} {
			if names, err := client.Services(t.Context(), group); err != nil || strings.Join(names, " ") != want {
				t.Errorf("group %q has %q, %v", group, names, err)
			}
		}
	},

	"a client has one instance of a service at a time": func(t *testing.T, w world) {
		client := w.client()
		leave := register(t, client, "orders", nacos.Instance{Port: 1})
		_, err := client.Register(t.Context(), "DEFAULT_GROUP@@orders", nacos.Instance{Port: 2})
		mentions(t, err, "already registered", "second client")
		service := watchService(t, client, "orders")
		service.await("1", nil)

		leave()
		register(t, client, "orders", nacos.Instance{Port: 3})
		leave() // must not take the new one with it
		register(t, w.client(), "orders", nacos.Instance{Port: 4})
		service.await("3 4", nil)
	},

	"a client that is cut off says so, and then catches up": func(t *testing.T, w world) {
		client, cut, heal := w.cuttable()
		other := w.client()
		publish(t, other, "", "tasks", "before")
		register(t, client, "orders", nacos.Instance{Port: 1})
		config, service, outside := watchConfig(t, client, "", "tasks"), watchService(t, client, "orders"), watchService(t, other, "orders")
		config.await("before", nil)
		service.await("1", nil)
		outside.await("1", nil)

		cut()
		config.await("", nacos.ErrUnreachable)
		service.await("1", nacos.ErrUnreachable)
		outside.await("", nacos.ErrNoInstance)
		if err := client.Publish(t.Context(), "", "tasks", []byte("lost")); !errors.Is(err, nacos.ErrUnreachable) {
			t.Errorf("Publish while cut off: %v", err)
		}
		publish(t, other, "", "tasks", "after")
		register(t, other, "orders", nacos.Instance{Port: 2})

		heal()
		if seen := config.until("content", func(c call) bool { return c.err == nil }); seen[len(seen)-1].value != "after" {
			t.Errorf("confirmed %q, which Nacos no longer holds", seen[len(seen)-1].value)
		}
		service.await("1 2", nil)
		outside.await("1 2", nil)
	},
}

func TestContractOnFake(t *testing.T) {
	for name, test := range contract {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				srv := nacostest.New(t)
				test(t, world{
					client:       func() *nacos.Client { return srv.Client(t) },
					deleteConfig: srv.Delete,
					addInstances: srv.SetInstances,
					cuttable: func() (*nacos.Client, func(), func()) {
						client := srv.Client(t)
						return client, func() { srv.Cut(client) }, func() { srv.Heal(client) }
					},
				})
			})
		})
	}
}
