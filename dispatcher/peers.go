package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/pkg/nacos"
)

// maxMetadataBytes is for all keys and values together. Nacos 3 refuses more than about this.
const maxMetadataBytes = 1000

func checkMetadata(p monitor.Peer) error {
	size := 0
	p.Beat, p.Pulse = math.MaxInt32, math.MaxInt32
	for key, value := range p.Metadata() {
		size += len(key) + len(value)
	}
	if size > maxMetadataBytes {
		return fmt.Errorf("its Nacos metadata would have %d bytes, and Nacos takes %d: use fewer or shorter tags, or fewer data IDs (8 bytes each)",
			size, maxMetadataBytes)
	}
	return nil
}

func listKeys(names []string) (keys []string) {
	for _, name := range names {
		keys = append(keys, planner.ListKey(name))
	}
	return keys
}

func (d *Dispatcher) peerService() string { return "nacron-dispatcher." + d.cfg.Env }

// watchPeers closes known once the planner has been told of the other dispatchers, or that they cannot be known.
func (d *Dispatcher) watchPeers(ctx context.Context, known chan<- struct{}) {
	told := sync.OnceFunc(func() { close(known) })
	defer told()
	var warned bool
	_ = d.cfg.Nacos.WatchService(ctx, d.peerService(), func(listed []nacos.Instance, err error) { // a closed client ends followLists too
		var peers []planner.Peer
		var all []monitor.Peer
		for _, in := range listed {
			peer := monitor.PeerOf(in.Metadata)
			all = append(all, peer)
			if !slices.ContainsFunc(peer.Lists, func(key string) bool { return slices.Contains(d.self.Lists, key) }) {
				continue
			}
			if slices.Equal(peer.Lists, d.self.Lists) && peer.Checksum != d.Status().Checksum {
				peer.Beat = 0 // it cannot stand by for a task that its version lacks
			}
			peers = append(peers, peer.Peer)
			if peer.Zone != d.self.Zone && !warned {
				warned = true
				d.log.Warn("dispatchers are in different time zones: a new task that names no timezone may get any of them",
					"here", d.self.Zone, "there", peer.Zone)
			}
		}
		if errors.Is(err, nacos.ErrNoInstance) {
			err = nil
		}
		d.monitor.Peers.Set(all, err)
		d.post(ctx, func() { d.planner.SetPeers(peers, err != nil) })
		told()
	})
}

// announce lists this dispatcher, with the lists that it holds, until ctx ends. Unlisted it still works: the others
// just do not count on it.
func (d *Dispatcher) announce(ctx context.Context, adverts <-chan monitor.Peer) {
	// Nothing listens on the port. Nacos keys entries by address, and a host may have several dispatchers.
	port := 1 + rand.IntN(65535)
	var self monitor.Peer
	var beat, pulse int64
	pulses := time.NewTicker(monitor.PulseEvery)
	defer pulses.Stop()
	var deregister func() error
	defer func() {
		if deregister != nil {
			_ = deregister() // the entry goes with the connection at the latest
		}
	}()
	var retry <-chan time.Time
	pauses := backoff.ExponentialBackOff{InitialInterval: time.Second, Multiplier: 2, MaxInterval: time.Minute}
	for {
		select {
		case <-ctx.Done():
			return
		case <-retry:
		case self = <-adverts:
		case beat = <-d.beats:
			if deregister == nil {
				continue
			}
			pulses.Reset(monitor.PulseEvery * 3 / 2) // one write does for both
		case <-pulses.C:
			if pulses.Reset(monitor.PulseEvery); !d.monitor.Peers.Pulses() || deregister == nil {
				continue
			}
		}
		pulse++
		self.Beat, self.Pulse = beat, pulse
		var err error
		if deregister == nil {
			deregister, err = d.cfg.Nacos.Register(ctx, d.peerService(), nacos.Instance{Port: port, Metadata: self.Metadata()})
		} else {
			err = d.cfg.Nacos.SetMetadata(ctx, d.peerService(), self.Metadata())
		}
		if retry = nil; err == nil {
			continue
		}
		if ctx.Err() == nil {
			d.log.Warn("could not register as a dispatcher, so the others do not share tasks with this one", "error", err)
		}
		retry = time.After(pauses.NextBackOff())
	}
}
