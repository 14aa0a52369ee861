package dispatcher

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/cenkalti/backoff/v7"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/pkg/nacos"
)

// The keys of a dispatcher's Nacos metadata.
const (
	metadataID         = "nacron.id"
	metadataLists      = "nacron.lists"
	metadataChecksum   = "nacron.checksum"
	metadataZone       = "nacron.zone"
	metadataStarted    = "nacron.started"
	metadataServes     = "nacron.serves"
	metadataServesOnly = "nacron.servesOnly"
	metadataBeat       = "nacron.beat"
	metadataPulse      = "nacron.pulse"
	metadataTagPrefix  = "tag."
)

// maxMetadataBytes is for all keys and values together. Nacos 3 refuses more than about this.
const maxMetadataBytes = 1000

func metadataOf(p monitor.Peer) map[string]string {
	metadata := map[string]string{metadataID: p.ID, metadataLists: strings.Join(p.Lists, ","), metadataZone: p.Zone,
		metadataStarted: strconv.FormatInt(p.StartedAt, 10), metadataChecksum: p.Checksum}
	if p.Beat != 0 {
		metadata[metadataBeat] = strconv.FormatInt(p.Beat, 36)
	}
	if p.Pulse != 0 {
		metadata[metadataPulse] = strconv.FormatInt(p.Pulse, 36)
	}
	if p.Serves != "" {
		metadata[metadataServes], metadata[metadataServesOnly] = p.Serves, strconv.FormatBool(p.ServesOnly)
	}
	for key, value := range p.Tags {
		metadata[metadataTagPrefix+key] = value
	}
	return metadata
}

func peerOf(metadata map[string]string) planner.Peer {
	p := planner.Peer{ID: metadata[metadataID], Zone: metadata[metadataZone], Lists: strings.Split(metadata[metadataLists], ","),
		Serves: metadata[metadataServes], ServesOnly: metadata[metadataServesOnly] == "true", Tags: map[string]string{}}
	p.StartedAt, _ = strconv.ParseInt(metadata[metadataStarted], 10, 64) // 0 for a stranger
	p.Beat, _ = strconv.ParseInt(metadata[metadataBeat], 36, 64)
	for key, value := range metadata {
		if key, ok := strings.CutPrefix(key, metadataTagPrefix); ok {
			p.Tags[key] = value
		}
	}
	return p
}

func checkMetadata(p monitor.Peer) error {
	size := 0
	p.Beat, p.Pulse = math.MaxInt32, math.MaxInt32
	for key, value := range metadataOf(p) {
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
			peer := peerOf(in.Metadata)
			pulse, _ := strconv.ParseInt(in.Metadata[metadataPulse], 36, 64) // 0 for an earlier release
			all = append(all, monitor.Peer{Peer: peer, Checksum: in.Metadata[metadataChecksum], Pulse: pulse})
			if !slices.ContainsFunc(peer.Lists, func(key string) bool { return slices.Contains(d.self.Lists, key) }) {
				continue
			}
			if slices.Equal(peer.Lists, d.self.Lists) && in.Metadata[metadataChecksum] != d.Status().Checksum {
				peer.Beat = 0 // it cannot stand by for a task that its version lacks
			}
			peers = append(peers, peer)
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
			deregister, err = d.cfg.Nacos.Register(ctx, d.peerService(), nacos.Instance{Port: port, Metadata: metadataOf(self)})
		} else {
			err = d.cfg.Nacos.SetMetadata(ctx, d.peerService(), metadataOf(self))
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
