// Command orders is a gin service that closes each unpaid order with a Nacron timer, and has a cron job too.
//
// The secret comes from NACRON_SECRET, and the password for --username from NACRON_NACOS_PASSWORD.
package main

import (
	"context"
	"errors"
	"flag"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/nacos"
)

var (
	listen    = flag.String("listen", "127.0.0.1:8080", "the address to serve on")
	env       = flag.String("env", "prod", "the environment")
	dsn       = flag.String("dsn", "", "the MySQL database, as user:password@tcp(host:3306)/name")
	nacosAddr = flag.String("nacos", "", "Nacos's host:port; without it, give dispatchers this service's URL")
	namespace = flag.String("namespace", "", "the Nacos namespace's ID")
	username  = flag.String("username", "", "the Nacos user")
)

func main() {
	flag.Parse()
	if err := run(); err != nil {
		slog.Error("orders stops", "error", err)
		os.Exit(1)
	}
}

func run() error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if os.Getenv("NACRON_SECRET") == "" || *dsn == "" {
		return errors.New("set NACRON_SECRET to the dispatchers' secret, and give --dsn")
	}
	db, err := openOrders(*dsn)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *listen)
	if err != nil {
		return err
	}
	addr := listener.Addr().(*net.TCPAddr)

	cfg := executor.Config{Env: *env, Service: "task-executor", Port: addr.Port, DB: db, Secret: os.Getenv("NACRON_SECRET")}
	if !addr.IP.IsUnspecified() {
		cfg.IP = addr.IP.String()
	}
	if *nacosAddr != "" {
		cfg.Nacos, err = nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, Namespace: *namespace,
			Username: *username, Password: os.Getenv("NACRON_NACOS_PASSWORD")})
		if err != nil {
			return err
		}
		defer cfg.Nacos.Close()
	}
	exec, err := executor.New(cfg)
	if err != nil {
		return err
	}
	exec.Handle("closeOrder", closeOrder)
	exec.Handle("closeTimeoutOrder", closeTimeoutOrder)

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(gin.Recovery())
	mountOrders(router, db, exec)
	exec.Mount(router)

	server := &http.Server{Handler: router, ReadTimeout: 10 * time.Second}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		slog.Info("serving", "address", addr.String())
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	})
	group.Go(func() error {
		err := exec.Run(ctx) // it drains first, so the server must outlive it
		grace, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		return errors.Join(err, server.Shutdown(grace))
	})
	return group.Wait()
}
