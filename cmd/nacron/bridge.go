package main

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/xxljob/bridge"
	"github.com/nacron/nacron/pkg/nacos"
)

func newBridgeCommand() *cobra.Command {
	var o bridgeOptions
	cmd := &cobra.Command{
		Use:   "xxl-job --env ENV [--nacos ADDR] [--sqlite FILE]",
		Short: "Stand in for an XXL-JOB admin, and run tasks on its executors",
		Long: "Stand in for an XXL-JOB admin. Its executors register here, and dispatchers find each app as the service GROUP@@APP.\n" +
			"It logs to stderr, and takes its secrets from the environment:\n\n" +
			"  " + xxlTokenVariable + "    the XXL-JOB executors' access token\n" +
			"  " + secretVariable + "           the dispatchers' secret\n" +
			"  " + bridgeDSNVariable + "       the ledger's MySQL DSN or PostgreSQL URL, in place of --sqlite\n" +
			"  " + passwordVariable + "   the password for --username",
		Example: "  nacron bridge xxl-job --env prod --nacos 127.0.0.1:8848 --sqlite bridge.db --listen 10.0.0.5:8080",
		Args:    needs(cobra.NoArgs, "expected: nacron bridge xxl-job, with flags alone"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.ErrOrStderr()); err != nil {
				return err
			}
			if err := o.run(cmd.Context()); cmd.Context().Err() == nil {
				return err
			}
			return nil // asked to stop, perhaps while starting
		},
	}
	f := cmd.Flags()
	f.StringVar(&o.bridge.Env, "env", "", "the dispatchers' environment `NAME`")
	f.StringVar(&o.listen, "listen", "127.0.0.1:8080", "serve XXL-JOB executors and dispatchers on `HOST:PORT`")
	f.StringVar(&o.sqlite, "sqlite", "", "keep the ledger in this SQLite `FILE`, for a single bridge")
	o.nacos.addFlags(cmd)
	f.StringVar(&o.bridge.Group, "group", "XXL_JOB", "the Nacos `GROUP` in which to register the apps")
	f.StringVar(&o.bridge.IP, "ip", "", "the `IP` address to register (default that of --listen, or else this host's on the route to Nacos)")
	f.StringArrayVar(&o.executors, "executor", nil, "fixed executors for an app, as `APP=URL[,URL]`, in place of those that register; repeatable")
	f.DurationVar(&o.bridge.Retention, "retention", 7*24*time.Hour, "keep runs in the ledger for this `DURATION`")
	f.BoolVar(&o.allowEmptyToken, "allow-empty-token", false, "ask XXL-JOB executors for no token, with no "+xxlTokenVariable)
	f.BoolVar(&o.allowDefaultToken, "allow-default-token", false, "accept XXL-JOB's published default as "+xxlTokenVariable)
	f.BoolVar(&o.allowUnsigned, "allow-unsigned", false, "take runs from anyone, with no "+secretVariable)
	f.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug (every run), info, warn or error")
	return newParentCommand("bridge", "Run tasks on another scheduler's executors", cmd.Args, cmd)
}

func (o *bridgeOptions) run(ctx context.Context) error {
	cfg := o.bridge
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	at := listener.Addr().(*net.TCPAddr)
	if cfg.Port = at.Port; !at.IP.IsUnspecified() {
		cfg.IP = cmp.Or(cfg.IP, at.IP.String())
	}
	db, closeDB, err := openBridgeLedger(o.sqlite, o.dsn)
	if err != nil {
		return err
	}
	defer closeDB()
	if cfg.DB = db; o.nacos.Addr != "" {
		if cfg.Nacos, err = nacos.Connect(ctx, o.nacos.Config); err != nil {
			return err
		}
		defer cfg.Nacos.Close()
		cfg.IP = cmp.Or(cfg.IP, cfg.Nacos.LocalIP())
	}
	opening, cancel := context.WithTimeout(ctx, 30*time.Second)
	defer cancel()
	b, err := bridge.New(opening, cfg)
	if err != nil {
		return err
	}
	cfg.Logger.Info("serving XXL-JOB executors and dispatchers", "address", at.String())
	if at.IP.IsLoopback() {
		cfg.Logger.Info("only this machine can reach the bridge; give --listen to change that")
	}

	// Callbacks are taken until the bridge has stopped.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(serving, listener, b) })
	b.Run(ctx)
	stopServing()
	return group.Wait()
}
