package dispatcher

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/nacron/nacron/internal/planner"
	"github.com/nacron/nacron/pkg/nacos"
)

// The keys of a dispatcher's Nacos metadata.
const (
	metadataID      = "nacron.id"
	metadataList    = "nacron.list"
	metadataZone    = "nacron.zone"
	metadataStarted = "nacron.started"
)

func (d *Dispatcher) peerService() string { return "nacron-dispatcher." + d.cfg.Env }

// watchPeers closes known once the planner has been told of the other dispatchers, or that they cannot be known.
func (d *Dispatcher) watchPeers(ctx context.Context, known chan<- struct{}) {
	told := sync.OnceFunc(func() { close(known) })
	defer told()
	var warned bool
	_ = d.cfg.Nacos.WatchService(ctx, d.peerService(), func(listed []nacos.Instance, err error) { // a closed client ends followList too
		var peers []planner.Peer
		for _, in := range listed {
			if in.Metadata[metadataList] != d.cfg.listName() {
				continue
			}
			startedAt, _ := strconv.ParseInt(in.Metadata[metadataStarted], 10, 64) // 0 for a stranger
			peers = append(peers, planner.Peer{ID: in.Metadata[metadataID], Zone: in.Metadata[metadataZone], StartedAt: startedAt,
				Lists: []string{planner.ListKey(d.cfg.listName())}})
			if zone := in.Metadata[metadataZone]; zone != d.self.Zone && !warned {
				warned = true
				d.log.Warn("dispatchers are in different time zones: only those in the oldest one's take the tasks that name no timezone",
					"here", d.self.Zone, "there", zone)
			}
		}
		isolated := err != nil && !errors.Is(err, nacos.ErrNoInstance)
		d.post(ctx, func() { d.planner.SetPeers(peers, isolated) })
		told()
	})
}

// announce lists this dispatcher until ctx ends. Unlisted it still works: the others just do not count on it.
func (d *Dispatcher) announce(ctx context.Context) {
	// Nothing listens on the port. Nacos keys entries by address, and a host may have several dispatchers.
	self := nacos.Instance{Port: 1 + rand.IntN(65535), Metadata: map[string]string{
		metadataID: d.self.ID, metadataList: d.cfg.listName(), metadataZone: d.self.Zone,
		metadataStarted: strconv.FormatInt(d.self.StartedAt, 10),
	}}
	for pause := time.Second; ; pause = min(2*pause, time.Minute) {
		deregister, err := d.cfg.Nacos.Register(ctx, d.peerService(), self)
		if err == nil {
			<-ctx.Done()
			_ = deregister() // the entry goes with the connection at the latest
			return
		}
		if ctx.Err() == nil {
			d.log.Warn("could not register as a dispatcher, so the others do not share tasks with this one", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}
