package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
	"github.com/nacron/nacron/pkg/schedule"
)

// Secrets come from the environment, since anyone on the machine can read a command line.
const (
	secretVariable   = "NACRON_SECRET"
	passwordVariable = "NACRON_NACOS_PASSWORD"
)

type serveOptions struct {
	dispatcher dispatcher.Config
	nacos      nacos.Config
	executors  []string
	listen     string
	zone       string
	logLevel   string
}

func newServeCommand() *cobra.Command {
	var o serveOptions
	cmd := &cobra.Command{
		Use:   "serve --env ENV (--nacos ADDR | --tasks FILE)",
		Short: "Run a dispatcher on its own",
		Long: "Run a dispatcher on its own. The secret that it shares with the executors comes from " + secretVariable +
			",\nand the password for --username from " + passwordVariable + ". It logs to stderr.",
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
	f := cmd.Flags()
	f.StringVar(&o.dispatcher.Env, "env", "", "the environment `NAME`; the list in Nacos is schedule-tasks-NAME.yaml")
	f.StringVar(&o.nacos.Addr, "nacos", "", "Nacos's `HOST:PORT`, or several with commas")
	f.StringVar(&o.nacos.Namespace, "namespace", "", "the Nacos namespace's `ID` (default public)")
	f.StringArrayVar(&o.dispatcher.DataIDs, "data-id", nil, "read a further task list from this `DATA_ID`; repeatable")
	f.StringVar(&o.dispatcher.App, "app", "", "also run the JSON configs scheduler.`APP`.* of SCHEDULER_GROUP")
	f.StringVar(&o.dispatcher.Group, "group", "DEFAULT_GROUP", "the task lists' Nacos `GROUP`")
	f.StringVar(&o.nacos.Username, "username", "", "the Nacos `USER`")
	f.StringVar(&o.dispatcher.CacheDir, "cache-dir", "", "keep the last good lists in `DIR`, and start from them while Nacos is down")
	f.StringVar(&o.dispatcher.TaskFile, "tasks", "", "read the task list from `FILE`, not from Nacos")
	f.StringArrayVar(&o.executors, "executor", nil, "fixed instances for a service, as `SERVICE=URL[,URL]`; repeatable")
	f.StringVar(&o.listen, "listen", "", "serve /healthz and /readyz on `HOST:PORT` (default none)")
	f.StringVar(&o.zone, "zone", "", "the IANA `ZONE` of tasks that name none (default this machine's)")
	f.BoolVar(&o.dispatcher.AllowUnsigned, "allow-unsigned", false, "send requests unsigned, with no "+secretVariable)
	f.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug (every run), info, warn or error")
	return cmd
}

// complete checks the options in the command line's own terms, and fills in the configs.
func (o *serveOptions) complete(stderr io.Writer) (err error) {
	d := &o.dispatcher
	d.Secret = os.Getenv(secretVariable)
	if err := protocol.CheckEnv(d.Env); err != nil {
		return fmt.Errorf("--env: %w", err)
	}
	switch {
	case o.nacos.Addr == "" && d.TaskFile == "":
		return errors.New("there is no task list: give --nacos ADDR or --tasks FILE")
	case o.nacos.Addr == "" && (o.nacos.Namespace != "" || o.nacos.Username != "" || d.App != "" || len(d.DataIDs) > 0):
		return errors.New("--namespace, --username, --data-id and --app need --nacos")
	case d.Secret == "" && !d.AllowUnsigned:
		return errors.New(secretVariable + " is not set: set it to the executors' secret, or give --allow-unsigned")
	case d.Secret != "" && d.AllowUnsigned:
		return errors.New(secretVariable + " and --allow-unsigned are both given: choose one")
	}
	if o.nacos.Username != "" {
		if o.nacos.Password = os.Getenv(passwordVariable); o.nacos.Password == "" {
			return errors.New("--username needs its password in " + passwordVariable)
		}
	}
	d.Executors = map[string][]string{}
	for _, value := range o.executors {
		service, urls, ok := strings.Cut(value, "=")
		if service = strings.TrimSpace(service); !ok || service == "" || strings.Contains(service, "://") {
			return errors.New("--executor takes SERVICE=URL[,URL], such as task-executor=http://127.0.0.1:8080")
		}
		d.Executors[service] = append(d.Executors[service], strings.Split(urls, ",")...)
	}
	if o.zone != "" {
		if d.Zone, err = schedule.Zone(o.zone); err != nil {
			return fmt.Errorf("--zone: %w", err)
		}
	}
	var level slog.Level
	if level.UnmarshalText([]byte(o.logLevel)) != nil {
		return fmt.Errorf("--log-level %q is not debug, info, warn or error", o.logLevel)
	}
	d.Logger = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	o.nacos.Logger, o.nacos.AllowOffline = d.Logger, d.CacheDir != ""
	return nil
}

func (o *serveOptions) serve(ctx context.Context) error {
	if o.nacos.Addr != "" {
		client, err := nacos.Connect(ctx, o.nacos)
		if err != nil && ctx.Err() != nil {
			return nil // asked to stop while connecting
		}
		if err != nil {
			return err
		}
		defer client.Close()
		o.dispatcher.Nacos = client
	}
	d, err := dispatcher.New(o.dispatcher)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	if o.listen != "" {
		serveHealth, err := listenHealth(ctx, o.listen, d, o.dispatcher.Logger)
		if err != nil {
			return fmt.Errorf("--listen: %w", err)
		}
		group.Go(serveHealth)
	}
	group.Go(func() error { return d.Run(ctx) })
	return group.Wait()
}
