package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/nacos"
)

func newExecutor(mux *http.ServeMux, client *nacos.Client) (*executor.Executor, error) {
	armTraps(mux)
	db, err := gorm.Open(mysql.Open(*dsn), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return nil, err
	}
	pool, err := db.DB()
	if err != nil {
		return nil, err
	}
	pool.SetMaxIdleConns(40)
	exec, err := executor.New(executor.Config{Env: *env, Service: "workers", IP: "127.0.0.1", Port: *advertise, DB: db,
		Nacos: client, Secret: os.Getenv("NACRON_SECRET"), Retention: *retention})
	if err != nil {
		return nil, err
	}
	exec.Handle("work", work)
	for n := range *generation + 1 {
		exec.Handle("new"+strconv.Itoa(n), work)
	}
	exec.Handle("deadlock", swallowDeadlock(db))
	exec.HandleWithoutTx("steps", steps)

	var requests atomic.Int64
	mux.HandleFunc("/internal/task/", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		exec.ServeHTTP(w, r)
	})
	mux.HandleFunc("POST /requests", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, requests.Load()) })
	return exec, nil
}

// params are those of every task in the suite.
type params struct {
	// SlowMs is how long every tenth second's run takes.
	SlowMs int
	Fail   bool
	Steps  int
}

func record(tx *gorm.DB, run executor.Run, step int) error {
	return tx.Exec("INSERT INTO work (task_id, trigger_time, attempt, step, written_at) VALUES (?, ?, ?, ?, UNIX_TIMESTAMP(SYSDATE(3)) * 1000)",
		run.TaskID, run.TriggerTime.UnixMilli(), run.Attempt, step).Error
}

func work(_ context.Context, run executor.Run, tx *gorm.DB) error {
	var p params
	if err := errors.Join(json.Unmarshal(run.Params, &p), record(tx, run, 0)); err != nil {
		return err
	}
	pass("inside")
	if run.TriggerTime.Unix()%10 == 0 {
		time.Sleep(time.Duration(p.SlowMs) * time.Millisecond)
	}
	if p.Fail {
		return errors.New("failing on purpose")
	}
	return nil
}

func steps(ctx context.Context, run executor.Run) error {
	var p params
	if err := json.Unmarshal(run.Params, &p); err != nil {
		return err
	}
	for step := range p.Steps {
		err := run.Step(ctx, strconv.Itoa(step), func(tx *gorm.DB) error {
			if step == p.Steps/2 {
				pass("midway")
			}
			return record(tx, run, step)
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// swallowDeadlock's first attempt loses a real deadlock to a heavier transaction, ignores the error and goes on.
func swallowDeadlock(db *gorm.DB) func(context.Context, executor.Run, *gorm.DB) error {
	return func(ctx context.Context, run executor.Run, tx *gorm.DB) error {
		if run.Attempt == 1 {
			lock := func(tx *gorm.DB, n int) error {
				return tx.Exec("INSERT INTO contended (name) VALUES (?)", fmt.Sprint(run.BatchID, "/", n)).Error
			}
			rival := db.WithContext(ctx).Begin()
			defer rival.Rollback()
			err := errors.Join(rival.Error, lock(tx, 0))
			for n := 1; n < 10 && err == nil; n++ {
				err = lock(rival, n)
			}
			if err != nil {
				return err
			}
			done := make(chan error)
			go func() { done <- lock(rival, 0) }()
			_ = lock(tx, 1)
			<-done
		}
		return record(tx, run, 0)
	}
}
