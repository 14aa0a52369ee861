// Package nacostest is an in-memory Nacos with one namespace, under real
// nacos.Clients. It has none of the SDK's data races, and works inside
// testing/synctest. It imports pkg/nacos and internal/base/nacosdriver.
package nacostest

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/pkg/nacos"
)

// Server is the fake. As in Nacos, configs outlive a restart, while
// registrations, subscriptions and listeners end with their connection.
type Server struct {
	mu        sync.Mutex
	stopped   bool
	muted     bool
	blind     bool
	downloads int
	configs   map[nacosdriver.Key]nacosdriver.Config
	swaps
	versions
	foreign  map[nacosdriver.Key][]nacosdriver.Instance
	conns    []*conn
	byClient map[*nacos.Client]*conn
}

// New returns a running, empty server.
func New(t testing.TB) *Server {
	s := &Server{
		configs:  map[nacosdriver.Key]nacosdriver.Config{},
		foreign:  map[nacosdriver.Key][]nacosdriver.Instance{},
		byClient: map[*nacos.Client]*conn{},
	}
	t.Cleanup(s.Stop)
	return s
}

// Client returns a new client, which is closed when the test ends. It has
// AllowOffline set, so it may be made while the server is stopped.
func (s *Server) Client(t testing.TB) *nacos.Client {
	t.Helper()
	client, err := s.Connect(t, nacos.Config{AllowOffline: true})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// Connect is Client with a config of the caller's, whose Addr is ignored.
func (s *Server) Connect(t testing.TB, config nacos.Config) (*nacos.Client, error) {
	c := &conn{server: s}
	c.forget()
	ctx := nacosdriver.WithFactory(context.Background(), func(events nacosdriver.Events) nacosdriver.Driver {
		s.mu.Lock()
		defer s.mu.Unlock()
		c.events = events
		s.conns = append(s.conns, c)
		return c
	})
	config.Addr = "nacos.test:8848"
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	client, err := nacos.Connect(ctx, config)
	if err != nil {
		return nil, err
	}
	t.Cleanup(func() { _ = client.Close() })
	s.change(func() { s.byClient[client] = c })
	return client, nil
}

// Stop begins an outage.
func (s *Server) Stop() { s.rewire(func() { s.stopped = true }) }

// Start ends an outage.
func (s *Server) Start() { s.rewire(func() { s.stopped = false }) }

// Cut breaks one client's connection. The others see its instances leave at once.
func (s *Server) Cut(client *nacos.Client) { s.rewire(func() { s.byClient[client].cut = true }) }

// Heal lets a client that was cut off connect again.
func (s *Server) Heal(client *nacos.Client) { s.rewire(func() { s.byClient[client].cut = false }) }

func (s *Server) change(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
}

// rewire applies a change, and then breaks or restores the connections it affects.
func (s *Server) rewire(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	was := make([]bool, len(s.conns))
	for i, c := range s.conns {
		was[i] = c.live()
	}
	change()
	for i, c := range s.conns {
		switch {
		case was[i] && !c.live():
			for service := range c.registered {
				s.pushService(service)
			}
			c.forget()
		case !was[i] && c.live():
			c.events.Reconnected()
		}
	}
}

// Mute loses every push from now on, so that only polling finds a change.
func (s *Server) Mute() { s.change(func() { s.muted = true }) }

// Blind makes every search from now on miss every config, as a racing page misses one.
func (s *Server) Blind() { s.change(func() { s.blind = true }) }

// Listeners counts the configs for which the clients have asked for pushes.
func (s *Server) Listeners() (count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, c := range s.conns {
		count += len(c.listening)
	}
	return count
}

// Delete removes a config. An empty group means DEFAULT_GROUP.
func (s *Server) Delete(group, dataID string) {
	s.change(func() { s.store(newKey(group, dataID), nil) })
}

// SetInstances replaces the instances of a service in DEFAULT_GROUP that belong
// to no client here. Unlike a client's, they may be unhealthy or disabled.
func (s *Server) SetInstances(service string, instances ...nacosdriver.Instance) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := newKey("", service)
	s.foreign[key] = instances
	s.pushService(key)
}

// Downloads counts the requests for a config's content.
func (s *Server) Downloads() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.downloads
}

func newKey(group, name string) nacosdriver.Key {
	return nacosdriver.Key{Group: cmp.Or(group, "DEFAULT_GROUP"), Name: name}
}

func (s *Server) pushConfig(key nacosdriver.Key) {
	for _, c := range s.conns {
		if !s.muted && c.live() && c.listening[key] {
			c.events.ConfigChanged(key)
		}
	}
}

func (s *Server) pushService(service nacosdriver.Key) {
	for _, c := range s.conns {
		if !s.muted && c.live() && c.subscribed[service] {
			c.events.ServiceChanged(service)
		}
	}
}
