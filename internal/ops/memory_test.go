package ops_test

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/simtime"
	"github.com/nacron/nacron/internal/testkit/testinput"
)

// Go's heap grows to twice what is live, so each byte here is 0.2 MB for a dispatcher with 100,000 tasks.
func TestWhatADispatcherHoldsForATask(t *testing.T) {
	const n = 2000
	for name, c := range map[string]struct {
		entry   func(i int) string
		watched bool
		most    int
	}{
		"alike": {most: 1020, entry: func(i int) string { return fmt.Sprintf("taskId: task-%06d, cron: '0 0 0 1 1 ? 2099'", i) }},
		"varied, with a console": {most: 1520, watched: true, entry: func(i int) string {
			return fmt.Sprintf("taskId: settle-%06d, name: Settle shop %[1]d, owner: team-%d, retryCount: %d, cron: '0 %d %d * * ?', params: {shop: %[1]d}",
				i, i%7, i%3, i%60, 2+i/60%4)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			simtime.TestAlone(t, func(t *testing.T) {
				entries := make([]string, n)
				for i := range entries {
					entries[i] = c.entry(i)
				}
				s := newSite(t, entries...)
				s.executor("shop", s.db)
				stop := s.bareDispatcher(c.watched)
				simtime.Eventually(t, "the ledger has the tasks", func() bool {
					var known int64
					return s.db.Table("nacron_task").Where("revision > 0 AND source <> ''").Count(&known).Error == nil && known == n
				})
				time.Sleep(70 * time.Second) // in which the list is read again
				running := testinput.LiveBytes()
				stop()
				if held := (running - testinput.LiveBytes()) / n; held > c.most || held < c.most/2 {
					t.Errorf("a task takes %d bytes, want a little under %d", held, c.most)
				}
			})
		})
	}
}

// bareDispatcher starts one that nothing refers to once it is stopped.
func (s *site) bareDispatcher(watched bool) (stop func()) {
	cfg := dispatcher.Config{Env: "test", Secret: secret, Nacos: s.nacos.Client(s.t), Zone: time.UTC, Logger: slog.New(slog.DiscardHandler)}
	return background(s.t, func(ctx context.Context) error {
		d, err := dispatcher.New(cfg)
		if err == nil && watched {
			_, err = d.Console(dispatcher.ConsoleConfig{User: func(*http.Request) (string, bool) { return "ann", false }})
		}
		if err != nil {
			return err
		}
		return d.Run(ctx)
	})
}
