package api

import (
	"os"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

func readManual(t *testing.T) string {
	t.Helper()
	data, err := os.ReadFile("../../../docs/reference/api.md")
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

// jsonFields lists a struct's fields, and with deep those of all that it holds.
func jsonFields(t reflect.Type, deep bool) (names []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if t.Kind() != reflect.Struct {
		return nil
	}
	for field := range t.Fields() {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		if name == "-" {
			continue
		}
		if name != "" {
			names = append(names, name)
		}
		if deep {
			names = append(names, jsonFields(field.Type, true)...)
		}
	}
	return names
}

func TestTheManualHasEveryRouteAndField(t *testing.T) {
	manual := readManual(t)
	rows := regexp.MustCompile("(?m)^\\| `(\\w+) "+Prefix+"(\\w+)` \\|([^|]*)\\| \\[(\\w+)\\]").FindAllStringSubmatch(manual, -1)
	if len(rows) != len(routes) {
		t.Errorf("the manual has %d routes, and the code %d", len(rows), len(routes))
	}
	_, answers, _ := strings.Cut(manual, "\n## Answers\n")
	for _, row := range rows {
		route, ok := routes[row[2]]
		if !ok || route.method != row[1] || route.out.Name() != row[4] || !strings.Contains(answers, "\n### "+row[4]+"\n") {
			t.Errorf("the code has no %s", row[0])
			continue
		}
		var want []string
		if route.method == "POST" {
			want = jsonFields(route.in, false)
		}
		for _, p := range route.params {
			if want = append(want, p.name); p.required != strings.Contains(row[3], "**`"+p.name+"`**") {
				t.Errorf("%s: %s is required: %t", row[2], p.name, p.required)
			}
		}
		if got := regexp.MustCompile(`\w+`).FindAllString(row[3], -1); !slices.Equal(got, want) {
			t.Errorf("%s takes %q, not %q", row[2], want, got)
		}
		for _, field := range jsonFields(route.out, true) {
			if !strings.Contains(answers, "`"+field+"`") {
				t.Errorf("%s: the manual lacks the field %s", row[2], field)
			}
		}
	}
}

func TestTheManualHasEachCodesStatus(t *testing.T) {
	manual := readManual(t)
	for _, code := range []Code{Invalid, Unauthorized, Forbidden, NotFound, Conflict, TooLarge, Unsupported, Unavailable} {
		if row := "| `" + string(code) + "` | " + strconv.Itoa((&Error{Code: code}).HTTPStatus()) + " |"; !strings.Contains(manual, row) {
			t.Errorf("it lacks %s", row)
		}
	}
}
