package dispatcher

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/nacron/nacron/internal/dispatch/planner"
	"github.com/nacron/nacron/internal/ops/monitor"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
)

func listedPeers(t *testing.T, server *nacostest.Server) (peers []planner.Peer) {
	t.Helper()
	settle()
	ctx, done := context.WithCancel(t.Context())
	defer done()
	err := server.Client(t).WatchService(ctx, "nacron-dispatcher.test", func(instances []nacos.Instance, _ error) {
		for _, in := range instances {
			peers = append(peers, monitor.PeerOf(in.Metadata).Peer)
		}
		done()
	})
	if err != nil {
		t.Fatal(err)
	}
	return peers
}

func checkPeers(t *testing.T, server *nacostest.Server, want ...*running) {
	t.Helper()
	var listed, wanted []string
	for _, peer := range listedPeers(t, server) {
		listed = append(listed, peer.ID)
	}
	for _, d := range want {
		wanted = append(wanted, d.self.ID)
	}
	slices.Sort(listed)
	slices.Sort(wanted)
	if !slices.Equal(listed, wanted) {
		t.Fatalf("Nacos lists %v, want %v", listed, wanted)
	}
}

func TestDispatchersAreListedWhileTheyHoldAList(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		a, b := start(t, Config{Nacos: server.Client(t)}), start(t, Config{Nacos: server.Client(t)})
		checkPeers(t, server) // the others must not count on one that has no list

		publish(t, server, taskList("taskId: one"))
		checkPeers(t, server, a, b)

		server.Stop()
		settle()
		server.Start()
		checkPeers(t, server, a, b)

		a.stop() // its Nacos client stays open, as a host's would
		checkPeers(t, server, b)
	})
}

// ledgerAway answers what a dispatcher asks of its own service, even if that has no task.
type ledgerAway struct{ wire.Executor }

func (ledgerAway) Info(context.Context) (wire.Info, error) { return wire.Info{}, nil }

func (ledgerAway) Sync(context.Context, wire.Sync) (wire.SyncAnswer, error) {
	return wire.SyncAnswer{}, errors.New("the database is away")
}

func TestEntryNamesTheListsHeldAndTheLocalExecutor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		d := start(t, Config{Nacos: server.Client(t), DataIDs: []string{teamID},
			Local: wire.NewLocal(wire.InProcess{Env: "test", Service: "shop", Routes: ledgerAway{},
				Tags: map[string]string{"zone": "east", "nacron.id": "not its ID"}})})
		want := d.self
		want.Lists = nil
		for _, id := range []string{teamID, dataID} {
			publishAs(t, server, "", id, "tasks: []")
			want.Lists = slices.Insert(want.Lists, 0, planner.ListKey("DEFAULT_GROUP/"+id))
			if got := listedPeers(t, server); !reflect.DeepEqual(got, []planner.Peer{want}) {
				t.Errorf("Nacos lists %+v, want %+v", got, want)
			}
		}
	})
}

func TestSecondDispatcherOnOneClientIsListedWhenTheFirstStops(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		client := server.Client(t)
		publish(t, server, taskList("taskId: one"))
		first := start(t, Config{Nacos: client})
		checkPeers(t, server, first)

		second := start(t, Config{Nacos: client})
		second.awaitLog("could not register as a dispatcher", "connect a second client")
		first.stop()
		checkPeers(t, server, second)
	})
}

func TestDispatchersInDifferentZonesWarn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server := nacostest.New(t)
		publish(t, server, taskList("taskId: one"))
		here := start(t, Config{Nacos: server.Client(t), Zone: time.UTC})
		start(t, Config{Nacos: server.Client(t), Zone: time.FixedZone("another name", 0)})
		settle()
		if here.count("different time zones") != 0 {
			t.Error("two names for one zone are taken for two zones")
		}
		start(t, Config{Nacos: server.Client(t), Zone: time.FixedZone("", 8*3600)})
		here.awaitLog("different time zones", "+08:00")
	})
}
