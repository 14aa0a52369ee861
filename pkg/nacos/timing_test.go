package nacos_test

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/pkg/nacos"
)

// onFake runs a test on synctest's clock, where time is exact.
func onFake(t *testing.T, test func(*testing.T, *nacostest.Server)) {
	synctest.Test(t, func(t *testing.T) { test(t, nacostest.New(t)) })
}

// after lets time pass, and requires the last call in that time to be this one.
func (f *feed) after(d time.Duration, value string, err error) []call {
	f.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	calls := f.unread()
	if len(calls) == 0 {
		f.t.Fatalf("no call within %v, want %q, %v", d, value, err)
	}
	if last := calls[len(calls)-1]; last.value != value || !errors.Is(last.err, err) {
		f.t.Fatalf("after %v: got %q, %v; want %q, %v", d, last.value, last.err, value, err)
	}
	return calls
}

func (f *feed) quietFor(d time.Duration) {
	f.t.Helper()
	time.Sleep(d)
	synctest.Wait()
	if calls := f.unread(); len(calls) > 0 {
		f.t.Fatalf("unexpected call: %q, %v", calls[0].value, calls[0].err)
	}
}

func up(port int) nacosdriver.Instance {
	return nacosdriver.Instance{IP: "127.0.0.1", Port: port, Weight: 1, Healthy: true, Enabled: true}
}

func TestConfigIsConfirmedEverySecondAndDownloadedOnce(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		publish(t, client, "", "tasks", "one")
		before := srv.Downloads()
		if calls := watchConfig(t, client, "", "tasks").after(10*time.Second, "one", nil); len(calls) != 11 {
			t.Errorf("got %d calls in 10 s, want 11", len(calls))
		}
		if downloads := srv.Downloads() - before; downloads != 1 {
			t.Errorf("got %d downloads, want 1", downloads)
		}
	})
}

func TestPushesArriveAtOnceAndPollingCoversForThem(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		config, service := watchConfig(t, client, "", "tasks"), watchService(t, client, "orders")
		synctest.Wait()
		publish(t, client, "", "tasks", "one")
		srv.SetInstances("orders", up(1))
		config.after(0, "one", nil)
		service.after(0, "1", nil)

		srv.Mute()
		publish(t, client, "", "tasks", "two")
		srv.SetInstances("orders", up(2))
		config.after(time.Second, "two", nil)
		service.after(4*time.Second, "2", nil)
		service.quietFor(time.Hour)
	})
}

func TestShortListsAreDistrustedAfterAnOutage(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		srv.SetInstances("orders", up(1), up(2), up(3))
		service := watchService(t, srv.Client(t), "orders")
		service.after(0, "1 2 3", nil)
		srv.Stop()
		service.after(time.Second, "1 2 3", nacos.ErrUnreachable)
		service.quietFor(time.Minute)

		srv.SetInstances("orders")
		srv.Start()
		service.after(0, "1 2 3", nil)
		weightless := up(3)
		weightless.Weight = 0
		srv.SetInstances("orders", up(1), weightless, up(4))
		service.after(0, "1 2 4", nil)
		service.quietFor(14 * time.Second)
		service.after(time.Second, "1 4", nil)
		srv.SetInstances("orders", up(4))
		service.after(0, "4", nil)
	})
}

func TestOutageBetweenTwoPings(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		register(t, client, "orders", nacos.Instance{Port: 1})
		srv.SetInstances("orders", up(2))
		service := watchService(t, client, "orders")
		service.after(0, "1 2", nil)

		srv.Mute()
		srv.Stop()
		srv.SetInstances("orders")
		srv.Start()
		service.quietFor(14 * time.Second)
		service.after(time.Second, "1", nil)
	})
}

func TestRegisterDuringAnOutage(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		strict, err := srv.Connect(t, nacos.Config{})
		if err != nil {
			t.Fatal(err)
		}
		srv.Stop()
		if _, err := strict.Register(t.Context(), "orders", nacos.Instance{Port: 1}); !errors.Is(err, nacos.ErrUnreachable) {
			t.Errorf("Register without AllowOffline: %v", err)
		}
		register(t, srv.Client(t), "orders", nacos.Instance{Port: 2})
		register(t, srv.Client(t), "orders", nacos.Instance{Port: 3})()
		time.Sleep(time.Minute)

		srv.Start()
		watchService(t, srv.Client(t), "orders").after(0, "2", nil)
	})
}

func TestCloseEndsWatchesAndRegistrations(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client := srv.Client(t)
		leave := register(t, client, "orders", nacos.Instance{Port: 1})
		service := watchService(t, srv.Client(t), "orders")
		service.after(0, "1", nil)
		time.AfterFunc(time.Minute, func() { _ = client.Close() })

		mentions(t, client.WatchConfig(t.Context(), "", "tasks", func([]byte, error) {}), "closed")
		service.after(0, "", nacos.ErrNoInstance)
		leave()
		mentions(t, client.Publish(t.Context(), "", "tasks", []byte("one")), "closed")
		_, err := client.Register(t.Context(), "other", nacos.Instance{Port: 1})
		mentions(t, err, "closed")
	})
}

func TestBadInputIsRefusedAtOnce(t *testing.T) {
	onFake(t, func(t *testing.T, srv *nacostest.Server) {
		client, ctx := srv.Client(t), t.Context()
		for _, dataID := range []string{"", "a/b", "a b", "任务", "a\n", string(make([]byte, 256))} {
			mentions(t, client.WatchConfig(ctx, "", dataID, nil), "illegal Nacos data ID")
			mentions(t, client.Publish(ctx, "", dataID, []byte("x")), "illegal Nacos data ID")
		}
		mentions(t, client.WatchConfig(ctx, "a/b", "tasks", nil), "illegal Nacos group")
		mentions(t, client.Publish(ctx, "", "tasks", []byte(" \n")), "empty")
		mentions(t, client.Publish(ctx, "", "tasks", []byte{0xff}), "UTF-8")
		for _, service := range []string{"", "a b", "G@@", "@@a", "G@@a@@b", "订单"} {
			mentions(t, client.WatchService(ctx, service, nil), "illegal Nacos")
		}
		_, err := client.Register(ctx, "orders", nacos.Instance{})
		mentions(t, err, "port 0")
		_, err = client.Register(ctx, "orders", nacos.Instance{Port: 1, Weight: -1})
		mentions(t, err, "weight -1")
	})
}
