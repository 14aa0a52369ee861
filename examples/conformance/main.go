// Command conformance is the Go executor with the test handlers of docs/reference/conformance.md, on a SQLite file:
//
//	NACRON_SECRET=... conformance --listen 127.0.0.1:8080 --db conformance.db
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/glebarez/sqlite"
	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/tools/conformance/handlers"
)

var (
	listen = flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	file   = flag.String("db", "conformance.db", "the SQLite file")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		slog.Error("the executor stops", "error", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	secret := os.Getenv("NACRON_SECRET")
	if secret == "" {
		return errors.New("set NACRON_SECRET")
	}
	dsn := "file:" + (&url.URL{Path: *file}).EscapedPath() + "?_pragma=journal_mode(WAL)&_pragma=busy_timeout(5000)&_txlock=immediate"
	db, err := gorm.Open(sqlite.Open(dsn), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		return err
	}
	exec, err := executor.New(executor.Config{Env: "conformance", DB: db, Secret: secret})
	if err != nil {
		return err
	}
	if err := handlers.Add(exec, db); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	slog.Info("serving", "address", listener.Addr())

	server := &http.Server{Handler: exec, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return server.Serve(listener) })
	group.Go(func() error {
		defer server.Close()
		return exec.Run(ctx)
	})
	if err := group.Wait(); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
