package bridge

import (
	"slices"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/wire"
)

func (n *node) signs() *wire.Rival {
	var info wire.Info
	n.call(wire.InfoPath, nil, &info)
	return info.Rival
}

func TestAnExecutorThatAnswersAndSendsNoHeartbeatIsASignOfAnAdmin(t *testing.T) {
	onEachEngine(t, func(s *site) {
		faithful, deserter, dead := newMock(s.T), newMock(s.T), newMock(s.T)
		n := s.start(faithful, deserter, dead)
		dead.die()
		silent := func(m *mock, since time.Duration) {
			if _, err := n.store.Exec(s.Context(), "UPDATE nacron_xxl_executor SET seen_at = ? WHERE address = ?", time.Now().Add(-since).UnixMilli(), m.url); err != nil {
				s.Fatal(err)
			}
		}
		expect := func(want ...string) {
			s.Helper()
			quick := &Bridge{cfg: n.cfg, log: n.log, store: n.store, client: n.client, rival: n.rival}
			quick.cfg.pace.heartbeat = 2 * time.Minute
			quick.findDeserters(s.Context())
			if got := n.signs(); (got == nil) != (want == nil) || (got != nil && !slices.Equal(got.Deserters, want)) {
				s.Fatalf("the signs are %+v, want %q", got, want)
			}
		}
		expect()
		silent(deserter, 121*time.Second)
		silent(dead, 121*time.Second)
		expect(deserter.url)
		// An address that has long been silent may be somebody else's by now, unless it has answered all along.
		silent(deserter, time.Hour)
		silent(faithful, time.Hour)
		expect(deserter.url)
		n.register("/api/registry", testApp, deserter.url)
		expect()
	})
}

func TestOnlyAJobThatAnAdminHasSentBesideTheBridgeIsASignOfIt(t *testing.T) {
	s, m := newSite(t, inSQLite), newMock(t)
	n := s.start(m)
	report := func(logID int64, sentAt time.Time) {
		n.post("/api/callback", testToken, asJSON([]map[string]any{{"logId": logID, "logDateTim": sentAt.UnixMilli(), "handleCode": 200}}))
	}
	before, done := time.Now(), n.drive(runOf("settle", 1))
	j := m.await(1)
	report(j.LogID, time.Now())
	done()
	if report(7, before.Add(-40*time.Second)); n.signs() != nil {
		t.Fatal("the last job of an admin that has stopped counts as a sign")
	}
	for at := before; at.Before(time.Now()); at = at.Add(time.Second) {
		report(8, at)
	}
	if got := n.signs(); got == nil || !got.Doubled {
		t.Errorf("the signs are %+v", got)
	}
}
