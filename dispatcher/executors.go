package dispatcher

import (
	"context"
	"errors"
	"slices"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/dispatch/routing"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/nacos"
)

// watchServices keeps one subscription for each service that the planner needs.
func (d *Dispatcher) watchServices(ctx context.Context) {
	services := d.planner.Services()
	for service, stop := range d.watching {
		if _, needed := slices.BinarySearch(services, service); !needed {
			stop()
			delete(d.watching, service)
			d.monitor.Services.Forget(service)
		}
	}
	for _, service := range services {
		if d.watching[service] != nil {
			continue
		}
		ctx, stop := context.WithCancel(ctx)
		d.watching[service] = stop
		switch {
		case d.fixed[service] != nil:
			d.setInstances(service, d.fixed[service])
		case d.cfg.Nacos == nil:
			d.log.Error("the service has no instance, so its runs wait: give it fixed executor URLs, or use Nacos", "service", service)
		default:
			d.watchers.Go(func() { d.watchService(ctx, service) })
		}
	}
}

func (d *Dispatcher) setInstances(service string, instances []planner.Instance) {
	d.planner.SetInstances(service, instances)
	d.monitor.Services.SetInstances(service, instances)
}

func (d *Dispatcher) watchService(ctx context.Context, service string) {
	log := d.log.With("service", service)
	remembered, heard := newInstanceCache(d.sources[0].CachePath, service), false
	err := d.cfg.Nacos.WatchService(ctx, service, func(listed []nacos.Instance, err error) {
		var cacheErr error
		switch {
		case err == nil:
			heard, cacheErr = true, remembered.write(listed)
		case errors.Is(err, nacos.ErrNoInstance):
			heard = true
		case !heard: // it has started during an outage
			listed, cacheErr = remembered.read()
		}
		if cacheErr != nil {
			log.Warn("cannot use the service's instances on disk", "error", cacheErr)
		}
		instances := d.usable(listed)
		switch {
		case errors.Is(err, nacos.ErrNoInstance):
			log.Error("the service has no instance, so its runs wait", "error", err)
		case err != nil:
			log.Warn("keeping the service's last known instances", "instances", len(instances), "error", err)
		case len(instances) == 0:
			log.Error("the service's instances are all for other environments, so its runs wait", "env", d.cfg.Env, "instances", len(listed))
		default:
			log.Info("the service's instances are known", "instances", len(instances))
		}
		d.post(ctx, func() {
			if ctx.Err() == nil { // or a later subscription has taken over
				d.setInstances(service, instances)
			}
		})
	})
	if err != nil {
		log.Error("cannot follow the service, so its runs wait", "error", err)
	}
}

// usable returns the instances that serve this environment. One with none of our metadata has only the trigger route.
func (d *Dispatcher) usable(listed []nacos.Instance) []planner.Instance {
	var instances []planner.Instance
	for _, in := range listed {
		if env := in.Metadata[wire.MetadataEnv]; env != "" && env != d.cfg.Env {
			continue
		}
		level := planner.Minimal
		if in.Metadata[wire.MetadataVersion] != "" {
			level = planner.Full
		}
		base := remote.RegisteredURL(in.IP, in.Port, in.Metadata)
		instances = append(instances, planner.Instance{Target: routing.Target{URL: base, Weight: in.Weight}, Level: level, Tags: in.Metadata})
	}
	return instances
}
