package executor_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

type reportParams struct {
	Days    uint8     `json:"days"`
	Since   time.Time `json:"since"`
	Targets []struct {
		Host string `json:"host"`
	} `json:"targets"`
	Limits map[string]int `json:"limits"`
	Extra  any            `json:"extra"`
}

func TestParamsThatDoNotFitAreNamedByTheirPath(t *testing.T) {
	t.Parallel()
	for params, want := range map[string]string{
		`{"days":"3"}`:                          "params.days: the handler takes uint8, and the task gives string",
		`{"days":300}`:                          "params.days: the handler takes uint8, and the task gives number 300",
		`{"days":1.5}`:                          "params.days: the handler takes uint8, and the task gives number 1.5",
		`{"days":{"a":1}}`:                      "params.days: the handler takes uint8, and the task gives object",
		`{"dais":{"a":1}}`:                      "params.dais: the handler's executor_test.reportParams has no such field",
		`{"extra":{"a":[1]},"since":"today"}`:   `params.since: parsing time "today"`,
		`{"targets":[{"host":"a"},{"hots":1}]}`: "params.targets[1].hots: the handler's executor_test.reportParams has no such field",
		`{"limits": {"a": 1, "b": [ 2 ]}}`:      "params.limits.b: the handler takes int, and the task gives array",
		`[1]`:                                   "params: the handler takes executor_test.reportParams, and the task gives array",
	} {
		run := executor.Run{Params: json.RawMessage(params)}
		withTx := executor.WithParams(func(context.Context, executor.Run, *gorm.DB, reportParams) error { panic("called") })
		wantText(t, withTx(t.Context(), run, nil), want)
		withoutTx := executor.WithParamsWithoutTx(func(context.Context, executor.Run, reportParams) error { panic("called") })
		wantText(t, withoutTx(t.Context(), run), want)
	}
}
