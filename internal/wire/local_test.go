package wire

import (
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/nacron/nacron/pkg/protocol"
)

// keeper keeps what its routes are given.
type keeper struct {
	Executor
	trigger protocol.Trigger
	notes   Notes
}

func (k *keeper) Trigger(_ context.Context, t protocol.Trigger) (protocol.Answer, error) {
	k.trigger = t
	return protocol.Answer{}, nil
}

func (k *keeper) Notes(_ context.Context, n Notes) (struct{}, error) {
	k.notes = n
	return struct{}{}, nil
}

func TestARouteGetsInProcessWhatItWouldOverHTTP(t *testing.T) {
	k := &keeper{}
	for _, params := range []json.RawMessage{nil, []byte(`{ "a": [1, "<"] }`)} {
		sent := protocol.Trigger{BatchID: "a@1", TaskID: "a", ExecutorMethod: "m", TriggerTime: 1, ShardTotal: 1, Overlap: "queue",
			Params: params, Caller: "h\xff\xffst", Children: []string{"b"}, Position: &protocol.Position{Revision: 1},
			Parent: &protocol.Parent{BatchID: "p@1", Results: []json.RawMessage{nil, []byte("1")}}}
		body, _ := Encode(sent)
		want, _, wantErr := protocol.ParseTrigger(body)
		_, err := (&InProcess{Routes: k}).Trigger(t.Context(), sent)
		clear(sent.Params)
		sent.Children[0], sent.Position.Revision, sent.Parent.Results[1][0] = "c", 2, '2'
		if err != nil || wantErr != nil || !reflect.DeepEqual(k.trigger, want) {
			t.Errorf("got %+v and %v, want %+v and %v", k.trigger, err, want, wantErr)
		}
	}
	sent := Notes{Notes: []Note{{TaskID: "a", Key: "k", Action: "run", User: strings.Repeat("u", 300)}}}
	if _, err := (&InProcess{Routes: k}).Notes(t.Context(), sent); err != nil || len(k.notes.Notes[0].User) != 255 || len(sent.Notes[0].User) != 300 {
		t.Errorf("the route got %v and %v, and the caller kept %v", k.notes, err, sent)
	}
}

func TestNoUncheckedMessageReachesARouteInProcess(t *testing.T) {
	p, ctx := &InProcess{Routes: &keeper{}}, t.Context()
	fault := func(_ any, err error) error { return err }
	for i, err := range []error{
		fault(p.Trigger(ctx, protocol.Trigger{})),
		fault(p.Sync(ctx, Sync{Sources: make([]string, MaxSyncSources+1)})),
		fault(p.Sync(ctx, Sync{Tasks: []TaskSync{{TaskID: "a", Requests: []Request{{Part: "#a", Params: []byte("{")}}}}})),
		fault(p.Cancel(ctx, Cancel{})),
		fault(p.History(ctx, History{Runs: &RunsQuery{}})),
		fault(p.Notes(ctx, Notes{Notes: make([]Note, MaxNotes+1)})),
		fault(p.Check(ctx, Check{TimeoutMs: -1})),
	} {
		if refusal, ok := errors.AsType[*protocol.Refusal](err); !ok || refusal.Code != protocol.CodeMalformed {
			t.Errorf("message %d: got %v", i+1, err)
		}
	}
}
