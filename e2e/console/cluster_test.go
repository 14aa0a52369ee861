//go:build integration

package console

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

const (
	dataID     = "schedule-tasks-prod.yaml"
	readToken  = "read-0123456789abcdef"
	writeToken = "write-0123456789abcdef"
)

var quiet = slog.New(slog.DiscardHandler)

// cluster is two dispatchers, two executors of "billing" and one of "mailer", in a namespace and schemas of their own.
type cluster struct {
	t      *testing.T
	config nacos.Config
	client *nacos.Client
	secret string
	db     *gorm.DB
	// misfireAfter is that of its dispatchers, or 0 for the usual minute.
	misfireAfter time.Duration
	// withTokens and withUser are the consoles of the two dispatchers, and otherSite has a link to the first.
	withTokens, withUser, otherSite string
	// alsoWithTokens is a further console of the second dispatcher.
	alsoWithTokens string
	stopMailer     func()
	// inSpring names the services whose executors are Java programs. dsns tells them where a database is.
	inSpring []string
	dsns     map[*gorm.DB]string

	// bankIsDown fails one shard of a settlement.
	bankIsDown atomic.Bool
	// proceed lets one waiting handler go on.
	proceed chan struct{}
	// proxy is what a proxy before the consoles does.
	proxy atomic.Int32
}

const (
	passes int32 = iota
	losesAnswers
	isCutOff
)

// effect is a row that a handler has committed.
type effect struct{ TaskID, BatchID, Params string }

func startCluster(t *testing.T, inSpring ...string) *cluster {
	return startClusterWith(t, 0, inSpring...)
}

func startClusterWith(t *testing.T, misfireAfter time.Duration, inSpring ...string) *cluster {
	c := &cluster{t: t, misfireAfter: misfireAfter, config: testservers.Nacos2(t), secret: rand.Text(), inSpring: inSpring, dsns: map[*gorm.DB]string{}, proceed: make(chan struct{})}
	c.client, c.db = c.connect(), c.database()
	c.startExecutor("billing", c.db, 2, "east")
	c.startExecutor("billing", c.db, 1, "west")
	c.stopMailer = c.startExecutor("mailer", c.database(), 1, "east")

	router := gin.New()
	c.mount(router, dispatcher.ConsoleConfig{Prefix: "/ops/nacron", ReadToken: readToken, WriteToken: writeToken})
	c.mount(router, dispatcher.ConsoleConfig{Prefix: "/staff", User: func(*http.Request) (string, bool) { return "Grace", true }},
		dispatcher.ConsoleConfig{Prefix: "/second", ReadToken: readToken, WriteToken: writeToken})
	router.GET("/message", func(g *gin.Context) {
		g.Data(http.StatusOK, "text/html", fmt.Appendf(nil, `<link rel="icon" href="data:,"><a href="%stask?id=settle">alert</a>`, c.withTokens))
	})
	server := httptest.NewServer(c.behindProxy(router))
	t.Cleanup(server.Close)
	port := server.Listener.Addr().(*net.TCPAddr).Port
	c.withTokens = fmt.Sprintf("http://%s:%d/ops/nacron/", consoleHost, port)
	c.withUser = fmt.Sprintf("http://%s:%d/staff/", consoleHost, port)
	c.alsoWithTokens = fmt.Sprintf("http://%s:%d/second/", consoleHost, port)
	c.otherSite = fmt.Sprintf("http://%s:%d/message", otherHost, port)
	return c
}

func (c *cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c *cluster) connect() (client *nacos.Client) {
	config := c.config
	config.Logger = quiet
	testproc.Eventually(c.t, "Nacos takes a connection", func() bool {
		var err error
		client, err = nacos.Connect(c.t.Context(), config)
		return err == nil
	})
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

func (c *cluster) database() *gorm.DB {
	server := testservers.MySQL(c.t)
	dsn := server.Create(c.t)
	db, err := gorm.Open(server.Dialector(dsn), &gorm.Config{Logger: logger.Discard})
	c.check(err)
	c.dsns[db] = dsn
	pool, err := db.DB()
	c.check(err)
	c.t.Cleanup(func() { _ = pool.Close() })
	c.check(db.AutoMigrate(&effect{}))
	return db
}

func (c *cluster) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := run(ctx); err != nil && ctx.Err() == nil {
			c.t.Error(err)
		}
	})
	stop = func() { cancel(); running.Wait() }
	c.t.Cleanup(stop)
	return stop
}

func (c *cluster) startExecutor(service string, db *gorm.DB, weight float64, zone string) (stop func()) {
	if slices.Contains(c.inSpring, service) {
		return c.startSpring(service, db, weight, zone)
	}
	server := httptest.NewUnstartedServer(nil)
	c.t.Cleanup(server.Close)
	e, err := executor.New(executor.Config{Env: "prod", DB: db, Secret: c.secret, Nacos: c.connect(), Service: service, IP: "127.0.0.1",
		Port: server.Listener.Addr().(*net.TCPAddr).Port, Weight: weight, Tags: map[string]string{"zone": zone}, DrainTimeout: time.Second, Logger: quiet})
	c.check(err)
	c.handle(e)
	server.Config.Handler = e
	server.Start()
	return c.background(e.Run)
}

func (c *cluster) newDispatcher(taskFile string) (*dispatcher.Dispatcher, error) {
	cfg := dispatcher.Config{Env: "prod", Secret: c.secret, Nacos: c.connect(), TaskFile: taskFile, Logger: quiet}
	timing.Of(&cfg).MisfireAfter = c.misfireAfter
	return dispatcher.New(cfg)
}

// mount starts a dispatcher, with a console for each config.
func (c *cluster) mount(router *gin.Engine, configs ...dispatcher.ConsoleConfig) {
	d, err := c.newDispatcher("")
	c.check(err)
	for _, config := range configs {
		console, err := d.Console(config)
		c.check(err)
		router.Any(config.Prefix+"/*page", gin.WrapH(console))
	}
	c.background(d.Run)
}

func (c *cluster) behindProxy(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch mode := c.proxy.Load(); {
		case mode == losesAnswers && r.Method == http.MethodPost:
			next.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
		case mode == isCutOff:
			w.WriteHeader(http.StatusBadGateway)
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// publish tries again, since Nacos's embedded database sometimes refuses one of several first writes.
func (c *cluster) publish(list string) {
	testproc.Eventually(c.t, "Nacos has the list", func() bool {
		return c.client.Publish(c.t.Context(), "", dataID, []byte(list)) == nil && c.list() == list
	})
}

func (c *cluster) list() string {
	content, err := c.client.ReadConfig(c.t.Context(), "", dataID)
	c.check(err)
	return string(content)
}

func (c *cluster) effects(taskID string) (effects []effect) {
	c.check(c.db.Where("task_id = ?", taskID).Order("batch_id").Find(&effects).Error)
	return effects
}
