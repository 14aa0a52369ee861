package redisstore

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

const (
	// maxChartTasks bounds a chart of all tasks, since each has keys of its own. Beyond it, nothing is counted.
	maxChartTasks = 1000
	// maxChartRecords bounds the outcomes and attempts that a chart reads.
	maxChartRecords = 20_000
)

var (
	tasksScript = script(`return {redis.call('ZRANGE', tasks, 0, ask.most)}`)

	// countScript gets the keys to count in after the environment's.
	countScript = script(`local counts = {}
for i = 1, ask.count do counts[i] = text(redis.call('ZCOUNT', KEYS[#KEYS - ask.count + i], ask.from, ask.through)) end
return {counts}`)

	// stretchesScript gets the tasks' keys after the environment's.
	stretchesScript = script(`local found = {}
for i = 1, ask.count do found[i] = redis.call('ZRANGEBYSCORE', KEYS[#KEYS - ask.count + i], ask.from, '+inf', 'LIMIT', 0, ask.most) end
return found`)
)

func (p past) Samples(ctx context.Context, taskID string, from, through int64) ([]history.Sample, int64, error) {
	ids := []string{taskID}
	if taskID == "" {
		reply, err := p.call(ctx, tasksScript, p.keys(""), ask{"most": p.chartTasks})
		if err != nil || len(reply[0]) > p.chartTasks {
			return nil, through + 1, err
		}
		ids = reply[0]
	}
	// This bisects for the earliest start that fits, but tries the whole chart first.
	var busy []string
	fits := through + 1
	for try := from; from < fits; try = (from + fits) / 2 {
		some, records, err := p.count(ctx, ids, try, through)
		switch {
		case err != nil:
			return nil, 0, err
		case records <= p.chartRecords:
			busy, fits = some, try
		default:
			ids, from = some, try+1
		}
	}
	var samples []history.Sample
	for _, id := range busy {
		snap, err := p.load(ctx, id, wanted{ranges: []rules.Range{{From: from, Through: through}}})
		if err != nil {
			return nil, 0, err
		}
		keys := make([]rules.Key, len(snap.Outcomes))
		for i, o := range snap.Outcomes {
			keys[i] = o.Key
		}
		if snap.Requests, err = p.loadStubs(ctx, id, keys); err != nil {
			return nil, 0, err
		}
		samples = append(samples, samplesOf(snap.Records)...)
	}
	return samples, from, nil
}

func (p past) Stretches(ctx context.Context, taskID string, from, through int64) (stretches []wire.Stretch, err error) {
	ids := []string{taskID}
	if taskID == "" {
		reply, err := p.call(ctx, tasksScript, p.keys(""), ask{"most": p.chartTasks})
		if err != nil || len(reply[0]) == 0 {
			return nil, err
		}
		ids = reply[0]
	}
	keys := p.keys("")
	for _, id := range ids {
		keys = append(keys, p.keys(id)[stretchesKey])
	}
	reply, err := p.call(ctx, stretchesScript, keys, ask{"count": len(ids), "from": text(from), "most": max(20, wire.MaxStretches/len(ids))})
	for i, members := range reply {
		for _, member := range members {
			var o rules.Outcome
			if err := json.Unmarshal([]byte(member), &o); err != nil {
				return nil, err
			}
			if o.Time <= through {
				stretches = append(stretches, wire.Stretch{TaskID: ids[i], From: o.Time, Through: o.Through, Reason: o.Reason})
			}
		}
	}
	return stretches, err
}

// count returns those of the tasks that have records in a span, and how many they have.
func (p past) count(ctx context.Context, ids []string, from, through int64) (busy []string, records int64, err error) {
	keys := p.keys("")
	for _, id := range ids {
		own := p.keys(id)
		keys = append(keys, own[outcomesKey], own[attemptsKey])
	}
	reply, err := p.call(ctx, countScript, keys, ask{"count": 2 * len(ids), "from": text(from), "through": text(through)})
	if err != nil {
		return nil, 0, err
	}
	for i, id := range ids {
		if n := number(reply[0][2*i]) + number(reply[0][2*i+1]); n > 0 {
			busy, records = append(busy, id), records+n
		}
	}
	return busy, records, nil
}

func samplesOf(b *rules.Records) []history.Sample {
	attempts := map[rules.Key][]*rules.Attempt{}
	for _, a := range b.Attempts {
		attempts[a.Key] = append(attempts[a.Key], a)
	}
	since := map[rules.Key]int64{}
	for _, r := range b.Requests {
		since[rules.Key{Time: r.TriggerTime, Part: r.Part}] = r.Since
	}
	samples := make([]history.Sample, len(b.Outcomes))
	for i, o := range b.Outcomes {
		s := history.Sample{Time: o.Time, Outcome: o.Outcome, Attempt: o.Attempt, Since: since[rules.Key{Time: o.Time, Part: o.Part}]}
		for _, a := range attempts[o.Key] {
			if a.Number == 1 {
				s.FirstStart = a.StartedAt
			}
			if a.Number == o.Attempt {
				if s.LastStart, s.LastEnd = a.StartedAt, cmp.Or(a.FailedAt, o.FinishedAt); o.Outcome == protocol.Succeeded {
					s.LastEnd = o.FinishedAt
				}
			}
		}
		samples[i] = s
	}
	return samples
}
