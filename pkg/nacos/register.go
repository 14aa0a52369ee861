package nacos

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

const (
	// renewInterval heals a registration that was lost with no sign of an outage.
	// Each renewal makes Nacos push to every subscriber, so it is rare.
	renewInterval = time.Minute

	maxWeight = 10000 // Nacos's limit
)

// registry holds what Nacos should list for this client.
type registry struct {
	wake chan struct{}
	// turn is held across requests, so that a renewal cannot follow a withdrawal.
	// It guards entries, and is no mutex so that waiting for it can be cancelled.
	turn    *semaphore.Weighted
	entries map[nacosdriver.Key]*registration
}

type registration struct {
	instance  nacosdriver.Instance
	withdrawn bool      // the entry stays until Nacos has been told
	epoch     int       // the link's, when Nacos last agreed
	due       time.Time // when to tell Nacos again
	err       error     // of the last attempt
}

// Register lists an instance under a service, named "name" or "GROUP@@name", and
// keeps it listed across outages until deregister or Close is called. ctx bounds
// only the first attempt. An empty IP means LocalIP, and weight 0 means 1. Nacos
// allows a client one instance of each service.
//
// With AllowOffline, Register succeeds while Nacos is away. deregister always
// does, and Nacos is told when it is back. It may be called more than once.
func (c *Client) Register(ctx context.Context, service string, instance Instance) (deregister func() error, err error) {
	key, err := serviceKey(service)
	if err != nil {
		return nil, err
	}
	entry, err := c.newRegistration(instance)
	if err == nil {
		err = c.register(ctx, key, entry)
	}
	if err != nil {
		return nil, fmt.Errorf("registering in service %q: %w", service, err)
	}
	return sync.OnceValue(func() error {
		if err := c.deregister(key, entry); err != nil {
			return fmt.Errorf("deregistering from service %q: %w", service, err)
		}
		return nil
	}), nil
}

// SetMetadata replaces the metadata of the instance that this client has registered in a service. The instance stays
// listed throughout. While Nacos is away it succeeds, and Nacos is told when it is back; that also follows if ctx ends
// while Nacos is being asked. Metadata that Nacos refuses leaves the previous in place.
func (c *Client) SetMetadata(ctx context.Context, service string, metadata map[string]string) error {
	key, err := serviceKey(service)
	if err != nil {
		return err
	}
	if err := c.setMetadata(ctx, key, maps.Clone(metadata)); err != nil {
		return fmt.Errorf("setting the metadata in service %q: %w", service, err)
	}
	return nil
}

func (c *Client) setMetadata(ctx context.Context, key nacosdriver.Key, metadata map[string]string) error {
	r := c.registry
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	entry := r.entries[key]
	if entry == nil || entry.withdrawn {
		return errors.New("this client is not registered there")
	}
	previous := entry.instance.Metadata
	entry.instance.Metadata = metadata
	err := c.tell(ctx, key, entry)
	if errors.Is(err, ErrUnreachable) {
		return nil
	}
	if err != nil && ctx.Err() == nil {
		entry.instance.Metadata = previous
	}
	return err
}

func (c *Client) newRegistration(in Instance) (*registration, error) {
	if in.Port < 1 || in.Port > 65535 {
		return nil, fmt.Errorf("port %d is not between 1 and 65535", in.Port)
	}
	if !(in.Weight >= 0 && in.Weight <= maxWeight) {
		return nil, fmt.Errorf("weight %v is not between 0 and %d", in.Weight, maxWeight)
	}
	if in.IP == "" {
		in.IP = c.LocalIP()
	}
	return &registration{instance: nacosdriver.Instance{
		IP: in.IP, Port: in.Port, Weight: cmp.Or(in.Weight, 1), Metadata: maps.Clone(in.Metadata),
		Healthy: true, Enabled: true,
	}}, nil
}

func (c *Client) register(ctx context.Context, key nacosdriver.Key, entry *registration) error {
	r := c.registry
	if err := r.turn.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.turn.Release(1)
	old := r.entries[key]
	if old != nil && !old.withdrawn {
		return fmt.Errorf("this client is already registered there, as %s:%d, and Nacos allows a client "+
			"one instance of a service; connect a second client", old.instance.IP, old.instance.Port)
	}
	r.entries[key] = entry
	err := c.tell(ctx, key, entry)
	if err == nil || c.allowOffline && errors.Is(err, ErrUnreachable) {
		return nil
	}
	switch {
	case errors.Is(err, ErrUnreachable) || ctx.Err() != nil:
		entry.withdrawn = true // the request may have arrived all the same
	case old != nil:
		r.entries[key] = old // its withdrawal is still owed
	default:
		delete(r.entries, key)
	}
	return err
}

func (c *Client) deregister(key nacosdriver.Key, entry *registration) error {
	_ = c.registry.turn.Acquire(context.Background(), 1) // which does not end
	defer c.registry.turn.Release(1)
	entry.withdrawn = true
	if err := c.tell(c.life, key, entry); c.life.Err() == nil && !errors.Is(err, ErrUnreachable) {
		return err
	}
	return nil
}

// tell brings Nacos into line with one entry. The caller holds the turn.
func (c *Client) tell(ctx context.Context, key nacosdriver.Key, entry *registration) error {
	request := c.driver.Register
	if entry.withdrawn {
		request = c.driver.Deregister
	}
	_, entry.epoch = c.link.state()
	entry.err = c.call(ctx, func(ctx context.Context) error { return request(ctx, key, entry.instance) })
	switch {
	case entry.err != nil:
		entry.due = time.Time{}
	case entry.withdrawn:
		delete(c.registry.entries, key)
	default:
		entry.due = time.Now().Add(renewInterval)
	}
	return entry.err
}

// keepRegistered repeats what has failed, is due, or was said on an earlier connection.
func (c *Client) keepRegistered() {
	r := c.registry
	for wait(c.life, r.wake, pollInterval) && r.turn.Acquire(c.life, 1) == nil {
		for key, entry := range r.entries {
			if _, epoch := c.link.state(); epoch == entry.epoch && time.Now().Before(entry.due) {
				continue
			}
			previous := entry.err
			err := c.tell(c.life, key, entry)
			if err != nil && c.life.Err() == nil && !errors.Is(err, ErrUnreachable) && !sameState(previous, err) {
				c.log.Error("cannot update the registration in Nacos", "service", key.Name, "error", err)
			}
		}
		r.turn.Release(1)
	}
}
