package api

import (
	"fmt"
	"net/http"
	"reflect"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testcompat"
)

func TestTheRoutesAreAsRecorded(t *testing.T) {
	lines := testcompat.JSONFields("refusal", reflect.TypeFor[Error]())
	lines = append(lines, "header "+versionHeader, "header "+nameHeader)
	for path, r := range routes {
		name := r.method + " " + Prefix + path
		lines = append(append(lines, name), testcompat.JSONFields(name+" answer", r.out)...)
		if r.method == http.MethodPost {
			lines = append(lines, testcompat.JSONFields(name+" request", r.in)...)
		}
		for _, p := range r.params {
			lines = append(lines, fmt.Sprintf("%s ?%s required=%t", name, p.name, p.required))
		}
	}
	testcompat.Record(t, "api", lines)
}
