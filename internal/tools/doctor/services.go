package doctor

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/internal/wire/remote"
	"github.com/nacron/nacron/pkg/nacos"
)

// All are asked at once, so that those which hang do not use up the others' time.
const (
	maxServices  = 500
	maxInstances = 100
)

// service is an executor service that enabled tasks name.
type service struct {
	name      string
	tasks     []*task.Def
	instances []*instance
	// err is Nacos's, foreign has the instances of other environments, and unasked counts those over the limit.
	err     error
	foreign []string
	unasked int
}

func (e *exam) servicesOf(lists []tasklist.List) (services []*service) {
	byName := map[string][]*task.Def{}
	for _, t := range enabledTasks(lists) {
		byName[t.ExecutorService] = append(byName[t.ExecutorService], t)
	}
	names := slices.Sorted(maps.Keys(byName))
	if len(names) > maxServices {
		e.report.add(Warning, "instances", "", fmt.Sprintf("only the first %d of %d services are checked", maxServices, len(names)),
			"Check fewer lists at a time.", names[maxServices:]...)
	}
	for _, name := range names[:min(len(names), maxServices)] {
		services = append(services, &service{name: name, tasks: byName[name]})
	}
	return services
}

func (e *exam) findInstances(ctx context.Context, services []*service) {
	var jobs []func(context.Context)
	for _, s := range services {
		for _, base := range e.fixed[s.name] {
			s.add(&instance{url: base, fixed: true})
		}
		if len(s.instances) == 0 && e.Dispatcher.Nacos != nil {
			jobs = append(jobs, func(ctx context.Context) { e.askNacos(ctx, s) })
		}
	}
	e.step(ctx, jobs...)
}

func (s *service) add(in *instance) {
	if len(s.instances) == maxInstances {
		s.unasked++
	} else {
		s.instances = append(s.instances, in)
	}
}

func (e *exam) listService(ctx context.Context, name string) ([]nacos.Instance, error) {
	return first(ctx, "the service "+name, func(ctx context.Context, answer func([]nacos.Instance, error)) error {
		return e.Dispatcher.Nacos.WatchService(ctx, name, answer)
	})
}

func (e *exam) askNacos(ctx context.Context, s *service) {
	var listed []nacos.Instance
	listed, s.err = e.listService(ctx, s.name)
	for _, in := range listed {
		base := remote.RegisteredURL(in.IP, in.Port, in.Metadata)
		if env := in.Metadata[wire.MetadataEnv]; env != "" && env != e.Dispatcher.Env {
			s.foreign = append(s.foreign, fmt.Sprintf("%s: it serves %q", base, env))
			continue
		}
		s.add(&instance{url: base, tags: in.Metadata, advertised: in.Metadata[wire.MetadataVersion] != ""})
	}
}
