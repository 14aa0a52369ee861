//go:build integration

package sqlstore

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

// The DSN and the pool are as gorm makes them. A stall, or the lease's own statements, can spoil any one measurement.
func TestWhatARunCostsTheDatabase(t *testing.T) {
	const slots = 4 // more than the pool keeps idle
	var meters sync.Map
	metered := engines{}
	for _, server := range testservers.MySQLs(t) {
		metered[server.Name] = func(t testing.TB) gorm.Dialector {
			dsn := server.Create(t)
			meter := testservers.NewMeter(t, testservers.AddrOf(dsn), time.Millisecond)
			meters.Store(t.Name(), meter)
			return server.Dialector(testservers.Via(dsn, meter.Addr))
		}
	}
	metered.run(t, func(f *fixture) {
		found, _ := meters.Load(f.Name())
		l, meter := f.open(ledger.Config{}), found.(*testservers.Meter)
		costsAtMost := func(runs int, roundTrips int64) bool {
			time.Sleep(100 * time.Millisecond) // as between one second's runs and the next's
			trips, connections := meter.RoundTrips.Load(), meter.Connections.Load()
			var working errgroup.Group
			taken := make(chan struct{}, slots)
			for i := range runs {
				working.Go(func() error {
					a, answer, err := f.tryClaim(l, dueRun(fmt.Sprint("task", i), time.Minute))
					if a != nil {
						taken <- struct{}{}
						answer = a.Transact(paying("paid"))
						<-taken
					}
					if answer.Status != protocol.StatusSuccess {
						return fmt.Errorf("%+v: %w", answer, err)
					}
					return nil
				})
			}
			err := working.Wait()
			trips, connections = meter.RoundTrips.Load()-trips, meter.Connections.Load()-connections
			f.Logf("%d runs: %d round trips and %d new connections; %v", runs, trips, connections, err)
			return err == nil && trips <= roundTrips*int64(runs) && connections == 0
		}
		f.eventually("a burst to cost 5 round trips a run", func() bool { return costsAtMost(24, 5) })
		f.eventually("a lone run to cost 10", func() bool { return costsAtMost(1, 10) })
	})
}
