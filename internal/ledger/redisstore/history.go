package redisstore

import (
	"context"
	"crypto/rand"
	"slices"

	"github.com/nacron/nacron/internal/ledger/history"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// maxListed is how many records of one kind a script looks through, during which Redis serves nobody else.
const maxListed = 2000

var (
	// A Redis that is out of memory refuses even a write that would change nothing.
	idScript = script(`if redis.call('HEXISTS', env, 'id') == 0 then redis.call('HSET', env, 'id', ask.id) end
return {{redis.call('HGET', env, 'id')}}`)

	momentScript = script(`return {moment()}`)
	runsScript   = script(lua("list"))

	// stubsScript takes the two ends of a request's JSON. Its parameters are between them, and may be large.
	stubsScript = script(`local found = {}
for _, part in ipairs(ask.parts) do
  local request = redis.call('HGET', requests, part) or ''
  local start = string.match(request, '^(.-"since":%d+)')
  if start then found[#found + 1] = start .. (string.match(string.sub(request, -32), ',"shardTotal":%d+}$') or '}') end
end
return {found}`)

	// logsScript gets the keys of the logs after the environment's.
	logsScript = script(`local logs = {}
for i = 1, ask.count do logs[i] = redis.call('GET', KEYS[#KEYS - ask.count + i]) or '' end
return {logs}`)
)

// past implements [history.Source].
type past struct {
	*conn
	// These are maxListed, maxChartTasks and maxChartRecords, but in tests.
	listed, chartTasks int
	chartRecords       int64
}

// History implements [ledger.Store].
func (s *Store) History() history.Source {
	return past{s.conn, maxListed, maxChartTasks, maxChartRecords}
}

func (p past) ID(ctx context.Context) (string, error) {
	reply, err := p.call(ctx, idScript, p.keys(""), ask{"id": rand.Text()})
	if err != nil {
		return "", err
	}
	return reply[0][0], nil
}

func (p past) Moment(ctx context.Context) (rules.Moment, error) {
	reply, err := p.call(ctx, momentScript, p.keys(""), ask{})
	if err != nil {
		return rules.Moment{}, err
	}
	return p.momentOf(reply[0]), nil
}

func (p past) List(ctx context.Context, windows []history.Window) ([]history.Listing, error) {
	listings := make([]history.Listing, len(windows))
	for i, w := range windows {
		rows := min(w.Rows, p.listed)
		if w.Outcome != "" && w.Outcome != protocol.Succeeded { // most of what is looked through will not have it
			rows = p.listed
		}
		reply, err := p.call(ctx, runsScript, p.keys(w.TaskID), ask{"from": text(w.From), "before": text(w.Before.Time),
			"within": w.Before.Part != "" && w.Before.Time >= w.From, "outcome": w.Outcome, "rows": rows})
		if err != nil {
			return nil, err
		}
		for kind := range slices.Chunk(reply, 2) {
			listings[i].Entries = append(listings[i].Entries, entries(kind[0])...)
			for _, last := range entries(kind[1]) {
				listings[i].Cut(last.Key)
			}
		}
	}
	return listings, nil
}

func entries(triples []string) (all []history.Entry) {
	for t := range slices.Chunk(triples, 3) {
		all = append(all, history.Entry{Key: rules.Key{Time: number(t[0]), Part: t[1]}, ShardTotal: int(number(t[2]))})
	}
	return all
}

func (p past) Load(ctx context.Context, runs map[string][]rules.Key) (map[string]*rules.Records, error) {
	loaded := map[string]*rules.Records{}
	for id, keys := range runs {
		var ranges []rules.Range
		for _, k := range keys {
			ranges = append(ranges, rules.Key{Time: k.Time}.Range()) // it has every part
		}
		snap, err := p.load(ctx, id, wanted{ranges: slices.Compact(ranges)})
		if err != nil {
			return nil, err
		}
		if snap.Requests, err = p.loadStubs(ctx, id, keys); err != nil {
			return nil, err
		}
		loaded[id] = snap.Records
	}
	return loaded, nil
}

// loadStubs reads the part, the times and the shard total of each of the runs' requests.
func (p past) loadStubs(ctx context.Context, taskID string, keys []rules.Key) ([]wire.Request, error) {
	var parts, stubs []string
	for _, k := range keys {
		if k.Part != "" {
			parts = append(parts, k.Part)
		}
	}
	for some := range slices.Chunk(slices.Compact(parts), maxListed) {
		reply, err := p.call(ctx, stubsScript, p.keys(taskID), ask{"parts": some})
		if err != nil {
			return nil, err
		}
		stubs = append(stubs, reply[0]...)
	}
	return decodeAll[wire.Request](stubs)
}

func (p past) Run(ctx context.Context, taskID string, k rules.Key) (history.RunRecords, error) {
	snap, err := p.load(ctx, taskID, wanted{ranges: []rules.Range{k.Range()}, parts: []string{k.Part}})
	if err != nil {
		return history.RunRecords{}, err
	}
	attempts := slices.DeleteFunc(slices.Clone(snap.Attempts), func(a *rules.Attempt) bool { return a.Key != k })
	made := len(attempts)
	attempts = slices.DeleteFunc(attempts, func(a *rules.Attempt) bool { return a.Number > 1 && made-a.Number >= wire.MaxAttempts })
	keys := p.keys("")
	for _, a := range attempts {
		keys = append(keys, p.logKey(a))
	}
	reply, err := p.call(ctx, logsScript, keys, ask{"count": len(attempts)})
	if err != nil {
		return history.RunRecords{}, err
	}
	records := history.RunRecords{Records: snap.Records, Logs: map[int]string{}}
	for i, a := range attempts {
		records.Logs[a.Number] = reply[0][i]
	}
	return records, nil
}
