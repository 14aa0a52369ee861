package ledger

import (
	"errors"
	"testing"
)

func TestOnlyAFaultThatTheLeaseCanMissOutlastsItsRenewal(t *testing.T) {
	for text, lasts := range map[string]bool{
		"READONLY You can't write against a read only replica.":   false,
		"OOM command not allowed when used memory > 'maxmemory'.": true,
		"Error 1114 (HY000): The table 'nacron_batch' is full":    true,
		"Cannot execute statement: BINLOG_FORMAT = STATEMENT":     true,
	} {
		var f Faults
		f.NoteWrite(errors.New(text))
		f.NoteRenewal(errors.New(text))
		if f.NoteRenewal(nil); (f.Fault() != nil) != lasts {
			t.Errorf("once the lease is renewed after %q, the fault is %v", text, f.Fault())
		}
	}
}
