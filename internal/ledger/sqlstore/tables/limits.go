package tables

import (
	"context"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// Places reads the rows of limits, as far as they exist and suffix lets it. They are rows of nacron_task that use only
// the column entry.
func (db *DB) Places(ctx context.Context, q Querier, names []string, suffix string) (map[string]*rules.Places, error) {
	if len(names) == 0 {
		return nil, nil
	}
	rows := map[string]*rules.Places{}
	query := "SELECT task_id, COALESCE(entry, '') FROM nacron_task WHERE env = ? AND task_id IN (" + Placeholders(len(names)) + ")" + suffix
	return rows, db.EachRow(ctx, q, query, Args(names, db.Env), func(scan Scanner) error {
		var name, text string
		if err := scan(&name, &text); err != nil {
			return err
		}
		rows[name] = &rules.Places{}
		if err := decodeColumn(text, rows[name]); err != nil {
			return fmt.Errorf("the entry of %s in nacron_task is damaged: %w", name, err)
		}
		return nil
	})
}
