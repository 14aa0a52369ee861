//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/protocol"
)

var web = &http.Client{Timeout: testproc.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// send may be called from any goroutine. If there is no answer it fails the test, and returns status 0.
func send(t *testing.T, method, url string, header http.Header, body string) (status int, answer string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	request.Header = header
	response, err := web.Do(request)
	if err != nil {
		t.Error(err)
		return 0, ""
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return response.StatusCode, string(content)
}

func call[T any](t *testing.T, method, url, body string) (result T) {
	t.Helper()
	status, answer := send(t, method, url, http.Header{}, body)
	if err := json.Unmarshal([]byte(answer), &result); err != nil || status/100 != 2 {
		t.Fatalf("%s %s: HTTP %d %s", method, url, status, answer)
	}
	return result
}

func signed(secret string, at time.Time, body string) http.Header {
	return http.Header{protocol.SignatureHeader: {protocol.Sign(secret, at, http.MethodPost, protocol.TriggerPath, []byte(body))}}
}

func (s *site) trigger(p server, body string) (status int, answer string) {
	s.t.Helper()
	return send(s.t, http.MethodPost, p.url()+protocol.TriggerPath, signed(s.secret, time.Now(), body), body)
}

// triggerBody has the required fields alone, for an instant that has just passed.
func triggerBody(taskID, method string) string {
	at := time.Now().Add(-time.Second).UnixMilli()
	return fmt.Sprintf(`{"batchId": "%s@%d", "taskId": %q, "executorMethod": %q, "triggerTime": %d}`, taskID, at, taskID, method, at)
}
