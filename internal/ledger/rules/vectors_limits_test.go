package rules_test

import (
	"cmp"
	"fmt"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// count gives an operation its limit, if it has one, and returns a function that says what the store would write of that.
func (w *world) count(op rules.Op, rec *rules.Records) (written func()) {
	name := rules.LimitRow(op)
	if rec.Count = nil; name == "" {
		return func() {}
	}
	row := w.open(name)
	stored := *cmp.Or(row.Task.Places, &rules.Places{})
	rec.Count = &rules.Count{Places: stored, Records: map[string]*rules.Records{rec.TaskID: rec}}
	for id := range stored.Reads() {
		if id != rec.TaskID {
			rec.Count.Records[id] = w.open(id)
		}
	}
	return func() {
		if places := rec.Count.Places; !places.Equal(stored) {
			row.Task.Places = &places
			w.say("places", map[string]any{"row": name, "holders": places.Holders, "waiters": places.Waiters})
		}
	}
}

func (w *world) sayExpired(ops []*rules.Expire) {
	var shards []string
	for _, op := range ops {
		shards = append(shards, fmt.Sprint(op.TaskID, "@", op.Key.Time, op.Key.Part, " ", op.Key.Shard))
	}
	w.say("expired", shards)
}

func (w *world) expire(arg []byte) {
	id := w.id(w.text(arg))
	w.apply(&rules.Expire{TaskID: id.TaskID, Key: rules.KeyOf(id)})
}
