package tables

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/nacron/nacron/internal/wire"
)

// EachEntry reads the entry of each of the tasks that has one of its present definition.
func (db *DB) EachEntry(ctx context.Context, q Querier, taskIDs []string, read func(taskID, definition string, e wire.Entry)) error {
	for some := range slices.Chunk(taskIDs, Chunk) {
		query := "SELECT task_id, definition, entry FROM nacron_task WHERE env = ? AND task_id IN (" + Placeholders(len(some)) +
			") AND entry_of = definition AND entry_of <> '' AND entry IS NOT NULL"
		err := db.EachRow(ctx, q, query, Args(some, db.Env), func(scan Scanner) error {
			var taskID, definition, text string
			var e wire.Entry
			err := scan(&taskID, &definition, &text)
			if err == nil && json.Unmarshal([]byte(text), &e) == nil { // one that is damaged must not stop the other tasks
				read(taskID, definition, e)
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
