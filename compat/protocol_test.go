package compat_test

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

func TestTheExecutorsRoutesAreAsRecorded(t *testing.T) {
	t.Parallel()
	messages := map[string]struct{ request, answer any }{
		protocol.TriggerPath: {protocol.Trigger{}, protocol.Answer{}},
		wire.CancelPath:      {wire.Cancel{}, protocol.Answer{}},
		wire.SyncPath:        {wire.Sync{}, wire.SyncAnswer{}},
		wire.HistoryPath:     {wire.History{}, wire.HistoryAnswer{}},
		wire.NotesPath:       {wire.Notes{}, struct{}{}},
		wire.CheckPath:       {wire.Check{}, wire.CheckAnswer{}},
		wire.TimersPath:      {wire.Timers{}, wire.TimersAnswer{}},
		wire.InfoPath:        {struct{}{}, wire.Info{}},
	}
	gin.SetMode(gin.TestMode)
	router, exec := gin.New(), must(executor.New(executor.Config{Env: "prod", Secret: "secret", BroadcastOnly: true}))
	exec.Mount(router.Group("/shop"))

	lines := testcompat.JSONFields("refusal", reflect.TypeFor[protocol.Refusal]())
	lines = append(lines, "header "+wire.BundleHeader)
	lines = append(lines, testcompat.JSONFields("bundle item", reflect.TypeFor[wire.BundleItem[struct{}]]())...)
	lines = append(lines, testcompat.JSONFields("bundle result", reflect.TypeFor[wire.BundleResult]())...)
	for key, value := range exec.Metadata() {
		lines = append(lines, "metadata "+key+" = "+value)
	}
	var rows [][]string
	for _, route := range router.Routes() {
		path := route.Path[len("/shop"):]
		m, known := messages[path]
		if !known {
			t.Fatalf("add the messages of %s to this test", path)
		}
		name := route.Method + " " + path
		lines, rows = append(lines, name), append(rows, []string{"`" + name + "`"})
		lines = append(lines, testcompat.JSONFields(name+" request", reflect.TypeOf(m.request))...)
		lines = append(lines, testcompat.JSONFields(name+" answer", reflect.TypeOf(m.answer))...)
	}
	testcompat.Record(t, "protocol", lines)
	slices.SortFunc(rows, slices.Compare)
	testcompat.Table(t, "protocol.md", "routes", []string{"Route, after the executor's path prefix", "What it does"}, rows)
}

// The record of the Go API has the words of a trigger's answer.
func TestTheWordsInMessagesAreAsRecorded(t *testing.T) {
	t.Parallel()
	var lines []string
	for where, path := range map[string]string{"protocol": "/internal/wire", "api": "/internal/ops/api"} {
		for _, object := range exported(load(module + path)[0]) {
			word, isConstant := object.(*types.Const)
			if kind, named := object.Type().(*types.Named); isConstant && named {
				lines = append(lines, fmt.Sprint(where, " ", kind.Obj().Name(), " ", word.Val().ExactString()))
			}
		}
	}
	testcompat.Record(t, "words", lines)
}
