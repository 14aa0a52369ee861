package nacostest

import (
	"fmt"
	"maps"
	"time"

	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/pkg/nacos"
)

// versions is what a server needs to disagree with itself, as the nodes of a cluster do.
type versions struct {
	clockOffset  time.Duration
	loginTrouble error
}

// stamp is to the second, as with Nacos on MySQL.
func (v *versions) stamp() int64 { return time.Now().Add(v.clockOffset).Unix() * 1000 }

// SetClock makes the server's clock differ from the machine's.
func (s *Server) SetClock(offset time.Duration) { s.change(func() { s.clockOffset = offset }) }

// Node is a node that has lost the database, and serves the configs that it had then.
type Node map[nacosdriver.Key]nacosdriver.Config

// StaleNode returns a node that loses the database now.
func (s *Server) StaleNode() Node {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.configs)
}

// Move reconnects a client to a stale node, or with nil to a sound one.
func (s *Server) Move(client *nacos.Client, to Node) {
	s.rewire(func() { s.byClient[client].cut, s.byClient[client].stale = true, to })
	s.Heal(client)
}

// Leaves counts how often a client has asked for another node.
func (s *Server) Leaves(client *nacos.Client) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.byClient[client].moves
}

// Beta gives one client another content for a config, or with none stops that.
func (s *Server) Beta(client *nacos.Client, group, dataID, content string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	c := s.byClient[client]
	if c.beta = nil; content != "" {
		c.beta = Node{newKey(group, dataID): {Content: []byte(content), StoredAt: s.stamp(), Beta: true}}
	}
}

// ChangePassword leaves the clients with tokens that still work, and that they cannot renew.
func (s *Server) ChangePassword() {
	s.change(func() { s.loginTrouble = fmt.Errorf("%w: wrong username or password", nacos.ErrLogin) })
}
