package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/xxljob/bridge"
)

func newBridgeCommand() *cobra.Command {
	o := bridgeOptions{hostOptions: hostOptions{what: "bridge", dsnVariable: bridgeDSNVariable}}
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
			return o.run(cmd.Context(), "XXL-JOB executors and dispatchers", func(ctx context.Context, at hosting) (hosted, error) {
				cfg := o.bridge
				cfg.Env, cfg.Secret, cfg.Retention, cfg.Logger = o.env, o.secret, o.retention, o.log
				cfg.DB, cfg.Nacos, cfg.IP, cfg.Port = at.db, at.nacos, at.ip, at.port
				opening, cancel := context.WithTimeout(ctx, 30*time.Second)
				defer cancel()
				b, err := bridge.New(opening, cfg)
				return hosted{b, func(ctx context.Context) error { b.Run(ctx); return nil }}, err
			})
		},
	}
	o.addFlags(cmd)
	f := cmd.Flags()
	f.StringVar(&o.listen, "listen", "127.0.0.1:8080", "serve XXL-JOB executors and dispatchers on `HOST:PORT`")
	f.StringVar(&o.bridge.Group, "group", "XXL_JOB", "the Nacos `GROUP` in which to register the apps")
	f.StringArrayVar(&o.executors, "executor", nil, "fixed executors for an app, as `APP=URL[,URL]`, in place of those that register; repeatable")
	f.StringVar(&o.bridge.GlueDir, "glue-dir", "", "send the source of GLUE jobs from this `DIR`, as the importer has filled it")
	f.BoolVar(&o.allowEmptyToken, "allow-empty-token", false, "ask XXL-JOB executors for no token, with no "+xxlTokenVariable)
	f.BoolVar(&o.allowDefaultToken, "allow-default-token", false, "accept XXL-JOB's published default as "+xxlTokenVariable)
	return newParentCommand("bridge", "Run tasks on another scheduler's executors", cmd.Args, cmd)
}
