package nacostest

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/base/nacosdriver"
)

// conn is one client's driver. The server's mutex guards it.
type conn struct {
	server      *Server
	events      nacosdriver.Events
	cut, closed bool
	// stale, if set, is the copy that this client's node serves. beta has the configs that only this client is given.
	stale, beta map[nacosdriver.Key]nacosdriver.Config
	moves       int

	listening  map[nacosdriver.Key]bool
	subscribed map[nacosdriver.Key]bool
	registered map[nacosdriver.Key]nacosdriver.Instance
}

func (c *conn) live() bool { return !c.server.stopped && !c.cut && !c.closed }

func (c *conn) forget() {
	c.listening = map[nacosdriver.Key]bool{}
	c.subscribed = map[nacosdriver.Key]bool{}
	c.registered = map[nacosdriver.Key]nacosdriver.Instance{}
}

// serve runs a request on the server, if it gets there.
func (c *conn) serve(ctx context.Context, request func(s *Server)) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	if !c.live() {
		return fmt.Errorf("%w: the fake is stopped or cut off", nacosdriver.ErrUnreachable)
	}
	request(c.server)
	return nil
}

func (c *conn) Open(ctx context.Context) error { return c.Ping(ctx) }
func (c *conn) Ping(ctx context.Context) error { return c.serve(ctx, func(*Server) {}) }
func (c *conn) Close()                         { c.server.rewire(func() { c.closed = true }) }
func (c *conn) LocalIP() string                { return "127.0.0.1" }

func (c *conn) LeaveNode() {
	_ = c.serve(context.Background(), func(*Server) { c.moves++ })
}

func (c *conn) LoginTrouble() (err error) {
	_ = c.serve(context.Background(), func(s *Server) { err = s.loginTrouble })
	return err
}

func (c *conn) served(key nacosdriver.Key) nacosdriver.Config {
	if beta, ok := c.beta[key]; ok {
		return beta
	}
	if c.stale != nil {
		return c.stale[key]
	}
	return c.server.served(key)
}

func (c *conn) GetConfig(ctx context.Context, key nacosdriver.Key) (config nacosdriver.Config, err error) {
	err = c.serve(ctx, func(s *Server) {
		s.downloads++
		config = c.served(key)
	})
	config.Content = bytes.Clone(config.Content)
	return config, err
}

func (c *conn) StoredConfig(ctx context.Context, key nacosdriver.Key) (config nacosdriver.Config, err error) {
	var hidden bool
	if err = c.serve(ctx, func(s *Server) { config, hidden = s.configs[key], s.noRecords }); hidden {
		return nacosdriver.Config{}, errHidden
	}
	config.Content = bytes.Clone(config.Content)
	return config, err
}

func (c *conn) Listen(ctx context.Context, digests map[nacosdriver.Key]string) (changed []nacosdriver.Key, err error) {
	err = c.serve(ctx, func(*Server) {
		for key, digest := range digests {
			c.listening[key] = true
			if nacosdriver.Digest(c.served(key).Content) != digest {
				changed = append(changed, key)
			}
		}
	})
	return changed, err
}

func (c *conn) Unlisten(ctx context.Context, keys ...nacosdriver.Key) error {
	return c.serve(ctx, func(*Server) {
		for _, key := range keys {
			delete(c.listening, key)
		}
	})
}

// SearchConfigs matches as loosely as a Nacos on MySQL does.
func (c *conn) SearchConfigs(ctx context.Context, group, prefix string) (found []nacosdriver.Listed, err error) {
	pattern := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(group+"/"+prefix), "_", "."))
	err = c.serve(ctx, func(s *Server) {
		for key, config := range s.configs {
			if !s.blind && pattern.MatchString(key.Group+"/"+key.Name) {
				found = append(found, nacosdriver.Listed{Key: key, Digest: nacosdriver.Digest(config.Content)})
			}
		}
	})
	return found, err
}

func (c *conn) CountConfigs(ctx context.Context, group, prefix string) (int, error) {
	found, err := c.SearchConfigs(ctx, group, prefix)
	return len(found), err
}

func (c *conn) Publish(ctx context.Context, key nacosdriver.Key, content []byte) error {
	return c.serve(ctx, func(s *Server) { s.store(key, content) })
}

func (c *conn) Subscribe(ctx context.Context, service nacosdriver.Key) (instances []nacosdriver.Instance, err error) {
	err = c.serve(ctx, func(s *Server) {
		c.subscribed[service] = true
		instances = slices.Clone(s.foreign[service])
		for _, other := range s.conns {
			if instance, ok := other.registered[service]; ok {
				instances = append(instances, instance)
			}
		}
	})
	return instances, err
}

func (c *conn) Unsubscribe(ctx context.Context, service nacosdriver.Key) error {
	return c.serve(ctx, func(*Server) { delete(c.subscribed, service) })
}

func (c *conn) Services(ctx context.Context, group string, limit int) (names []string, err error) {
	err = c.serve(ctx, func(s *Server) {
		keys := slices.Collect(maps.Keys(s.foreign))
		for _, other := range s.conns {
			keys = slices.AppendSeq(keys, maps.Keys(other.registered))
		}
		for _, key := range keys {
			if key.Group == group && len(names) < limit && !slices.Contains(names, key.Name) {
				names = append(names, key.Name)
			}
		}
	})
	return names, err
}

func (c *conn) Register(ctx context.Context, service nacosdriver.Key, instance nacosdriver.Instance) error {
	return c.serve(ctx, func(s *Server) {
		c.registered[service] = instance
		s.pushService(service)
	})
}

func (c *conn) Deregister(ctx context.Context, service nacosdriver.Key, _ nacosdriver.Instance) error {
	return c.serve(ctx, func(s *Server) {
		delete(c.registered, service)
		s.pushService(service)
	})
}
