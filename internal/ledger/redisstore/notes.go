package redisstore

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/nacron/nacron/internal/wire"
)

// notesAtOnce is how many notes one script reads in search of a run's.
const notesAtOnce = 1000

var (
	noteScript = script(lua("note"))

	notesScript = script(`local notes, times, found = {}, {}
local oldest = text(math.max(now - ask.retention, tonumber(ask.from)))
if ask.from == '0' then
  found = redis.call('ZREVRANGEBYSCORE', KEYS[#KEYS], '+inf', oldest, 'WITHSCORES', 'LIMIT', ask.offset, ask.limit)
else
  found = redis.call('ZRANGEBYSCORE', KEYS[#KEYS], oldest, '+inf', 'WITHSCORES', 'LIMIT', ask.offset, ask.limit)
end
for i = 1, #found / 2 do notes[i], times[i] = found[2 * i - 1], found[2 * i] end
return {notes, times}`)
)

// notesKey holds the notes or the spans of a task, or with no ID the notes of all.
func (c *conn) notesKey(taskID string, spans bool) string {
	switch {
	case spans:
		return c.prefix + "spans:" + taskID
	case taskID == "":
		return c.prefix + "notes"
	}
	return c.prefix + "notes:" + taskID
}

// Note implements [ledger.Store].
func (s *Store) Note(ctx context.Context, notes []wire.Note) error {
	keys, members := append(s.keys(""), s.notesKey("", false)), []ask{}
	for _, n := range notes {
		at, span := cmp.Or(n.At, math.MaxInt64), n.Action == wire.SpanAction
		n.At = 0
		keys = append(keys, s.prefix+"noted:"+n.TaskID+"@"+n.Key, s.notesKey(n.TaskID, span))
		members = append(members, ask{"json": encode(n), "at": text(at), "span": span})
	}
	_, err := s.call(ctx, noteScript, keys, ask{"notes": members})
	return err
}

func (p past) Notes(ctx context.Context, q wire.NotesQuery) (notes []wire.Note, err error) {
	page := q.Limit
	if q.BatchID != "" {
		page = notesAtOnce
	}
	for offset := 0; ; offset += page {
		reply, err := p.call(ctx, notesScript, append(p.keys(""), p.notesKey(q.TaskID, q.Spans)), ask{"from": text(q.From), "offset": offset, "limit": page})
		if err != nil {
			return nil, err
		}
		read, err := decodeAll[wire.Note](reply[0])
		for i, n := range read {
			// A note that is stored meanwhile moves the pages, so one may be read twice.
			if n.At = number(reply[1][i]); len(notes) < q.Limit && (q.BatchID == "" || n.BatchID == q.BatchID) && !slices.Contains(notes, n) {
				notes = append(notes, n)
			}
		}
		if err != nil || len(read) < page || len(notes) == q.Limit {
			return notes, err
		}
	}
}
