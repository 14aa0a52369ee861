package conformance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// shownBytes is how much of a body a failure quotes.
const shownBytes = 700

// reply is a request and what came of it.
type reply struct {
	request request
	sentAt  time.Time
	status  int
	body    []byte
	err     error

	// value is the body as JSON, or the part of it that path names.
	value   any
	path    string
	lenient bool
	// purpose says what the rule would learn from the answer.
	purpose string
}

// decode returns nil for what is not JSON.
func decode(body []byte) (value any) {
	decoder := json.NewDecoder(bytes.NewReader(body))
	decoder.UseNumber()
	if !json.Valid(body) || decoder.Decode(&value) != nil {
		return nil
	}
	return value
}

func (r reply) meaning(purpose string) reply {
	r.purpose = strings.TrimPrefix(r.purpose+", "+purpose, ", ")
	return r
}

func (r reply) has(want object) bool { return compare("", want, r.value) == nil }

// is demands an answer that a dispatcher can read, with at least the wanted fields.
func (r reply) is(want object) reply {
	if r.err != nil || r.status == http.StatusServiceUnavailable || (r.status != http.StatusOK && !r.lenient) {
		r.fail("HTTP 200", "")
	}
	if d := compare(r.path, want, r.value); d != nil {
		r.fail(d.path+" is "+d.want, d.got+", in ")
	}
	if r.lenient {
		return r
	}
	switch r.request.route {
	case protocol.TriggerPath, wire.CancelPath:
		read[protocol.Answer](r)
	case wire.SyncPath:
		read[wire.SyncAnswer](r)
	case wire.HistoryPath:
		read[wire.HistoryAnswer](r)
	case wire.CheckPath:
		read[wire.CheckAnswer](r)
	case wire.TimersPath:
		read[wire.TimersAnswer](r)
	case wire.InfoPath:
		read[wire.Info](r)
	default:
		read[struct{}](r)
	}
	return r
}

// ok demands only an answer that a dispatcher can read.
func (r reply) ok() reply { return r.is(nil) }

// read returns the whole body.
func read[T any](r reply) (typed T) {
	if err := json.Unmarshal(r.body, &typed); err != nil {
		r.fail("a JSON object whose fields have the protocol's types", err.Error()+", in ")
	}
	return typed
}

// refused demands a refusal with that code, and the HTTP status that goes with it.
func (r reply) refused(code protocol.Code) {
	if status := (&protocol.Refusal{Code: code}).HTTPStatus(); r.status != status || !r.has(object{"code": code, "error": present}) {
		r.fail(fmt.Sprintf(`HTTP %d with the code %q and an "error"`, status, code), "")
	}
}

// rejected demands any 4xx, as from a minimal executor.
func (r reply) rejected() {
	if r.status/100 != 4 {
		r.fail("an HTTP status of 400 to 499", "")
	}
}

func (r reply) fail(expected, got string) {
	f := &Failure{Sent: strings.TrimSpace(r.request.method() + " " + r.request.route + " " + shown(r.request.body)), Expected: expected,
		Got: strings.TrimSpace(fmt.Sprintf("%sHTTP %d %s", got, r.status, shown(r.body)))}
	if r.request.oddity != "" {
		f.Sent += " (" + r.request.oddity + ")"
	}
	if r.purpose != "" {
		f.Expected += " (" + r.purpose + ")"
	}
	if r.err != nil {
		f.Got = "no answer: " + shown([]byte(r.err.Error()))
	}
	panic(f)
}

func shown(body []byte) string {
	if body = bytes.TrimSpace(body); len(body) > shownBytes {
		body = fmt.Appendf(slices.Clone(body[:shownBytes]), "... (%d bytes)", len(body))
	}
	return strings.ToValidUTF8(string(body), "\uFFFD")
}
