package redisstore

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
)

// troubledKey is the place of the key that withTroubled adds to those of a task.
const troubledKey = key(len(keyNames))

var (
	troubledScript = script(`return {redis.call('ZREVRANGEBYSCORE', KEYS[#KEYS], '+inf', '(' .. ask.since, 'LIMIT', 0, ask.limit)}`)

	rowsScript = script(`local rows = {}
for i = 1, ask.count do rows[i] = redis.call('HGET', KEYS[#KEYS - ask.count + i], 'row') or '{}' end
return {rows}`)
)

// withTroubled returns the usual keys and then the sorted set of task IDs by [rules.Trouble.ListedUntil].
func (s *Store) withTroubled(taskID string) []string {
	return append(s.keys(taskID), s.prefix+"troubled")
}

// MarkSlow implements [ledger.SlowMarker].
func (a *attempt) MarkSlow(ctx context.Context) error {
	return a.store.write(ctx, &rules.Slow{TaskID: a.trigger.TaskID, Key: a.row.Key})
}

// troubles reads the rows of the listed tasks, and records only of those that have started a run since their mark.
func (s *Store) troubles(ctx context.Context, q wire.TroubleQuery, m rules.Moment) ([]wire.Trouble, error) {
	listed, err := s.troubled(ctx, min(q.Since, m.Now))
	if err != nil {
		return nil, err
	}
	due := rules.ToReview(listed, m)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(syncWidth)
	for _, b := range due {
		group.Go(func() error {
			snap, err := s.load(groupCtx, b.TaskID, wanted{ranges: new(rules.Review).Reads(b.Task)})
			if err == nil {
				b.Attempts, b.Outcomes = snap.Attempts, snap.Outcomes
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	width := make(turn, syncWidth)
	ledger.Review(ctx, due, m, func(ctx context.Context, op rules.Op) error {
		if err := width.take(ctx); err != nil {
			return err
		}
		defer width.release()
		return s.write(ctx, op)
	})
	return rules.Troubles(listed, q, m), nil
}

// troubled returns a book, without records, for each of the tasks that are listed until after since.
func (s *Store) troubled(ctx context.Context, since int64) ([]*rules.Book, error) {
	reply, err := s.call(ctx, troubledScript, s.withTroubled(""), ask{"since": text(since), "limit": wire.MaxTroubles})
	if err != nil || len(reply[0]) == 0 {
		return nil, err
	}
	ids, keys := reply[0], s.keys("")
	for _, id := range ids {
		keys = append(keys, s.keys(id)[taskKey])
	}
	if reply, err = s.call(ctx, rowsScript, keys, ask{"count": len(ids)}); err != nil {
		return nil, err
	}
	rows, err := decodeAll[rules.Task](reply[0])
	books := make([]*rules.Book, len(rows))
	for i, row := range rows {
		books[i] = &rules.Book{TaskID: ids[i], Task: row}
	}
	return books, err
}
