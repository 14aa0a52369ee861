package bridge

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// The verdict comes between the callback's read of the row and its write.
func TestAResultThatCrossesTheVerdictIsLogged(t *testing.T) {
	onEachEngine(t, func(s *site) {
		m := newMock(s.T)
		s.cfg.pace.patience[jobIdle] = 300 * time.Millisecond
		n, run := s.start(m), runOf("report", 0)
		answer := n.drive(run)
		j := m.await(1)
		row := must(n.store.load(s.Context(), j.LogID))[j.LogID]
		m.with(func() { clear(m.running) })
		n.expect(run, answer(), protocol.Failed, protocol.ReasonUnknown)
		err := n.takeResult(s.Context(), row, result{LogID: j.LogID, Code: codeSuccess})
		if log := n.attempts(run)[0].Log; err != nil || !strings.Contains(log, "reported success") {
			s.Errorf("the log is %q; error %v", log, err)
		}
	})
}

func TestTheSearchForAJobIDIsBounded(t *testing.T) {
	s, id := newSite(t, inSQLite), protocol.BatchID{TaskID: "report"}
	n := s.start()
	const kept = 2 * lanesInOrder
	var inOrder []int32
	var rows []string
	for lane := range kept {
		inOrder = append(inOrder, jobID(id, lane))
		rows = append(rows, fmt.Sprintf("('prod', %d, %d, '', 1, '', 1, 'report', '', 0, '', 0, '', 1 << 52, 1)", jobID(id, lane), lane))
	}
	s.exec("INSERT INTO nacron_xxl_handover (" + handoverColumns + ") VALUES " + strings.Join(rows, ", "))
	if got := must(n.store.freeJobID(t.Context(), id)); slices.Contains(inOrder, got) || got == jobID(id, kept) {
		t.Errorf("the job ID %d is in use, or was found by reading all that are", got)
	}
}

func TestAMessageThatWasCutIsNoResult(t *testing.T) {
	for lead := range 4 {
		message := wire.Clip(strings.Repeat("x", lead)+strings.Repeat("单", limits.MaxResultBytes), maxMessageBytes)
		if got := resultOf(handover{message: message, trigger: runOf("report", 0)}); got != "" {
			t.Errorf("children would get the first %d bytes as the whole", len(got))
		}
	}
}
