package ledger

import (
	"errors"
	"log/slog"
	"testing"
)

func TestOnlyAFaultThatTheLeaseCanMissOutlastsItsRenewal(t *testing.T) {
	for text, lasts := range map[string]bool{
		"READONLY You can't write against a read only replica.":   false,
		"OOM command not allowed when used memory > 'maxmemory'.": true,
		"Error 1114 (HY000): The table 'nacron_batch' is full":    true,
		"Cannot execute statement: BINLOG_FORMAT = STATEMENT":     true,
	} {
		f := Health{log: slog.New(slog.DiscardHandler)}
		f.NoteWrite(errors.New(text))
		f.NoteRenewal(t.Context(), "database", errors.New(text))
		if f.NoteRenewal(t.Context(), "database", nil); (f.Fault() != nil) != lasts {
			t.Errorf("once the lease is renewed after %q, the fault is %v", text, f.Fault())
		}
	}
}
