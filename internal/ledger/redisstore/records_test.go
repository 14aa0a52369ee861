package redisstore

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/ledger/rules"
)

// A field of package rules that is renamed would silently lose what Redis holds under its old name.
func TestRecordsOfFormat1CanBeRead(t *testing.T) {
	for stored, record := range map[string]any{
		`{"Revision":1,"Source":"s","Definition":"d","ConfirmedAt":1,"Periods":[{"schedule":"A","since":1,"lapsed":true}],"Settled":1,` +
			`"Reached":1,"Latest":1,"SkippedThrough":1,"Holder":{"Time":1,"Part":"","Shard":0},"Next":1,"Ended":1}`: new(rules.Task),
		`{"Time":1,"Part":"","Shard":0,"Number":1,"ShardTotal":1,"BatchID":"a@1","Executor":"e","Instance":"i","Caller":"c",` +
			`"Followed":true,"StartedAt":1,"FailedAt":1,"RetryAt":1,"Failure":"error","Error":"e","LeaseUntil":0}`: new(rules.Attempt),
		`{"Time":1,"Part":"","Shard":0,"ShardTotal":1,"Attempt":1,"BatchID":"a@1","Through":1,"FinishedAt":1,` +
			`"Outcome":"failed","Reason":"error","Error":"e","Result":"1"}`: new(rules.Outcome),
		`{"TaskID":"a","Time":1,"Part":"#a","Shard":0,"Request":true}`: new(opening),
	} {
		decoder := json.NewDecoder(strings.NewReader(stored))
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(record); err != nil {
			t.Errorf("%T: %v", record, err)
		}
	}
}
