package executor_test

import (
	"context"
	"net"
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

// watchOrders returns a function that gives the instances of the service "orders" as a dispatcher last saw them.
func watchOrders(t *testing.T, server *nacostest.Server) func() []nacos.Instance {
	var mu sync.Mutex
	var latest []nacos.Instance
	client := server.Client(t)
	go func() {
		_ = client.WatchService(t.Context(), "orders", func(instances []nacos.Instance, _ error) {
			mu.Lock()
			defer mu.Unlock()
			latest = instances
		})
	}()
	return func() []nacos.Instance {
		mu.Lock()
		defer mu.Unlock()
		return latest
	}
}

func listen(t *testing.T, port int) (net.Listener, int) {
	listener := must(net.Listen("tcp", "127.0.0.1:"+strconv.Itoa(port)))
	t.Cleanup(func() { _ = listener.Close() })
	return listener, listener.Addr().(*net.TCPAddr).Port
}

func registered(t *testing.T, server *nacostest.Server, port int) func(*executor.Config) {
	return func(c *executor.Config) { c.Nacos, c.Service, c.Port = server.Client(t), "orders", port }
}

// It is not parallel, so that no other test takes the port while it is free.
func TestRegistrationWaitsForThePort(t *testing.T) {
	d, server := newDatabase(t, sqliteEngine, sqliteEngine.create(t)), nacostest.New(t)
	instances := watchOrders(t, server)
	listener, port := listen(t, 0)
	_ = listener.Close()
	s := d.prepare(t, registered(t, server, port), func(c *executor.Config) { c.Weight, c.Tags = 3, map[string]string{"zone": "a"} })
	router := gin.New()
	s.Mount(router.Group("/shop"))
	s.run(t)

	eventually(t, "the executor to look for its port", func() bool { return s.log.Holds("waiting for") })
	wantEqual(t, "instances before the port listens", instances(), nil)

	listener, _ = listen(t, port)
	go http.Serve(listener, router) //nolint:errcheck // it ends when the listener is closed
	eventually(t, "the registration", func() bool { return len(instances()) > 0 })
	wantEqual(t, "instances", instances(), []nacos.Instance{{IP: "127.0.0.1", Port: port, Weight: 3,
		Metadata: map[string]string{"zone": "a", "nacron.protocol": "1", "nacron.env": "prod", "nacron.prefix": "/shop"}}})
}

func TestRunReturnsARefusedRegistration(t *testing.T) {
	d := onSQLite(t)
	_, port := listen(t, 0)
	s := d.prepare(t, registered(t, nacostest.New(t), port), func(c *executor.Config) { c.Weight = 1e9 })
	wantText(t, s.Run(t.Context()), "weight")
	wantText(t, s.log, "the executor stops")
}

func TestAShutdownWaitsForHandlers(t *testing.T) {
	d, server, g := onSQLite(t), nacostest.New(t), newGate(t)
	instances := watchOrders(t, server)
	_, port := listen(t, 0)
	s := d.start(t, registered(t, server, port), func(c *executor.Config) { c.DrainTimeout = time.Hour })
	eventually(t, "the registration", func() bool { return len(instances()) == 1 })
	run := s.handle(g.payAndWait)
	answer := s.sendAsync(t, run)
	g.awaitArrival(t)

	stopped := make(chan struct{})
	go func() { s.stop(); close(stopped) }()
	eventually(t, "the deregistration", func() bool { return len(instances()) == 0 })
	wantAnswer(t, s.send(t, newRun("pay")), "busy draining")
	wantEqual(t, "ready", s.info(t).Ready, false)
	select {
	case <-stopped:
		t.Fatal("Run returned while a handler was running")
	default:
	}

	g.open()
	testproc.Receive(t, "Run to return", stopped)
	wantAnswer(t, answer(), "success succeeded")
	d.wantPayments(t, run, "paid")
	wantAnswer(t, s.send(t, newRun("pay")), "busy draining")
	wantEqual(t, "leases", d.column(t, "SELECT executor_id FROM nacron_executor"), nil)
}

func TestAShutdownRollsBackWithoutSpendingARetry(t *testing.T) {
	onEveryDatabase(t, func(t *testing.T, d *database) {
		g, run := newGate(t), newRun("deaf")
		for range 2 {
			s := d.start(t)
			s.Handle("deaf", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
				return g.payAndWait(context.Background(), run, tx)
			})
			answer := s.sendAsync(t, run)
			g.awaitArrival(t)
			s.stop()
			d.wantNoLock(t)
			wantAnswer(t, answer(), "failure interrupted")
		}
		g.open()
		d.wantPayments(t, run)

		successor := d.start(t)
		successor.Handle("deaf", g.payAndWait)
		wantAnswer(t, successor.follow(t, run), "success succeeded")
		d.wantAttempts(t, run, "interrupted", "interrupted", "")
		d.wantPayments(t, run, "paid")
	})
}
