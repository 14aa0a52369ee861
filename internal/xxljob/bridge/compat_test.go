package bridge

import (
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/pkg/protocol"
)

// frozenAddress stands for the XXL-JOB executor in the fixtures.
const frozenAddress = "http://executor.example"

func frozenRun(taskID string) protocol.Trigger {
	return runOf(taskID, int(testcompat.Instant-firstRun))
}

// freeze returns a ledger with one run that has succeeded, and one that is in an executor's hands.
func freeze(s *site) string {
	began, m := time.Now(), newMock(s.T)
	s.cfg.Retention = testcompat.WritersRetention()
	n := s.start(m)
	defer n.stop()
	done := n.drive(frozenRun("done"))
	m.end(n, m.await(1), 200, "")
	n.expect(frozenRun("done"), done(), protocol.Succeeded, "")
	n.send(frozenRun("open"))
	m.await(2)

	ledger, _ := testcompat.Dump(s, n.cfg.DB, "")
	own, empty := testcompat.Dump(s, n.cfg.DB, "bridge")
	if len(empty) > 0 {
		s.Errorf("there is no row in %v", empty)
	}
	return testcompat.Backdate(strings.ReplaceAll(ledger+own, m.server.URL, frozenAddress), began)
}

func TestFinishesAHandOverOfVersion1(t *testing.T) {
	t.Parallel()
	for name, engine := range engines(t) {
		t.Run(name, func(t *testing.T) {
			s, m := newSite(t, engine), newMock(t)
			frozen := testcompat.Fixture(t, "bridge."+s.dialector().Name()+".sql", func() string {
				return freeze(&site{T: t, dialector: engine(t), cfg: s.cfg})
			})
			db := s.open()
			testcompat.Restore(t, db, strings.ReplaceAll(frozen, frozenAddress, m.server.URL))
			var open received
			if err := db.Raw("SELECT job_id, log_id FROM nacron_xxl_handover WHERE kept_until = 0").Row().Scan(&open.JobID, &open.LogID); err != nil {
				t.Fatal(err)
			}
			m.with(func() { m.running[open.JobID] = true })

			s.cfg.Retention = testcompat.KeepAll
			n := s.start(m)
			if done, open := n.send(frozenRun("done"))(), n.send(frozenRun("open"))(); done.Status != protocol.StatusDuplicated || open.Status != protocol.StatusRunning {
				t.Fatalf("the answers are %+v and %+v", done, open)
			}
			m.end(n, open, 200, "")
			if n.expect(frozenRun("open"), n.drive(frozenRun("open"))(), protocol.Succeeded, ""); len(m.taken()) > 0 {
				t.Errorf("%d jobs were sent again", len(m.taken()))
			}
		})
	}
}
