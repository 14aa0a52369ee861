package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nacron/nacron/internal/base/dbfault"
	"github.com/nacron/nacron/internal/ops/health"
	"github.com/nacron/nacron/internal/wire"
)

var faultFixes = map[dbfault.Fault]string{
	"":                    "Check that the database is up and writable, and the executors' account and grants.",
	dbfault.DiskFull:      "Free space on the database's server, or give it more.",
	dbfault.ReadOnly:      "Point the executors at the primary, or make this server writable.",
	dbfault.PoolExhausted: "Find the code that keeps connections, or raise the limit of the pool or the server.",
	dbfault.BinlogFormat:  "Set binlog_format to ROW or MIXED, and restart the executors.",
}

func (e *exam) checkLedgers(s *service) {
	var unavailable, unsafe, unproven []string
	var fault dbfault.Fault
	ledgers, sound := map[string][]string{}, 0
	for _, in := range s.instances {
		if in.checkErr != nil {
			unproven = append(unproven, in.says(in.checkErr))
		}
		if in.check == nil {
			continue
		}
		if id := in.check.Ledger; id != "" {
			ledgers[id] = append(ledgers[id], in.url)
		}
		// The proof's rows are few and rolled back, so it may pass where the executor's own writes do not.
		if text := in.info.LedgerError; text != "" && in.check.State != wire.LedgerUnsafe && dbfault.Of(in.check.Error) == "" {
			in.check.State, in.check.Error = wire.LedgerUnavailable, health.DatabaseFault(text).Detail
		}
		switch in.check.State {
		case wire.LedgerAbsent:
		case wire.LedgerSound:
			sound++
		case wire.LedgerUnavailable:
			unavailable, fault = append(unavailable, in.says(in.check.Error)), cmp.Or(fault, dbfault.Of(in.check.Error))
		case wire.LedgerUnsafe:
			unsafe = append(unsafe, in.says(in.check.Error))
		default:
			unproven = append(unproven, in.says(cmp.Or(in.check.Error, string(in.check.State))))
		}
	}

	e.report.addIfAny(Failed, "ledger", s.name, "the ledger cannot be read or written by "+s.share(unavailable),
		faultFixes[fault]+" Runs wait until then.", unavailable...)
	switch {
	case len(ledgers) > 1:
		e.report.add(Failed, "ledger", s.name, fmt.Sprintf("its instances are on %d different ledgers, so a run can commit once in each", len(ledgers)),
			"Point all instances of a service at one database, or give each group a service name of its own.", grouped(ledgers)...)
	case len(ledgers) == 1 && len(unavailable) == 0:
		e.report.ok("ledger", s.name, "it answers, and is the same for every instance that told")
	}

	e.report.addIfAny(Failed, "index", s.name, "a run can commit twice, and an executor that restarts will refuse to start",
		`Pause the service's tasks and restore what is named here. "nacron schema" prints the tables as they should be.`, unsafe...)
	e.report.addIfAny(Warning, "index", s.name, "the ledger could not be proved by "+s.share(unproven),
		"Try again with a longer --timeout, or upgrade an executor that lacks the route "+wire.CheckPath+".", unproven...)
	if sound > 0 && len(unsafe)+len(unproven) == 0 {
		kept := "a run from committing twice"
		if slices.ContainsFunc(s.instances, (*instance).bridge) {
			kept = "an attempt from being handed over twice"
		}
		e.report.ok("index", s.name, "the ledger keeps "+kept)
	}
}
