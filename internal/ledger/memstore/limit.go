package memstore

import (
	"cmp"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// count returns the limit with that row, and own with what the limit needs of rec's task.
func (l *Ledger) count(name string, rec *rules.Records, own []rules.Range) (*rules.Count, []rules.Range) {
	if name == "" {
		return nil, own
	}
	c := &rules.Count{Places: *cmp.Or(l.records(name).Task.Places, &rules.Places{}), Records: map[string]*rules.Records{rec.TaskID: rec}}
	for id, ranges := range c.Reads() {
		if id == rec.TaskID {
			own = append(own, ranges...)
			continue
		}
		c.Records[id] = l.open(id)
		l.load(c.Records[id], ranges, nil)
	}
	return c, own
}

// Start applies a claim as an executor does: if attempts whose leases have run out keep it from a place, it ends them
// and asks again.
func (l *Ledger) Start(c *rules.Claim, m rules.Moment) {
	if l.Apply(c, m); c.Attempt == nil && len(c.Expired) > 0 {
		l.expire(c.Expired, m)
		l.Apply(c, m)
	}
}

func (l *Ledger) expire(ops []*rules.Expire, m rules.Moment) {
	for _, op := range ops {
		l.Apply(op, m)
	}
}
