package executor

import (
	"context"
	"maps"
	"net"
	"strconv"
	"time"

	"github.com/nacron/nacron/internal/base/dial"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
)

// Metadata returns what dispatchers read from the executor's Nacos entry, with Config.Tags. A host that registers
// itself adds it to its own metadata, after [Executor.Mount]: two registrations of one address share one entry.
func (e *Executor) Metadata() map[string]string {
	e.mu.Lock()
	defer e.mu.Unlock()
	metadata := map[string]string{}
	maps.Copy(metadata, e.cfg.Tags)
	metadata[wire.MetadataVersion] = strconv.Itoa(wire.Version)
	metadata[wire.MetadataEnv] = e.cfg.Env
	if e.prefix != "" {
		metadata[wire.MetadataPrefix] = e.prefix
	}
	return metadata
}

// register returns a nil deregister if there was nothing to register, or ctx ended first.
func (e *Executor) register(ctx context.Context) (deregister func() error, err error) {
	if e.cfg.Nacos == nil || !e.awaitListener(ctx) {
		return nil, nil
	}
	deregister, err = e.cfg.Nacos.Register(ctx, e.cfg.Service,
		nacos.Instance{IP: e.cfg.IP, Port: e.cfg.Port, Weight: e.cfg.Weight, Metadata: e.Metadata()})
	switch {
	case err == nil:
		e.log.Info("the executor is registered", "service", e.cfg.Service, "instance", e.cfg.instanceName(), "env", e.cfg.Env)
	case ctx.Err() != nil:
		return nil, nil
	}
	return deregister, err
}

// awaitListener waits until the host serves its port, since an entry in Nacos draws business traffic as well.
func (e *Executor) awaitListener(ctx context.Context) bool {
	const warnEvery = 10 * time.Second
	for warnAt := (time.Time{}); ; {
		// Behind address translation a host may not reach its own advertised address.
		for _, host := range []string{"localhost", e.cfg.IP} {
			if conn, err := dial.Within(time.Second)(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(e.cfg.Port))); err == nil {
				_ = conn.Close()
				return true
			}
		}
		if warnAt.IsZero() {
			e.log.Debug("waiting for the host to listen before registering", "port", e.cfg.Port)
			warnAt = time.Now().Add(warnEvery)
		} else if time.Now().After(warnAt) {
			e.log.Warn("the executor is not registered yet: nothing listens on Config.Port", "port", e.cfg.Port)
			warnAt = warnAt.Add(warnEvery)
		}
		if closedWithin(ctx.Done(), 50*time.Millisecond) {
			return false
		}
	}
}
