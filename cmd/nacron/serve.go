package main

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/dispatcher"
)

type serveOptions struct {
	connectOptions
	listen   string
	logLevel string
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve --env ENV (--nacos ADDR | --tasks FILE)",
		Short: "Run a dispatcher on its own",
		Long: "Run a dispatcher on its own. The secret that it shares with the executors comes from " + secretVariable +
			",\nand the password for --username from " + passwordVariable + ". It logs to stderr.\n\n" +
			"The console and /metrics answer only this machine, unless " + readTokenVariable + " or " + writeTokenVariable + " is set.",
		Example: "  nacron serve --env prod --nacos 127.0.0.1:8848\n" +
			"  nacron serve --env dev --tasks tasks.yaml --executor task-executor=http://127.0.0.1:8080",
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd.ErrOrStderr()); err != nil {
				return err
			}
			return o.serve(cmd.Context())
		},
	}
	o.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.dispatcher.CacheDir, "cache-dir", "", "keep the last good lists in `DIR`, and start from them while Nacos is down")
	f.StringVar(&o.listen, "listen", "", "serve the console, its API, /metrics, /healthz and /readyz on `HOST:PORT` (default none)")
	f.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug (every run), info, warn or error")
	return cmd
}

// complete checks the options in the command line's own terms, and fills in the configs.
func (o *serveOptions) complete(stderr io.Writer) error {
	if err := o.completeAll(); err != nil {
		return err
	}
	var level slog.Level
	if level.UnmarshalText([]byte(o.logLevel)) != nil {
		return fmt.Errorf("--log-level %q is not debug, info, warn or error", o.logLevel)
	}
	o.setLogger(slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level})))
	o.nacos.AllowOffline = o.dispatcher.CacheDir != ""
	return nil
}

func (o *serveOptions) serve(ctx context.Context) error {
	disconnect, err := o.connect(ctx)
	if err != nil && ctx.Err() != nil {
		return nil // asked to stop while connecting
	}
	if err != nil {
		return err
	}
	defer disconnect()
	tracer, stopTracing, err := startTracing(ctx, o.dispatcher.Logger)
	if err != nil {
		return err
	}
	defer stopTracing()
	o.dispatcher.TracerProvider = tracer
	registry := newRegistry()
	if o.listen != "" {
		o.dispatcher.Metrics = registry
	}
	d, err := dispatcher.New(o.dispatcher)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if o.listen != "" {
		handler, err := routes(d, registry, o.dispatcher.Logger)
		if err != nil {
			return err
		}
		listener, err := net.Listen("tcp", o.listen)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		o.dispatcher.Logger.Info("serving the console, /metrics, /healthz and /readyz", "address", listener.Addr().String())
		group.Go(func() error { return serveHTTP(ctx, listener, handler) })
	}
	group.Go(func() error { return d.Run(ctx) })
	return group.Wait()
}
