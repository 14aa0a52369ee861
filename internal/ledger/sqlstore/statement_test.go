package sqlstore

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestAnyBytesCanBeStored(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		const odd = "a\x00\xff\uFFFD41\\'"
		l, run := f.open(ledger.Config{Instance: odd}), dueRun("settle", time.Second)
		run.RetryCount, run.Caller = 1, odd
		first := f.claim(l, run)
		f.check(first.SaveLog(f.Context(), odd))
		f.wantAnswer(first.Perform(func(context.Context) error { return errors.New(odd) }), protocol.StatusFailure, "")
		second := f.claim(l, run)
		second.SetResult(odd)
		f.wantAnswer(second.Transact(paying("paid")), protocol.StatusSuccess, protocol.Succeeded)

		b := &rules.Records{}
		_, err := l.read.Records(f.Context(), l.db.Pool, tables.ByTask{"settle": b}, []tables.Wanted{{TaskID: "settle", Range: rules.Range{Through: run.TriggerTime}}}, "")
		f.check(err)
		if b.Outcomes[0].Result != odd || b.Attempts[0].Caller != odd {
			f.Errorf("read the result %q and the caller %q", b.Outcomes[0].Result, b.Attempts[0].Caller)
		}
	})
}

func TestARunFinishesAtTheEndOfItsTransaction(t *testing.T) {
	onEveryDatabase(t, func(f *fixture) {
		l := f.open(ledger.Config{})
		var began, later int64
		f.wantAnswer(f.claim(l, dueRun("settle", time.Second)).Transact(func(ctx context.Context, _ *gorm.DB) error {
			err := l.db.OneRow(ctx, l.db.Pool, "SELECT "+l.db.Dialect.Now)(&began)
			for err == nil && later < began+2 {
				err = l.db.OneRow(ctx, l.db.Pool, "SELECT "+l.db.Dialect.Now)(&later)
			}
			return err
		}), protocol.StatusSuccess, protocol.Succeeded)
		f.want(fmt.Sprint("SELECT task_id FROM nacron_batch WHERE finished_at >= ", later), "settle")
	})
}
