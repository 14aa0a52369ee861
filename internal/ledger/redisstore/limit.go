package redisstore

import (
	"cmp"
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// limit is the row of an op's limit, which is kept as a task's is, and the records of those who hold its places. All the
// methods take nil for an op that has none.
type limit struct {
	row   *snapshot
	key   string
	count rules.Count
	// own is what to read of the op's own task.
	own []rules.Range
}

// loadLimit reads the row before the records. A holder's attempt is written together with the row that names it, so in
// the other order a new one would look as if it had been pruned.
func (c *conn) loadLimit(ctx context.Context, op rules.Op) (*limit, error) {
	name := rules.LimitRow(op)
	if name == "" {
		return nil, nil
	}
	row, err := c.load(ctx, name, wanted{})
	if err != nil {
		return nil, err
	}
	row.Task.Places = cmp.Or(row.Task.Places, &rules.Places{})
	reads := row.Task.Places.Reads()
	l := &limit{row, c.keys(name)[taskKey], rules.Count{Places: *row.Task.Places, Records: map[string]*rules.Records{}}, reads[op.Task()]}
	delete(reads, op.Task())
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(syncWidth)
	for id, ranges := range reads {
		rec := &rules.Records{}
		l.count.Records[id] = rec
		group.Go(func() error {
			snap, err := c.load(ctx, id, wanted{ranges: ranges})
			if err == nil {
				*rec = *snap.Records
			}
			return err
		})
	}
	return l, group.Wait()
}

func (l *limit) reads() []rules.Range {
	if l == nil {
		return nil
	}
	return l.own
}

func (l *limit) giveTo(rec *rules.Records) {
	if l != nil {
		rec.Count, l.count.Records[rec.TaskID] = &l.count, rec
	}
}

func (l *limit) hasChanged() bool { return l != nil && !l.count.Equal(*l.row.Task.Places) }

// addTo makes the task's write depend on the row's version too, and returns the script's keys with the row's last.
func (l *limit) addTo(keys []string, write ask) []string {
	if !l.hasChanged() {
		return keys
	}
	write["limit"] = ask{"name": l.row.TaskID, "version": l.row.version, "row": encode(rules.Task{Places: &l.count.Places}),
		"keepUntil": text(l.row.moment.Now + scheduledRowMs)}
	return append(keys, l.key)
}
