package history

import (
	"bytes"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// briefBytes is how much of an error is given where there are many.
const briefBytes = 512

// RunRecords is what a ledger has of one run.
type RunRecords struct {
	// Records has the whole request.
	*rules.Records
	// Logs are by attempt, and Steps by shard.
	Logs  map[int]string
	Steps map[int]int
}

func (r *reader) readRun(ctx context.Context) error {
	if r.query.Run == "" {
		return nil
	}
	id, err := protocol.ParseBatchID(r.query.Run)
	if err != nil {
		return err
	}
	if r.answer.Run, err = r.detail(ctx, id.TaskID, rules.KeyOf(id)); err != nil || r.answer.Run != nil || id.Part != "" {
		return err
	}
	// A window with no instant in it has only the stretch that reaches it.
	instant := rules.Key{Time: id.TriggerTime}
	listings, err := r.List(ctx, []Window{{TaskID: id.TaskID, From: instant.Time, Before: instant, Rows: 1}})
	if err == nil && len(listings[0].Entries) > 0 {
		r.answer.Run, err = r.detail(ctx, id.TaskID, listings[0].Entries[0].Key)
	}
	return err
}

// detail returns nil if there is no such run.
func (r *reader) detail(ctx context.Context, taskID string, k rules.Key) (*wire.RunDetail, error) {
	records, err := r.Run(ctx, taskID, k)
	if err != nil {
		return nil, err
	}
	whole := rules.Key{Time: k.Time, Part: k.Part}
	for _, a := range records.Attempts {
		if wire.KindOf(k.Part) == wire.KindTimer && a.Part == k.Part { // its batch ID has another time than its records
			whole.Time = a.Time
		}
	}
	b := records.Split()[whole]
	if b == nil {
		return nil, nil
	}
	run := b.Detail(whole, r.moment)
	if r.isOnlyKept(run.RunSummary) {
		return nil, nil
	}
	mend(&run.Error, &run.Instance, &run.Key)
	if request := run.Request; request != nil {
		request.Params = mendJSON(request.Params)
		if request.Parent != nil {
			for i, result := range request.Parent.Results {
				request.Parent.Results[i] = mendJSON(result)
			}
		}
	}
	for i := range run.Shards {
		finishShard(&run.Shards[i], records, run.Shards[i].Index == k.Shard)
	}
	return &run, nil
}

// finishShard adds what is kept beside a shard's records, and leaves less of a shard that was not the one asked for.
func finishShard(s *wire.ShardDetail, records RunRecords, asked bool) {
	s.Steps, s.Result = records.Steps[s.Index], mendJSON(s.Result)
	switch n := len(s.Attempts); {
	case !asked:
		s.Error, s.Attempts = brief(s.Error), s.Attempts[max(0, n-1):]
	case n > 1+wire.MaxAttempts:
		s.Attempts = slices.Delete(s.Attempts, 1, n-wire.MaxAttempts)
	}
	mend(&s.Error)
	for i := range s.Attempts {
		a := &s.Attempts[i]
		if asked {
			a.Log = records.Logs[a.Number]
		} else {
			a.Error = brief(a.Error)
		}
		mend(&a.Instance, &a.Caller, &a.Error, &a.Log)
	}
}

func brief(text string) string {
	if len(text) <= briefBytes {
		return text
	}
	return strings.ToValidUTF8(text[:briefBytes-len("…")], "") + "…"
}

// mend makes valid UTF-8 of texts. A caller in the same process gets them without JSON, which would do that.
func mend(texts ...*string) {
	for _, text := range texts {
		*text = strings.ToValidUTF8(*text, "\uFFFD")
	}
}

// mendJSON drops a value that is not JSON, since an answer with it could not be encoded.
func mendJSON(value json.RawMessage) json.RawMessage {
	if !json.Valid(value) {
		return nil
	}
	return bytes.ToValidUTF8(value, []byte("\uFFFD"))
}
