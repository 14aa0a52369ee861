package nacostest

import (
	"bytes"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/nacosdriver"
)

// conn is one client's driver. The server's mutex guards it.
type conn struct {
	server      *Server
	events      nacosdriver.Events
	cut, closed bool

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

func (c *conn) GetConfig(ctx context.Context, key nacosdriver.Key) (content []byte, err error) {
	err = c.serve(ctx, func(s *Server) {
		s.downloads++
		content = bytes.Clone(s.served(key))
	})
	return content, err
}

func (c *conn) Listen(ctx context.Context, digests map[nacosdriver.Key]string) (changed []nacosdriver.Key, err error) {
	err = c.serve(ctx, func(s *Server) {
		for key, digest := range digests {
			c.listening[key] = true
			if nacosdriver.Digest(s.served(key)) != digest {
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
func (c *conn) SearchConfigs(ctx context.Context, group, prefix string) (found []nacosdriver.Key, err error) {
	pattern := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(group+"/"+prefix), "_", "."))
	err = c.serve(ctx, func(s *Server) {
		for key := range s.configs {
			if !s.blind && pattern.MatchString(key.Group+"/"+key.Name) {
				found = append(found, key)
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
