package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/ops/api"
)

const (
	readTokenVariable  = "NACRON_READ_TOKEN"
	writeTokenVariable = "NACRON_WRITE_TOKEN"

	scrapeTimeout = 30 * time.Second
)

func newRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// routes are what "nacron serve" has on its port. The metrics name tasks, so they are as closed as the console.
func routes(d *dispatcher.Dispatcher, registry *prometheus.Registry, log *slog.Logger) (http.Handler, error) {
	access := api.Access{ReadToken: os.Getenv(readTokenVariable), WriteToken: os.Getenv(writeTokenVariable), Guard: api.NewGuard(log)}
	if err := access.Check(); err != nil {
		return nil, fmt.Errorf("%s and %s: %w", readTokenVariable, writeTokenVariable, err)
	}
	console, err := d.Console(dispatcher.ConsoleConfig{ReadToken: access.ReadToken, WriteToken: access.WriteToken})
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
	metrics := serveMetrics(registry)
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", report(false))
	mux.Handle("GET /readyz", report(true))
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if _, refusal := access.Identify(r); refusal != nil {
			http.Error(w, refusal.Message, refusal.HTTPStatus())
			return
		}
		metrics.ServeHTTP(w, r)
	})
	mux.Handle("/", console)
	return mux, nil
}

// serveMetrics has few places, so it does not let a scraper that has stopped reading keep one for long.
func serveMetrics(registry *prometheus.Registry) http.Handler {
	metrics := promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(scrapeTimeout))
		metrics.ServeHTTP(w, r)
	})
}

func newServer(handler http.Handler) *http.Server {
	return &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, ReadTimeout: time.Minute,
		WriteTimeout: 5 * time.Minute, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10}
}

// serveHTTP returns nil when ctx ends.
func serveHTTP(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := newServer(handler)
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
