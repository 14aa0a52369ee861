// Command replica, for the end-to-end tests, is a service with both halves and no port. Its handlers print what they
// do, as a witness that does not depend on the ledger.
package main

import (
	"context"
	"errors"
	"flag"
	"log"
	"os"
	"os/signal"
	"syscall"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/pkg/nacos"
)

var (
	name      = flag.String("name", "", "what this replica writes as its instance")
	env       = flag.String("env", "prod", "the environment")
	dsn       = flag.String("dsn", "", "the database, which has the tables effects and counters; without it only broadcasts run")
	nacosAddr = flag.String("nacos", "", "Nacos's host:port")
	namespace = flag.String("namespace", "", "the Nacos namespace's ID")
	username  = flag.String("username", "", "the Nacos user")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	cfg := nacron.Config{App: "task-executor", Env: *env, BroadcastOnly: *dsn == ""}
	if *dsn != "" {
		if cfg.DB, err = gorm.Open(mysql.Open(*dsn), &gorm.Config{Logger: logger.Discard}); err != nil {
			return err
		}
		pool, _ := cfg.DB.DB() // the MySQL driver always has one
		pool.SetMaxIdleConns(32)
	}
	cfg.Nacos, err = nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, Namespace: *namespace,
		Username: *username, Password: os.Getenv("NACRON_NACOS_PASSWORD")})
	if err != nil {
		return err
	}
	defer cfg.Nacos.Close()
	s, err := nacron.New(cfg)
	if err != nil {
		return err
	}
	for _, method := range []string{"print", "orderTimeoutHandler"} {
		s.HandleWithoutTx(method, func(_ context.Context, run nacron.Run) error {
			log.Println("started", run.BatchID, "attempt", run.Attempt, "with", string(run.Params))
			return nil
		})
	}
	if cfg.DB != nil {
		s.Handle("write", write)
		s.Handle("writeAndHold", writeAndHold)
		s.Handle("fail", func(context.Context, nacron.Run, *gorm.DB) error { return errors.New("failed on purpose") })
	}
	log.Printf("running pid=%d", os.Getpid())
	return s.Run(ctx)
}

func write(_ context.Context, run nacron.Run, tx *gorm.DB) error {
	return tx.Exec("INSERT INTO effects (batch_id, task_id, trigger_time, instance) VALUES (?, ?, ?, ?)",
		run.BatchID, run.TaskID, run.TriggerTime.UnixMilli(), *name).Error
}

// writeAndHold keeps its transaction open if counters has a row with this replica's name.
func writeAndHold(ctx context.Context, run nacron.Run, tx *gorm.DB) error {
	var marked int64
	if err := errors.Join(write(ctx, run, tx), tx.Table("counters").Where("name = ?", *name).Count(&marked).Error); err != nil || marked == 0 {
		return err
	}
	log.Println("holding", run.BatchID)
	<-ctx.Done()
	return ctx.Err()
}
