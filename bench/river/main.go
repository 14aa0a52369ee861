// Command river is the shop's handler under River, which completes each job in the handler's transaction. It is a module
// of its own, so that Nacron does not depend on River.
//
// It inserts the jobs, prints "serving", and works on them until it is killed.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riverpgxv5"
	"github.com/riverqueue/river/rivermigrate"
)

var (
	dsn     = flag.String("dsn", "", "the database")
	jobs    = flag.Int("jobs", 0, "how many jobs are due")
	workers = flag.Int("workers", 0, "how many run at once")
)

type order struct{ Key string }

func (order) Kind() string { return "work" }

func main() {
	flag.Parse()
	ctx := context.Background()
	config := must(pgxpool.ParseConfig(*dsn))
	config.MaxConns = int32(*workers) + 8 // some for River's own loops
	pool := must(pgxpool.NewWithConfig(ctx, config))
	driver := riverpgxv5.New(pool)
	must(must(rivermigrate.New(driver, nil)).Migrate(ctx, rivermigrate.DirectionUp, nil))

	handlers := river.NewWorkers()
	river.AddWorker(handlers, river.WorkFunc(func(ctx context.Context, job *river.Job[order]) error {
		return pgx.BeginFunc(ctx, pool, func(tx pgx.Tx) error {
			_, err := tx.Exec(ctx, "INSERT INTO work (task_id, due_us, late_us) VALUES ($1, $2, $3)",
				job.Args.Key, job.ScheduledAt.UnixMicro(), time.Since(job.ScheduledAt).Microseconds())
			if err == nil {
				_, err = river.JobCompleteTx[*riverpgxv5.Driver](ctx, tx, job)
			}
			return err
		})
	}))
	// By default it fetches at most ten times a second.
	client := must(river.NewClient(driver, &river.Config{Workers: handlers, Logger: slog.New(slog.DiscardHandler),
		FetchCooldown: river.FetchCooldownMin, FetchPollInterval: 20 * time.Millisecond,
		Queues: map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: *workers}}}))

	due := make([]river.InsertManyParams, *jobs)
	for i := range due {
		due[i].Args = order{fmt.Sprintf("order-%08d", i)}
	}
	must(client.InsertManyFast(ctx, due))
	must(pool.Exec(ctx, "ANALYZE river_job"))
	fmt.Println("serving")
	must(0, client.Start(ctx))
	<-client.Stopped()
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
