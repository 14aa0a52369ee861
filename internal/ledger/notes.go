package ledger

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/wire"
)

const noteFields = "task_id, note_key, user_name, action, batch_id, detail, noted_at"

// Note stores each of the notes whose key is new to its task.
func (l *Ledger) Note(ctx context.Context, notes []wire.Note) error {
	return l.insertNotes(ctx, l.Env, notes)
}

func (l *Ledger) insertNotes(ctx context.Context, env string, notes []wire.Note) error {
	if len(notes) == 0 {
		return nil
	}
	// In the order of the key, two executors that store the same notes cannot deadlock.
	notes = slices.SortedStableFunc(slices.Values(notes), func(x, y wire.Note) int {
		return cmp.Or(strings.Compare(x.TaskID, y.TaskID), strings.Compare(x.Key, y.Key))
	})
	var args []any
	for _, n := range notes {
		at := cmp.Or(n.At, math.MaxInt64)
		args = append(args, env, n.TaskID, n.Key, n.User, n.Action, n.BatchID, n.Detail, at, at)
	}
	notedAt := "CASE WHEN ? < " + l.dialect.now + " THEN ? ELSE " + l.dialect.now + " END"
	values := strings.Repeat(", ("+marks(len(args)/len(notes)-2)+", "+notedAt+")", len(notes))[2:]
	_, err := l.exec(ctx, l.dialect.insertIfAbsent+" INTO nacron_note (env, "+noteFields+") VALUES "+values+l.dialect.ifAbsent, args...)
	return err
}

func (p past) Notes(ctx context.Context, q wire.NotesQuery) (notes []wire.Note, err error) {
	where, args := " WHERE env = ?", []any{p.Env}
	if q.TaskID != "" {
		where, args = p.dialect.byTask("nacron_note")+" WHERE env = ? AND task_id = ?", []any{p.Env, q.TaskID}
	}
	if q.BatchID != "" {
		where, args = where+" AND batch_id = ?", append(args, q.BatchID)
	}
	kind, order := " AND action <> '"+wire.SpanAction+"'", "noted_at DESC, task_id DESC, note_key DESC"
	if q.Spans {
		kind = " AND action = '" + wire.SpanAction + "'"
	}
	if q.From != 0 {
		where, args, order = where+" AND noted_at >= ?", append(args, q.From), "noted_at, task_id, note_key"
	}
	query := "SELECT " + noteFields + " FROM nacron_note" + where + kind + " ORDER BY " + order + " LIMIT ?"
	err = p.eachRow(ctx, p.pool, query, append(args, q.Limit), func(scan scanner) error {
		var n wire.Note
		err := scan(&n.TaskID, &n.Key, &n.User, &n.Action, &n.BatchID, &n.Detail, &n.At)
		notes = append(notes, n)
		return err
	})
	return notes, err
}
