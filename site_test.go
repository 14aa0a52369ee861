package nacron_test

import (
	"context"
	"testing"

	"gorm.io/gorm"

	"github.com/nacron/nacron"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

// site is one database and one Nacos with a task list.
type site struct {
	t     *testing.T
	db    *gorm.DB
	nacos *nacostest.Server
}

func newSite(t *testing.T, entries string) site {
	t.Parallel()
	db, remove := openShop()
	t.Cleanup(remove)
	s := site{t, db, nacostest.New(t)}
	list := "defaults: {executorService: shop, executorMethod: work}\ntasks: [" + entries + "]"
	if err := s.nacos.Client(t).Publish(t.Context(), "", "schedule-tasks-test.yaml", []byte(list)); err != nil {
		t.Fatal(err)
	}
	return s
}

// replica returns a running scheduler, and a channel with the runs that its handler starts.
func (s site) replica(cfg nacron.Config) (*nacron.Scheduler, <-chan nacron.Run) {
	s.t.Helper()
	scheduler, runs := s.scheduler(cfg), make(chan nacron.Run, 1000)
	scheduler.HandleWithoutTx("work", func(_ context.Context, run nacron.Run) error { runs <- run; return nil })
	s.t.Cleanup(runInBackground(scheduler))
	return scheduler, runs
}

func (s site) scheduler(cfg nacron.Config) *nacron.Scheduler {
	s.t.Helper()
	cfg.App, cfg.Env, cfg.DB, cfg.Logger = "shop", "test", s.db, quiet
	if cfg.Nacos == nil {
		cfg.Nacos = s.nacos.Client(s.t)
	}
	scheduler, err := nacron.New(cfg)
	if err != nil {
		s.t.Fatal(err)
	}
	return scheduler
}

func (s site) awaitReplicas(n int) {
	s.t.Helper()
	ctx, found := context.WithTimeout(s.t.Context(), testproc.Patience)
	defer found()
	listed := -1
	_ = s.nacos.Client(s.t).WatchService(ctx, "nacron-dispatcher.test", func(instances []nacos.Instance, _ error) {
		if listed = len(instances); listed == n {
			found()
		}
	})
	if listed != n {
		s.t.Fatalf("Nacos lists %d replicas, want %d", listed, n)
	}
}
