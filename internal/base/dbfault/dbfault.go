// Package dbfault names the faults of a database that each have a remedy of their own. It goes by an error's text, so
// that it needs no driver, and knows the errors of a Java executor too.
//
// Of this module it imports only internal/base.
package dbfault

import (
	"regexp"

	"github.com/nacron/nacron/internal/base/pattern"
	"github.com/nacron/nacron/internal/base/phrase"
)

// Fault is empty for an error that is none of these.
type Fault string

// The faults.
const (
	DiskFull      Fault = "disk_full"
	ReadOnly      Fault = "read_only"
	PoolExhausted Fault = "pool_exhausted"
	BinlogFormat  Fault = "binlog_format"
)

// notPrimary matches the refusal of a write by a server that is not the primary. MySQL's 1290 stands for other options
// too. The fault ReadOnly has looser words besides, such as SQLite's, which no switchover causes.
const notPrimary = `Error 1290\b[^\n]*read[-_]only|Error (?:1792|1836)\b|SQLSTATE 25006|` +
	`in a read-only transaction|READONLY You can't write`

var refusesWrite = pattern.Lazy(notPrimary)

// IsReadOnly reports whether err is a server's refusal to write because it is not the primary.
func IsReadOnly(err error) bool { return err != nil && refusesWrite().MatchString(err.Error()) }

var signs = []struct {
	fault Fault
	text  func() *regexp.Regexp
}{
	{DiskFull, pattern.Lazy(`(?i)table '[^']*' is full|disk (is )?full|no space left on device|got error 28\b|SQLSTATE 53100|OOM command not allowed`)},
	{BinlogFormat, pattern.Lazy(`(?i)binlog_format`)},
	{ReadOnly, pattern.Lazy(`(?i)read[-_ ]?only (option|transaction|mode|database)|database is read-only|` + notPrimary)},
	{PoolExhausted, pattern.Lazy(`(?i)connection pool is exhausted|too many (connections|clients)|max_user_connections|remaining connection slots`)},
}

// Of returns the fault that an error's text tells of.
func Of(text string) Fault {
	for _, s := range signs {
		if s.text().MatchString(text) {
			return s.fault
		}
	}
	return ""
}

// Explain puts the fault and its remedy before the database's own error. With no fault it returns that error.
func (f Fault) Explain(cause error) error {
	switch f {
	case DiskFull:
		return phrase.Errorf("the database has no space left, so free some or add more: %w", cause)
	case ReadOnly:
		return phrase.Errorf("the database is read-only, and the ledger needs the primary: %w", cause)
	case PoolExhausted:
		return phrase.Errorf("no database connection is free, so find what holds them or allow more: %w", cause)
	case BinlogFormat:
		return phrase.Errorf("the ledger writes at READ COMMITTED, which needs a binlog_format of ROW or MIXED: %w", cause)
	}
	return cause
}
