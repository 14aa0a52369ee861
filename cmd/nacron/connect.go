package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/schedule"
)

// secretVariable is no flag, since anyone on the machine can read a command line.
const secretVariable = "NACRON_SECRET"

// connectOptions say where the task lists and the executors are. A command that needs only the lists calls
// addListFlags and completeLists; one that needs both calls addFlags and completeAll.
type connectOptions struct {
	dispatcher dispatcher.Config
	nacos      nacosOptions
	executors  []string
	zone       string
}

func (o *connectOptions) addListFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.dispatcher.Env, "env", "", "the environment `NAME`; the list in Nacos is schedule-tasks-NAME.yaml")
	o.nacos.addFlags(cmd)
	f.StringVar(&o.dispatcher.Group, "group", "DEFAULT_GROUP", "the task lists' Nacos `GROUP`")
	f.StringArrayVar(&o.dispatcher.DataIDs, "data-id", nil, "read a further task list from this `DATA_ID`; repeatable")
	f.StringVar(&o.dispatcher.App, "app", "", "also read the JSON configs scheduler.`APP`.* of SCHEDULER_GROUP")
	f.StringVar(&o.dispatcher.TaskFile, "tasks", "", "read the task list from `FILE`, not from Nacos")
}

func (o *connectOptions) addFlags(cmd *cobra.Command) {
	o.addListFlags(cmd)
	f := cmd.Flags()
	f.StringArrayVar(&o.executors, "executor", nil, "fixed instances for a service, as `SERVICE=URL[,URL]`; repeatable")
	f.StringVar(&o.zone, "zone", "", "the IANA `ZONE` of tasks that name none (default this machine's)")
	f.BoolVar(&o.dispatcher.AllowUnsigned, "allow-unsigned", false, "send requests unsigned, with no "+secretVariable)
}

// completeLists checks the flags of addListFlags in the command line's own terms, and reads Nacos's secrets.
func (o *connectOptions) completeLists() error {
	d := &o.dispatcher
	if err := wire.CheckEnv(d.Env); err != nil {
		return fmt.Errorf("--env: %w", err)
	}
	switch {
	case o.nacos.Addr == "" && d.TaskFile == "":
		return errors.New("there is no task list: give --nacos ADDR or --tasks FILE")
	case o.nacos.Addr == "" && (d.App != "" || len(d.DataIDs) > 0):
		return errors.New("--data-id and --app need --nacos")
	}
	if err := o.nacos.complete(); err != nil {
		return err
	}
	o.setLogger(slog.New(slog.DiscardHandler))
	return nil
}

// completeAll checks the flags of addFlags, and reads both secrets.
func (o *connectOptions) completeAll() (err error) {
	if err := o.completeLists(); err != nil {
		return err
	}
	d := &o.dispatcher
	switch d.Secret = os.Getenv(secretVariable); {
	case d.Secret == "" && !d.AllowUnsigned:
		return errors.New(secretVariable + " is not set: set it to the executors' secret, or give --allow-unsigned")
	case d.Secret != "" && d.AllowUnsigned:
		return errors.New(secretVariable + " and --allow-unsigned are both given: choose one")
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
	return nil
}

// setLogger replaces the logger that completing sets, which discards everything.
func (o *connectOptions) setLogger(log *slog.Logger) { o.dispatcher.Logger, o.nacos.Logger = log, log }

// connect puts a Nacos client in o.dispatcher, if --nacos is given.
func (o *connectOptions) connect(ctx context.Context) (disconnect func(), err error) {
	if o.nacos.Addr == "" {
		return func() {}, nil
	}
	client, err := nacos.Connect(ctx, o.nacos.Config)
	if err != nil {
		return nil, err
	}
	o.dispatcher.Nacos = client
	return func() { _ = client.Close() }, nil
}
