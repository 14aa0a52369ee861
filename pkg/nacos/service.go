package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	// resubscribeInterval is the longest that a lost push or a deaf subscription lasts.
	resubscribeInterval = 5 * time.Second

	// distrustPeriod is how long an instance may be absent after an outage before
	// it counts as gone. A restarted Nacos lists only those that have registered
	// again, and the SDKs back off for up to 5 s between attempts.
	distrustPeriod = 15 * time.Second
)

// Instance is one member of a service.
type Instance struct {
	IP       string
	Port     int
	Weight   float64
	Metadata map[string]string
}

// WatchService follows a service, named "name" or "GROUP@@name", until ctx ends,
// and then returns nil. It returns an error at once for an illegal name, and
// when the client is closed.
//
// fn is called from this goroutine: at once, and whenever the list or the error
// changes. The list is fn's to keep. It holds the instances that are healthy,
// enabled and of positive weight, sorted by IP and port. When Nacos says that
// there is none, the error wraps ErrNoInstance. While Nacos is away (the error
// wraps ErrUnreachable) or refuses, the list is the last good one. For 15 s after
// an outage, an instance that is merely absent stays in the list.
func (c *Client) WatchService(ctx context.Context, service string, fn func(instances []Instance, err error)) error {
	key, err := serviceKey(service)
	if err != nil {
		return err
	}
	w := &serviceWatch{client: c, key: key, report: fn}
	_, w.epoch = c.link.state()
	return c.watch(ctx, &c.services, key, c.driver.Unsubscribe, w.look)
}

const maxServices = 10_000

// Services returns the sorted names of a group's services, as [Client.WatchService] takes them. An empty group means
// DEFAULT_GROUP. Nacos goes on listing a service for a while after its last instance has gone. It fails if there are
// more than 10,000.
func (c *Client) Services(ctx context.Context, group string) (names []string, err error) {
	group = cmp.Or(group, defaultGroup)
	if err = checkGroup(group); err != nil {
		return nil, err
	}
	err = c.call(ctx, func(ctx context.Context) (err error) {
		names, err = c.driver.Services(ctx, group, maxServices+1)
		return err
	})
	if err == nil && len(names) > maxServices {
		err = fmt.Errorf("there are more than %d", maxServices)
	}
	if err != nil {
		return nil, fmt.Errorf("listing the services of group %q: %w", group, err)
	}
	for i := 0; i < len(names) && group != defaultGroup; i++ {
		names[i] = group + "@@" + names[i]
	}
	slices.Sort(names)
	return names, nil
}

type serviceWatch struct {
	client *Client
	key    nacosdriver.Key
	report func([]Instance, error)

	reported  bool
	instances []Instance
	err       error
	epoch     int // the link's, at the last answer
	trustFrom time.Time
}

// look asks Nacos for the list. A push only prompts this, so that pushes and
// answers cannot overtake each other.
func (w *serviceWatch) look(ctx context.Context) (pause time.Duration) {
	var listed []nacosdriver.Instance
	err := w.client.call(ctx, func(ctx context.Context) (err error) {
		listed, err = w.client.driver.Subscribe(ctx, w.key)
		return err
	})
	if ctx.Err() != nil {
		return 0
	}
	if err != nil {
		w.update(w.instances, fmt.Errorf("listing service %q: %w", w.key.Name, err))
		return pollInterval
	}

	if _, epoch := w.client.link.state(); epoch != w.epoch || errors.Is(w.err, ErrUnreachable) {
		w.epoch, w.trustFrom = epoch, time.Now().Add(distrustPeriod)
	}
	instances := usable(listed)
	pause = resubscribeInterval
	if left := time.Until(w.trustFrom); left > 0 {
		instances = append(instances, absent(w.instances, listed)...)
		pause = min(pause, left)
	}
	slices.SortFunc(instances, func(a, b Instance) int {
		return cmp.Or(cmp.Compare(a.IP, b.IP), cmp.Compare(a.Port, b.Port))
	})
	// One address may be listed under several of Nacos's clusters.
	instances = slices.CompactFunc(instances, func(a, b Instance) bool { return a.IP == b.IP && a.Port == b.Port })
	if len(instances) == 0 {
		err = w.noInstance(len(listed))
	}
	w.update(instances, err)
	return pause
}

func (w *serviceWatch) update(instances []Instance, err error) {
	same := w.reported && sameState(w.err, err) && slices.EqualFunc(w.instances, instances, func(a, b Instance) bool {
		return a.IP == b.IP && a.Port == b.Port && a.Weight == b.Weight && maps.Equal(a.Metadata, b.Metadata)
	})
	w.reported, w.instances, w.err = true, instances, err
	if same {
		return
	}
	copied := slices.Clone(instances)
	for i := range copied {
		copied[i].Metadata = maps.Clone(copied[i].Metadata)
	}
	w.report(copied, err)
}

func (w *serviceWatch) noInstance(filtered int) error {
	namespace := w.client.namespace
	cause := "check that one is running and not taken offline, the service's spelling and group" + namespace.advice()
	if filtered > 0 {
		cause = fmt.Sprintf("%d registered, but unhealthy, disabled or of weight 0", filtered)
	}
	return fmt.Errorf("service %q has %w in Nacos (group %s, namespace %s): %s",
		w.key.Name, ErrNoInstance, w.key.Group, namespace, cause)
}

func usable(listed []nacosdriver.Instance) []Instance {
	var instances []Instance
	for _, in := range listed {
		if in.Healthy && in.Enabled && in.Weight > 0 {
			instances = append(instances, Instance{IP: in.IP, Port: in.Port, Weight: in.Weight, Metadata: in.Metadata})
		}
	}
	return instances
}

// absent returns the known instances that Nacos does not mention at all. One that
// it lists as unusable has registered again, and is believed.
func absent(known []Instance, listed []nacosdriver.Instance) []Instance {
	return slices.DeleteFunc(slices.Clone(known), func(k Instance) bool {
		return slices.ContainsFunc(listed, func(l nacosdriver.Instance) bool { return l.IP == k.IP && l.Port == k.Port })
	})
}
