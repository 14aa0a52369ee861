package dispatcher

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/pkg/nacos"
)

// servicesBeside returns the fixed services, and those in the Nacos group of the one that is named. It is for checking
// an edit, as is instancesNow.
func (d *Dispatcher) servicesBeside(ctx context.Context, service string) ([]string, error) {
	fixed := slices.Collect(maps.Keys(d.fixed))
	if d.cfg.Nacos == nil {
		return fixed, nil
	}
	group, _, grouped := strings.Cut(service, "@@")
	if !grouped {
		group = ""
	}
	listed, err := d.cfg.Nacos.Services(ctx, group)
	return slices.Concat(fixed, slices.DeleteFunc(listed, func(name string) bool { return name == d.peerService() })), err
}

// instancesNow asks once, whether or not a list names the service.
func (d *Dispatcher) instancesNow(ctx context.Context, service string) (instances []planner.Instance, err error) {
	if d.fixed[service] != nil || d.cfg.Nacos == nil {
		return d.fixed[service], nil
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	err = context.DeadlineExceeded
	// A name that Nacos does not allow ends the watch at once, and has no instance.
	illegal := d.cfg.Nacos.WatchService(ctx, service, func(listed []nacos.Instance, answer error) {
		instances, err = d.usable(listed), answer
		stop()
	})
	if illegal != nil || errors.Is(err, nacos.ErrNoInstance) {
		return nil, nil
	}
	return instances, err
}
