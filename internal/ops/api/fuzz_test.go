package api

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testinput"
)

// A request either reaches the service once, or is refused as the caller's fault, in a message of a readable length.
func FuzzRequest(f *testing.F) {
	names := slices.DeleteFunc(slices.Sorted(maps.Keys(routes)), func(name string) bool { return name == "me" })
	for name, sample := range map[string]string{
		"tasks":    "search=a%20b&state=failed&offset=10&limit=20",
		"runs":     "taskId=a&from=1&to=2&before=a%401",
		"trigger":  `{"taskId":"a","key":"k","params":{"n":[1]}}`,
		"backfill": `{"taskId":"a","from":1,"to":2,"force":true}`,
		"publish":  `{"name":"a","content":"tasks: []","base":"0f"}`,
		"cancel":   `{"batchId":"a@1"}`,
	} {
		for _, input := range testinput.Mutants(100, sample) {
			f.Add(uint8(slices.Index(names, name)), input)
		}
	}
	f.Fuzz(func(t *testing.T, route uint8, input string) {
		name, service := names[int(route)%len(names)], new(echo)
		r := localRequest(routes[name].method, Prefix+name, input, "Content-Type", "application/json")
		if r.Method == http.MethodGet {
			r.URL.RawQuery = input
		}
		e := refusal(t, NewHandler(service, Access{}, nil), r)
		switch calls := service.calls.Load(); {
		case calls == 1 && e.Code == Conflict:
			if r.Method == http.MethodPost && strings.ToValidUTF8(input, "") != input {
				t.Errorf("%s took %q, which is not UTF-8", name, input)
			}
		case calls != 0 || (e.Code != Invalid && e.Code != TooLarge) || len(e.Message) > 1024:
			t.Errorf("%s %q: %d calls, and %v", name, input, calls, e)
		}
	})
}
