package conformance_test

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/nacron/nacron/pkg/protocol"
)

type object = map[string]any

// meddler stands before a sound executor, and edits each object within its requests or its answers.
type meddler struct {
	next            http.Handler
	request, answer func(object)
}

func (m meddler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	if m.request != nil && protocol.Verify(r.Header.Get(protocol.SignatureHeader), []string{secret}, time.Now(), r.Method, r.RequestURI, body) == nil {
		body = edited(body, m.request)
		r.Header.Set(protocol.SignatureHeader, protocol.Sign(secret, time.Now(), r.Method, r.RequestURI, body))
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer := httptest.NewRecorder()
	m.next.ServeHTTP(answer, r)
	w.WriteHeader(answer.Code)
	_, _ = w.Write(edited(answer.Body.Bytes(), m.answer))
}

func edited(body []byte, edit func(object)) []byte {
	var value any
	decoder := json.NewDecoder(bytes.NewReader(body))
	if decoder.UseNumber(); edit == nil || decoder.Decode(&value) != nil {
		return body
	}
	var walk func(any)
	walk = func(value any) {
		switch value := value.(type) {
		case object:
			edit(value)
			for _, field := range value {
				walk(field)
			}
		case []any:
			for _, item := range value {
				walk(item)
			}
		}
	}
	walk(value)
	return must(json.Marshal(value))
}

func isZero(value any) bool { return value == json.Number("0") }

func drop(name string) func(object) { return func(fields object) { delete(fields, name) } }
