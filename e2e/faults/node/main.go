// Command node is a dispatcher or an executor for the fault suite: the product as a user embeds it, and a control
// port on loopback through which the suite sets clocks and traps.
package main

import (
	"context"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/pkg/nacos"
)

var (
	listen    = flag.String("listen", "", "the address of the control routes, and of an executor's own")
	env       = flag.String("env", "faults", "the environment")
	nacosAddr = flag.String("nacos", "", "Nacos's address")

	cacheDir    = flag.String("cache", "", "the cache folder of a dispatcher or a replica")
	misfire     = flag.Duration("misfire", 0, "their misfire threshold")
	tasks       = flag.String("tasks", "", "a dispatcher's list on disk")
	executorURL = flag.String("executor", "", "with it, the URL of the service workers")

	dsn        = flag.String("dsn", "", "makes this an executor and a replica, on this database")
	billingDSN = flag.String("billing", "", "makes it an executor of the service billing too, on this database")
	advertise  = flag.Int("advertise", 0, "the port that an executor registers")
	generation = flag.Int("generation", 0, "an executor has the handlers new0 to new<generation>")
	retention  = flag.Duration("retention", 0, "an executor's retention")
)

// skew is how far the control route has set the clock of this node's dispatcher or replica off.
var skew atomic.Int64

func main() {
	flag.Parse()
	if err := run(); err != nil {
		slog.Error("the node stops", "error", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	slog.SetDefault(slog.New(slog.NewTextHandler(os.Stderr, nil)))
	var client *nacos.Client
	if *nacosAddr != "" {
		var err error
		if client, err = nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, AllowOffline: true,
			Username: os.Getenv("NACRON_NACOS_USERNAME"), Password: os.Getenv("NACRON_NACOS_PASSWORD")}); err != nil {
			return err
		}
		defer client.Close()
	}
	mux := http.NewServeMux()
	mux.HandleFunc("POST /skew/{by}", func(w http.ResponseWriter, r *http.Request) {
		by, err := time.ParseDuration(r.PathValue("by"))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
		}
		skew.Store(int64(by))
	})
	roles, err := newRoles(mux, client)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	go (&http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}).Serve(listener) //nolint:errcheck // it ends with the process
	fmt.Println("node ready")
	running, ctx := errgroup.WithContext(ctx)
	for _, role := range roles {
		running.Go(func() error { return role.Run(ctx) })
	}
	return running.Wait()
}

type role interface{ Run(context.Context) error }

func newRoles(mux *http.ServeMux, client *nacos.Client) ([]role, error) {
	if *dsn != "" {
		return newExecutor(mux, client)
	}
	cfg := dispatcher.Config{Env: *env, Nacos: client, Secret: os.Getenv("NACRON_SECRET"), CacheDir: *cacheDir, TaskFile: *tasks}
	if *tasks != "" {
		cfg.Executors = map[string][]string{"workers": {*executorURL}}
	}
	*timing.Of(&cfg) = timing.Settings{MisfireAfter: *misfire, Skew: &skew}
	d, err := dispatcher.New(cfg)
	if err != nil {
		return nil, err
	}
	console, err := d.Console(dispatcher.ConsoleConfig{Prefix: "/nacron", WriteToken: cfg.Secret})
	if err != nil {
		return nil, err
	}
	mux.Handle("/nacron/", console)
	return []role{d}, nil
}
