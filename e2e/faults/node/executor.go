package main

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/base/timing"
	"github.com/nacron/nacron/pkg/nacos"
)

// newExecutor returns an executor of the service "workers" and, where there is a Nacos and a cache folder, a replica of "app"
// that also sets and fires timers.
func newExecutor(mux *http.ServeMux, client *nacos.Client) ([]role, error) {
	armTraps(mux)
	db, err := openTrapped(*dsn)
	if err != nil {
		return nil, err
	}
	exec, err := executor.New(executor.Config{Env: *env, Service: "workers", IP: "127.0.0.1", Port: *advertise, DB: db,
		Nacos: client, Secret: os.Getenv("NACRON_SECRET"), Retention: *retention,
		MaxConcurrent: 32}) // the default would move with the number of leases, which faults change
	if err != nil {
		return nil, err
	}
	exec.Handle("work", work)
	for n := range *generation + 1 {
		exec.Handle("new"+strconv.Itoa(n), work)
	}
	exec.Handle("deadlock", swallowDeadlock(db))
	exec.Handle("child", child)
	exec.Handle("copy", recordCopy)
	exec.HandleWithoutTx("steps", steps)

	var requests atomic.Int64
	mux.HandleFunc("/internal/task/", func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		exec.ServeHTTP(w, r)
	})
	mux.HandleFunc("POST /requests", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, requests.Load()) })
	if client == nil || *cacheDir == "" {
		return []role{exec}, nil
	}
	embedded := nacron.Config{App: "app", Env: *env, DB: db, Nacos: client, CacheDir: *cacheDir}
	*timing.Of(&embedded) = timing.Settings{MisfireAfter: *misfire, Skew: &skew}
	replica, err := nacron.New(embedded)
	if err != nil {
		return nil, err
	}
	replica.Handle("work", work)
	replica.Handle("copy", recordCopy)
	ts := timers{exec, db}
	exec.Handle("fireOne", ts.fireOne)
	exec.HandleMany("fireMany", ts.fireMany)
	exec.HandleWithoutTx("fireMail", ts.fireMail)
	if *billingDSN == "" {
		return []role{exec, replica, ts}, nil
	}
	exec.Handle("flowStep", flowStep)
	billing, err := newBilling(mux, client)
	return []role{exec, replica, ts, billing}, err
}
