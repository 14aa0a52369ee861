package sqlstore

import (
	"context"
	"maps"
	"slices"

	"github.com/nacron/nacron/internal/ledger/sqlstore/tables"
	"github.com/nacron/nacron/internal/wire"
)

// storeEntries writes each reported entry together with the definition that it is from.
func (b batch) storeEntries(ctx context.Context, loaded tables.ByTask) error {
	const fields, statementBytes = "entry_of, entry", 1 << 20 // a server's packets may be 4 MiB
	var rows [][]any
	size := 0
	for _, id := range slices.Sorted(maps.Keys(loaded)) {
		rec := loaded[id]
		if rec.Reported == nil {
			continue
		}
		entry, err := wire.Encode(rec.Reported)
		if err != nil {
			return err
		}
		if size += len(entry); size > statementBytes {
			if err := b.updateTasks(ctx, fields, rows); err != nil {
				return err
			}
			rows, size = nil, len(entry)
		}
		rows = append(rows, []any{b.db.Env, id, rec.Task.EntryOf, string(entry)})
	}
	return b.updateTasks(ctx, fields, rows)
}
