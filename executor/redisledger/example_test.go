package redisledger_test

import (
	"context"
	"log"
	"os"
	"os/signal"

	"github.com/redis/go-redis/v9"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/executor/redisledger"
)

func ExampleNew() {
	client := redis.NewClient(&redis.Options{Addr: os.Getenv("REDIS_ADDR"), Password: os.Getenv("REDIS_PASSWORD")})
	exec, err := executor.New(executor.Config{Env: "prod", Ledger: redisledger.New(client), Secret: os.Getenv("NACRON_SECRET")})
	if err != nil {
		log.Fatal(err)
	}
	exec.HandleWithoutTx("mailReport", func(_ context.Context, run executor.Run) error {
		run.Logger.Info("mailing the report", "idempotencyKey", run.BatchID)
		return nil
	})

	// Serve exec under /internal/task/ as any other executor, and then:
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := exec.Run(ctx); err != nil {
		log.Print(err)
	}
}
