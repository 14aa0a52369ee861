//go:build integration && linux

package agent

import (
	"testing"

	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTheLedgerMayBeOnAnyServer(t *testing.T) {
	t.Parallel()
	for _, database := range testservers.Databases(t) {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, script("job", "echo >> starts; exit 1")+script("binary", `printf 'a\0\377b'; exit 1`))
			s.database = database.Dialector(database.Create(t))
			lostAttemptCounts(t, s.start())
			run := trigger("binary")
			s.expect(run, protocol.ReasonError, 3, "a\uFFFD\uFFFDb")
			s.logOf(run, "a\uFFFD\uFFFDb")
		})
	}
}

func TestTwoAgentsShareALedgerOnAnyServer(t *testing.T) {
	t.Parallel()
	for _, database := range testservers.Databases(t) {
		t.Run(database.Name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, "")
			s.database = database.Dialector(database.Create(t))
			twoAgentsShareALedger(t, s)
		})
	}
}
