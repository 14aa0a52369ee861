package main

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/demo"
)

func newDemoCommand() *cobra.Command {
	var (
		limit time.Duration
		dir   string
	)
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Close overdue orders with a dispatcher, two executors and SQLite",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			ctx := cmd.Context()
			switch {
			case limit < 0:
				return errors.New("--for must not be negative")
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
			return demo.Run(ctx, dir, cmd.OutOrStdout())
		},
	}
	cmd.Flags().DurationVar(&limit, "for", 0, "stop after this `DURATION`, such as 10s (default until Ctrl-C)")
	cmd.Flags().StringVar(&dir, "dir", "", "keep the task file and the database in `DIR` (default a temporary folder)")
	return cmd
}
