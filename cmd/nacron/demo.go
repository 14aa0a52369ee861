package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/tools/demo"
)

func newDemoCommand() *cobra.Command {
	var (
		limit       time.Duration
		dir, listen string
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Close overdue orders with a dispatcher, two executors and SQLite",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			switch {
			case limit < 0:
				return errors.New("--duration must not be negative")
			case limit > 0:
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, limit)
				defer cancel()
			}
			if dir == "" {
				if dir, err = os.MkdirTemp("", "nacron-demo-"); err != nil {
					return err
				}
				defer os.RemoveAll(dir)
			}
			listener, err := net.Listen("tcp", listen)
			if err != nil && !cmd.Flags().Changed("listen") {
				listener, err = net.Listen("tcp", "127.0.0.1:0")
			}
			if err != nil {
				return fmt.Errorf("--listen: %w", err)
			}
			defer listener.Close()
			return demo.Run(ctx, dir, listener, cmd.OutOrStdout())
		},
	}
	cmd.Flags().DurationVar(&limit, "duration", 0, "stop after this `DURATION`, such as 10s (default until Ctrl-C)")
	cmd.Flags().StringVar(&dir, "dir", "", "keep the task file and the database in `DIR` (default a temporary folder)")
	cmd.Flags().StringVar(&listen, "listen", "127.0.0.1:8849", "serve the console, to this machine only, on `HOST:PORT`; a free port if the default is taken")
	return cmd
}
