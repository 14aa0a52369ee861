// Command embedded is a service that schedules its own jobs. Start it several times, and the replicas share them.
//
// The password for --username comes from NACRON_NACOS_PASSWORD.
package main

import (
	"context"
	"embed"
	"errors"
	"flag"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/task"
)

const app = "shop"

var (
	listen    = flag.String("listen", "127.0.0.1:8080", "the address of the shop's own API; the scheduler needs none")
	dsn       = flag.String("dsn", "", "the MySQL database, as user:password@tcp(host:3306)/name")
	nacosAddr = flag.String("nacos", "127.0.0.1:8848", "Nacos's host:port")
	namespace = flag.String("namespace", "", "the Nacos namespace's ID")
	username  = flag.String("username", "", "the Nacos user")
	publish   = flag.Bool("publish", false, "first publish the configs in tasks/, as you would in the Nacos console")
)

//go:embed tasks/*.json
var tasks embed.FS

func main() {
	flag.Parse()
	if err := run(); err != nil {
		slog.Error("the shop stops", "error", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if *dsn == "" {
		return errors.New("give --dsn")
	}
	db, err := gorm.Open(mysql.Open(*dsn), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return err
	}
	client, err := nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, Namespace: *namespace,
		Username: *username, Password: os.Getenv("NACRON_NACOS_PASSWORD")})
	if err != nil {
		return err
	}
	defer client.Close()
	if *publish {
		if err := publishTasks(ctx, client); err != nil {
			return err
		}
	}

	jobs, err := nacron.New(nacron.Config{App: app, Env: "prod", DB: db, Nacos: client})
	if err != nil {
		return err
	}
	api, err := openShop(db, jobs)
	if err != nil {
		return err
	}

	server := &http.Server{Addr: *listen, Handler: api, ReadTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(server.ListenAndServe)
	group.Go(func() error {
		defer server.Close()
		return jobs.Run(ctx)
	})
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func publishTasks(ctx context.Context, client *nacos.Client) error {
	files, err := tasks.ReadDir("tasks")
	if err != nil {
		return err
	}
	for _, file := range files {
		content, err := tasks.ReadFile("tasks/" + file.Name())
		if err != nil {
			return err
		}
		dataID := task.ConfigPrefix + app + "." + strings.TrimSuffix(file.Name(), ".json")
		if err := client.Publish(ctx, task.ConfigGroup, dataID, content); err != nil {
			return err
		}
	}
	return nil
}
