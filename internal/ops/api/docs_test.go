package api

import (
	"maps"
	"net/http"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// jsonFields returns the fields of a message, and their names in JSON.
func jsonFields(t reflect.Type) (fields []reflect.StructField) {
	for _, field := range reflect.VisibleFields(t) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" && name != "-" {
			field.Name = name
			fields = append(fields, field)
		}
	}
	return fields
}

func TestTheManualsRoutesAndAnswers(t *testing.T) {
	var rows [][]string
	answers := map[string]reflect.Type{}
	for _, path := range slices.Sorted(maps.Keys(routes)) {
		route := routes[path]
		var takes []string
		if route.method == http.MethodPost {
			for _, field := range jsonFields(route.in) {
				takes = append(takes, "`"+field.Name+"`")
			}
		}
		for _, p := range route.params {
			if takes = append(takes, "`"+p.name+"`"); p.required {
				takes[len(takes)-1] += " (required)"
			}
		}
		rows = append(rows, []string{"`" + route.method + " " + Prefix + path + "`", strings.Join(takes, ", "), route.out.Name()})
		addAnswer(t, answers, route.out)
	}
	slices.SortFunc(rows, slices.Compare)
	testcompat.Table(t, "api.md", "routes", []string{"Route", "Takes", "Answers", "What it does"}, rows)

	rows = nil
	for _, name := range slices.Sorted(maps.Keys(answers)) {
		rows = append(rows, []string{name, describe(answers[name])})
	}
	testcompat.Table(t, "api.md", "answers", []string{"Type", "Fields"}, rows)

	rows = nil
	for _, code := range []Code{Invalid, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, Unsupported, Unavailable} {
		rows = append(rows, []string{"`" + string(code) + "`", strconv.Itoa((&Error{Code: code}).HTTPStatus())})
	}
	testcompat.Table(t, "api.md", "codes", []string{"Code", "Status", "Meaning"}, rows)
}

// object returns the type of the objects in a field, or nil if it holds plain values.
func object(t reflect.Type) reflect.Type {
	for slices.Contains([]reflect.Kind{reflect.Pointer, reflect.Slice, reflect.Map}, t.Kind()) {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	return t
}

func addAnswer(t *testing.T, answers map[string]reflect.Type, answer reflect.Type) {
	if known, ok := answers[answer.Name()]; ok {
		if known != answer {
			t.Errorf("the manual cannot tell %s from %s", known, answer)
		}
		return
	}
	answers[answer.Name()] = answer
	for _, field := range jsonFields(answer) {
		if inner := object(field.Type); inner != nil {
			addAnswer(t, answers, inner)
		}
	}
}

func describe(answer reflect.Type) string {
	var names []string
	for _, field := range jsonFields(answer) {
		name := "`" + field.Name + "`"
		if inner := object(field.Type); inner != nil {
			name += " (" + inner.Name() + ")"
		}
		names = append(names, name)
	}
	return strings.Join(names, ", ")
}
