//go:build integration

package nacos_test

import (
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestSilentConnection(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		p := startProxy(t, config)
		client, other := connect(t, p.config), connect(t, config)
		publish(t, other, "", "tasks", "before")
		register(t, other, "orders", nacos.Instance{Port: 1})
		leave := register(t, client, "orders", nacos.Instance{Port: 2})
		content, service, outside := watchConfig(t, client, "", "tasks"), watchService(t, client, "orders"), watchService(t, other, "orders")
		content.await("before", nil)
		service.await("1 2", nil)
		outside.await("1 2", nil)

		p.grpc.Gate.Lock()
		resume := sync.OnceFunc(p.grpc.Gate.Unlock)
		defer resume()
		service.await("1 2", nacos.ErrUnreachable)
		content.await("", nacos.ErrUnreachable)
		publish(t, other, "", "tasks", "after")
		leave() // the connection survives, so Nacos still has to be told

		resume()
		content.await("after", nil)
		outside.await("1", nil)
		service.until("no error", func(c call) bool { return c.err == nil })
	})
}

func TestStartDuringAnOutage(t *testing.T) {
	onBoth(t, func(t *testing.T, config nacos.Config) {
		other := connect(t, config)
		publish(t, other, "", "tasks", "one")
		p := startProxy(t, config)
		p.cut()
		p.config.AllowOffline = true
		client := connect(t, p.config)
		register(t, client, "orders", nacos.Instance{Port: 1})
		content, service := watchConfig(t, client, "", "tasks"), watchService(t, client, "orders")
		content.await("", nacos.ErrUnreachable)
		service.await("", nacos.ErrUnreachable)

		p.heal()
		content.await("one", nil)
		service.await("1", nil)
		watchService(t, other, "orders").await("1", nil)
	})
}

// Nacos opens its gRPC port first, so a client may connect before it can log in.
func TestLoginComesBackLast(t *testing.T) {
	p := startProxy(t, testservers.Nacos3(t))
	p.http.Cut()
	p.config.AllowOffline = true
	client := connect(t, p.config)
	register(t, client, "orders", nacos.Instance{Port: 1})
	service := watchService(t, client, "orders")
	mentions(t, service.await("", nacos.ErrUnreachable).err, "to log in")
	p.http.Heal()
	service.await("1", nil)
}

func TestWrongPasswordShowsAfterAnOutage(t *testing.T) {
	p := startProxy(t, testservers.Nacos3(t))
	p.cut()
	p.config.AllowOffline, p.config.Password = true, "not-the-password"
	content := watchConfig(t, connect(t, p.config), "", "tasks")
	content.await("", nacos.ErrUnreachable)
	p.heal()
	content.until("the cause", func(c call) bool { return strings.Contains(c.err.Error(), "wrong username or password") })
}

func TestFailoverToAnotherAddress(t *testing.T) {
	config := testservers.Nacos3(t)
	outside := watchService(t, connect(t, config), "orders")
	first, second := startProxy(t, config), startProxy(t, config)
	second.cut()
	config.Addr = fmt.Sprintf("http://%s/nacos, %s", second.config.Addr, first.config.Addr)
	client := connect(t, config)
	register(t, client, "orders", nacos.Instance{Port: 1})
	outside.await("1", nil)

	first.cut()
	outside.await("", nacos.ErrNoInstance)
	second.heal()
	outside.await("1", nil)
}

func TestNacosRestart(t *testing.T) {
	server := testservers.StartNacos(t)
	slow := startProxy(t, server.Config())
	client := connect(t, server.Config())
	publish(t, client, "", "tasks", "one")
	register(t, client, "orders", nacos.Instance{Port: 1})
	register(t, connect(t, slow.config), "orders", nacos.Instance{Port: 2})
	content, service := watchConfig(t, client, "", "tasks"), watchService(t, client, "orders")
	content.await("one", nil)
	service.await("1 2", nil)

	server.Kill()
	slow.cut()
	content.await("", nacos.ErrUnreachable)
	service.await("1 2", nacos.ErrUnreachable)

	server.Start()
	if seen := service.until("no error", func(c call) bool { return c.err == nil }); seen[len(seen)-1].value != "1 2" {
		t.Errorf("believed the short list %q", seen[len(seen)-1].value)
	}
	content.await("one", nil)
	fresh := watchService(t, connect(t, server.Config()), "orders")
	fresh.await("1", nil)
	slow.heal()
	fresh.await("1 2", nil)
	publish(t, client, "", "tasks", "two")
	content.await("two", nil)
}
