package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
)

// hostOptions are those of a command that is an executor with a ledger of its own: the agent and the bridge.
type hostOptions struct {
	// what names the command in messages.
	what, dsnVariable string

	nacos                             nacosOptions
	env, listen, ip, sqlite, logLevel string
	retention                         time.Duration
	allowUnsigned                     bool

	// complete fills these in.
	secret, dsn string
	log         *slog.Logger
}

// addFlags leaves --listen to the command.
func (o *hostOptions) addFlags(cmd *cobra.Command) {
	f := cmd.Flags()
	f.StringVar(&o.env, "env", "", "the dispatchers' environment `NAME`")
	f.StringVar(&o.sqlite, "sqlite", "", "keep the ledger in this SQLite `FILE`, for a single "+o.what)
	o.nacos.addFlags(cmd)
	f.StringVar(&o.ip, "ip", "", "the `IP` address to register (default that of --listen, or else this host's on the route to Nacos)")
	f.DurationVar(&o.retention, "retention", 7*24*time.Hour, "keep runs in the ledger for this `DURATION`")
	f.BoolVar(&o.allowUnsigned, "allow-unsigned", false, "take runs from anyone, with no "+secretVariable)
	f.StringVar(&o.logLevel, "log-level", "info", "log from this `LEVEL` up: debug (every run), info, warn or error")
}

// complete checks the options in the command line's own terms, and reads the secrets.
func (o *hostOptions) complete(stderr io.Writer) error {
	if err := wire.CheckEnv(o.env); err != nil {
		return fmt.Errorf("--env: %w", err)
	}
	o.secret, o.dsn = os.Getenv(secretVariable), os.Getenv(o.dsnVariable)
	var level slog.Level
	_, badIP := netip.ParseAddr(o.ip)
	switch {
	case o.secret == "" && !o.allowUnsigned:
		return errors.New(secretVariable + " is not set: set it to the dispatchers' secret, or give --allow-unsigned")
	case o.secret != "" && o.allowUnsigned:
		return errors.New(secretVariable + " and --allow-unsigned are both given: choose one")
	case level.UnmarshalText([]byte(o.logLevel)) != nil:
		return fmt.Errorf("--log-level %q is not debug, info, warn or error", o.logLevel)
	case (o.sqlite == "") == (o.dsn == ""):
		return fmt.Errorf("the %s needs one ledger: give --sqlite FILE, or set %s", o.what, o.dsnVariable)
	case o.ip != "" && badIP != nil:
		return fmt.Errorf("--ip %.80q is not an IP address", o.ip)
	case o.retention < time.Hour:
		return errors.New("--retention must be at least 1h")
	}
	o.log = slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level}))
	// Dispatchers remember an executor through an outage of Nacos.
	o.nacos.Logger, o.nacos.AllowOffline = o.log, true
	return o.nacos.complete()
}

// hosting is what has been opened for the command. nacos is nil without --nacos.
type hosting struct {
	db    *gorm.DB
	nacos *nacos.Client
	ip    string
	port  int
}

// hosted is what the command makes of that.
type hosted struct {
	routes http.Handler
	run    func(context.Context) error
}

// run serves callers until ctx ends, which is no error even during the start.
func (o *hostOptions) run(ctx context.Context, callers string, open func(context.Context, hosting) (hosted, error)) (err error) {
	defer func() {
		if ctx.Err() != nil {
			err = nil
		}
	}()
	listener, err := net.Listen("tcp", o.listen)
	if err != nil {
		return fmt.Errorf("--listen: %w", err)
	}
	defer listener.Close()
	address := listener.Addr().(*net.TCPAddr)
	at := hosting{ip: o.ip, port: address.Port}
	if !address.IP.IsUnspecified() {
		at.ip = cmp.Or(at.ip, address.IP.String())
	}
	db, closeDB, err := openLedger(o.sqlite, o.dsn)
	if errors.Is(err, errDSN) {
		return fmt.Errorf("%s %w", o.dsnVariable, err)
	} else if err != nil {
		return err
	}
	defer closeDB()
	if at.db = db; o.nacos.Addr != "" {
		if at.nacos, err = nacos.Connect(ctx, o.nacos.Config); err != nil {
			return err
		}
		defer at.nacos.Close()
		at.ip = cmp.Or(at.ip, at.nacos.LocalIP())
	}
	h, err := open(ctx, at)
	if err != nil {
		return err
	}
	o.log.Info("serving "+callers, "address", address.String())
	if address.IP.IsLoopback() {
		o.log.Info("only this machine can reach the " + o.what + "; give --listen to change that")
	}

	// Requests are answered until it has stopped.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return serveHTTP(serving, listener, h.routes) })
	err = h.run(running)
	stopServing()
	return cmp.Or(err, group.Wait())
}
