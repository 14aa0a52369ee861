package main

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/nacron/nacron/dispatcher"
)

// listenHealth opens the port, and returns a function that serves it until ctx ends.
func listenHealth(ctx context.Context, addr string, d *dispatcher.Dispatcher, log *slog.Logger) (serve func() error, err error) {
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	report := func(needsList bool) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) {
			status := d.Status()
			w.Header().Set("Content-Type", "application/json")
			if needsList && status.Checksum == "" {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			_ = json.NewEncoder(w).Encode(status) // fails only if the caller has gone
		}
	}
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", report(false))
	mux.Handle("GET /readyz", report(true))
	server := &http.Server{Handler: mux, ReadTimeout: 10 * time.Second, WriteTimeout: 10 * time.Second}
	log.Info("serving /healthz and /readyz", "address", listener.Addr().String())
	return func() error {
		context.AfterFunc(ctx, func() { _ = server.Close() })
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			return err
		}
		return nil
	}, nil
}
