// Package testcompat holds today's code to the folder compat, which has the record of every public name and the files
// that version 1 wrote, and holds the manual's tables to the code. docs/internals/testing.md describes both. Only tests
// import it, and of this module it imports only sql.
package testcompat

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// addVariable has tests add what the folder lacks. They never remove or change anything in it.
const addVariable = "NACRON_TEST_RECORD"

func adding() bool { return os.Getenv(addVariable) != "" }

func pathOf(folder, name string) string {
	_, here, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(here), "..", "..", "..", "compat", folder, name)
}

// read reports whether the file is there. A checkout may have changed its line ends.
func read(t testing.TB, path string) (string, bool) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(content), "\r\n", "\n"), err == nil
}

func write(t testing.TB, path, content string) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(content), 0o644))
}

// Record fails the test unless the lines, one for each public fact, are those of compat/record/<name>.txt.
func Record(t testing.TB, name string, lines []string) {
	t.Helper()
	path := pathOf("record", name+".txt")
	content, _ := read(t, path)
	recorded := strings.FieldsFunc(content, func(r rune) bool { return r == '\n' })
	if gone := without(recorded, lines); len(gone) > 0 {
		t.Errorf("these lines of compat/record/%s.txt no longer hold, which breaks what users rely on; "+
			"put them back, and see docs/reference/compatibility.md:\n%s", name, strings.Join(gone, "\n"))
	}
	switch added := without(lines, recorded); {
	case len(added) == 0:
	case adding():
		write(t, path, strings.Join(slices.Sorted(slices.Values(append(recorded, added...))), "\n")+"\n")
	default:
		t.Errorf("this is public, and not in compat/record/%s.txt; if it is meant to stay for good, "+
			"run the test again with %s=1:\n%s", name, addVariable, strings.Join(added, "\n"))
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(lines))), func(line string) bool { return slices.Contains(others, line) })
}

// JSONFields returns a line for each value in a message: where, its path and its JSON type. "or absent" marks a field
// that is left out when it is empty.
func JSONFields(where string, message reflect.Type) []string {
	return jsonFields(where+" ", message, "")[1:]
}

func jsonFields(path string, t reflect.Type, absent string) []string {
	line := func(kind string) []string { return []string{path + " " + kind + absent} }
	switch t.Kind() {
	case reflect.Pointer:
		return jsonFields(path, t.Elem(), absent)
	case reflect.Slice:
		if t.Elem().Kind() == reflect.Uint8 {
			return line("any")
		}
		return append(line("array"), jsonFields(path+"[]", t.Elem(), "")...)
	case reflect.Map:
		return append(line("object"), jsonFields(path+".*", t.Elem(), "")...)
	case reflect.Struct:
		lines := line("object")
		for _, field := range reflect.VisibleFields(t) {
			name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
			if !field.IsExported() || name == "-" || field.Anonymous && name == "" {
				continue
			}

			if options != "" {
				options = " or absent"
			}
			lines = append(lines, jsonFields(path+"."+cmp.Or(name, field.Name), field.Type, options)...)
		}
		return lines
	case reflect.String:
		return line("string")
	case reflect.Bool:
		return line("boolean")
	case reflect.Interface:
		return line("any")
	case reflect.Float32, reflect.Float64:
		return line("number")
	}
	return line("integer")
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
