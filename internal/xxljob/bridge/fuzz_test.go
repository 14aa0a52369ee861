package bridge

import (
	"encoding/json"
	"slices"
	"testing"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

func FuzzParseResults(f *testing.F) {
	for _, body := range testinput.Mutants(200, `[{"logId": 7, "handleCode": 200, "handleMsg": "完成"}, {"logId": 8, "executeResult": {"code": 500, "msg": null}}]`) {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		results, err := parseResults(body)
		var entries []json.RawMessage
		if isArray := json.Unmarshal(body, &entries) == nil && entries != nil; isArray != (err == nil) || len(results) != len(entries) {
			t.Fatalf("got %d results of %d entries, and %v", len(results), len(entries), err)
		}
		for _, r := range results {
			if !slices.Contains([]int{codeSuccess, codeFailure, codeTimeout, codeUnclear}, r.Code) || len(r.Message) > maxMessageBytes || !utf8.ValidString(r.Message) {
				t.Errorf("got %+v", r)
			}
		}
	})
}

func FuzzParseAddress(f *testing.F) {
	for _, text := range testinput.Mutants(200, "http://10.0.0.7:9999/", " https://Shop.internal/jobs", "http://[fd00::7]:9999") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		address, err := parseAddress(text)
		if err != nil || len(address) >= maxAddressBytes {
			return
		}
		if again, err := parseAddress(address); again != address {
			t.Errorf("%q became %q, and then %q: %v", text, address, again, err)
		}
	})
}
