package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/agent"
	"github.com/nacron/nacron/internal/base/phrase"
	"github.com/nacron/nacron/internal/tasklist/handlerfile"
)

const agentDSNVariable = "NACRON_AGENT_DSN"

type agentOptions struct {
	hostOptions
	executor executor.Config
	handlers string
	tags     []string
}

func newAgentCommand() *cobra.Command {
	o := agentOptions{hostOptions: hostOptions{what: "agent", dsnVariable: agentDSNVariable}}
	cmd := &cobra.Command{
		Use:   "agent --env ENV --handlers FILE [--nacos ADDR --service NAME --listen HOST:PORT] [--sqlite FILE]",
		Short: "Run the commands and HTTP calls in a file as an executor's handlers",
		Long: "Be an executor whose handlers are the commands and HTTP calls in a file, which is read again when it is saved:\n\n" +
			"  handlers:\n    backup:\n      command: [./backup.sh, --full]\n    warmCache:\n      http: {url: \"http://127.0.0.1:9000/warm\"}\n\n" +
			"It logs to stderr, and takes its secrets from the environment:\n\n" +
			"  " + secretVariable + "           the dispatchers' secret\n" +
			"  " + agentDSNVariable + "        the ledger's MySQL DSN or PostgreSQL URL, in place of --sqlite\n" +
			"  " + passwordVariable + "   the password for --username",
		Example: "  nacron agent --env prod --nacos 127.0.0.1:8848 --service ops --listen 10.0.0.5:8850 --handlers handlers.yaml --sqlite agent.db",
		Args:    needs(cobra.NoArgs, "expected: nacron agent, with flags alone; the file goes after --handlers"),
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := o.complete(cmd); err != nil {
				return err
			}
			return o.run(cmd.Context(), "dispatchers", o.open)
		},
	}
	o.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.handlers, "handlers", "", "the `FILE` that names the commands and calls")
	f.StringVar(&o.listen, "listen", "127.0.0.1:8850", "serve dispatchers on `HOST:PORT`")
	f.StringVar(&o.executor.Service, "service", "", "the `NAME` to register in Nacos, which tasks give as executorService")
	f.StringArrayVar(&o.tags, "tag", nil, "a `KEY=VALUE` for tasks' tags and prefer to match; repeatable")
	f.IntVar(&o.executor.MaxConcurrent, "max-concurrent", 32, "run at most `N` commands and calls at once")
	f.DurationVar(&o.executor.DrainTimeout, "drain-timeout", 30*time.Second, "when stopping, give what is running this `DURATION` to end")
	return cmd
}

// complete checks the options in the command line's own terms.
func (o *agentOptions) complete(cmd *cobra.Command) error {
	if err := o.hostOptions.complete(cmd.ErrOrStderr()); err != nil {
		return err
	}
	switch e := &o.executor; {
	case o.handlers == "":
		return errors.New("give --handlers FILE, which names the commands and calls")
	case o.nacos.Addr != "" && e.Service == "":
		return errors.New("--nacos needs --service NAME, which tasks give as executorService")
	case o.nacos.Addr != "" && o.ip == "" && !cmd.Flags().Changed("listen"):
		// It would register 127.0.0.1, and a dispatcher elsewhere would send its runs to the agent on that machine.
		return errors.New("--nacos needs --listen HOST:PORT, an address at which the dispatchers reach this machine")
	case e.MaxConcurrent < 1 || e.MaxConcurrent > 1000:
		return errors.New("--max-concurrent must be 1 to 1000")
	case e.DrainTimeout <= 0:
		return errors.New("--drain-timeout must be more than 0")
	}
	o.executor.Tags = map[string]string{}
	for _, tag := range o.tags {
		key, value, ok := strings.Cut(tag, "=")
		if !ok || key == "" {
			return errors.New("--tag takes KEY=VALUE, such as host=db1")
		}
		o.executor.Tags[key] = value
	}
	return nil
}

func (o *agentOptions) open(_ context.Context, at hosting) (hosted, error) {
	e := o.executor
	e.Env, e.Secret, e.AllowUnsigned, e.Retention, e.Logger = o.env, o.secret, o.allowUnsigned, o.retention, o.log
	e.Nacos, e.IP, e.Port = at.nacos, at.ip, at.port
	a, err := agent.New(agent.Config{Executor: e, DB: at.db, File: o.handlers,
		Secrets: []string{o.secret, o.dsn, o.nacos.Password, o.nacos.SecretKey}})
	if err != nil {
		return hosted{}, err
	}
	return hosted{a, a.Run}, nil
}

// checkHandlers is "nacron check --handlers".
func checkHandlers(cmd *cobra.Command, path string) error {
	source, data, err := readListArgument(cmd, path)
	if err != nil {
		return err
	}
	handlers, problems := agent.Check(source, data)
	for _, p := range problems {
		cmd.PrintErrln(p)
	}
	if faults := len(handlerfile.Faults(problems)); faults > 0 {
		return errors.New(source + " has " + phrase.Counted(faults, "fault"))
	}
	var summary strings.Builder
	fmt.Fprintf(&summary, "%s: %s, no faults\n", printable(source), phrase.Counted(len(handlers), "handler"))
	for _, h := range handlers {
		kind := "command"
		if h.HTTP != nil {
			kind = "HTTP " + h.HTTP.Method
		}
		if h.Idempotent {
			kind += ", idempotent"
		}
		fmt.Fprintf(&summary, "  %-23s  %s\n", kind, h.Name)
	}
	_, err = io.WriteString(cmd.OutOrStdout(), summary.String())
	return err
}
