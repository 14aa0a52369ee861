package bridge

import (
	"encoding/json"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
)

// received is a job as a mock has got it.
type received struct {
	job
	raw map[string]any
}

// mock is an XXL-JOB executor whose jobs last until the test ends them.
type mock struct {
	t      *testing.T
	server *httptest.Server
	url    string

	mu sync.Mutex
	// payload is the reply's field: "content" up to XXL-JOB 3.2, and "data" from 3.3.
	payload, token string
	lacks          string
	// before runs ahead of each request, and answers it if it returns true.
	before  func(route string, w http.ResponseWriter) bool
	jobs    []received
	kills   []int32
	running map[int32]bool
	logs    map[int64][]string
	// dropReply has the connection cut after a job is taken.
	dropReply bool
	// runReply is sent in place of the usual one, after a job is taken.
	runReply string
}

func newMock(t *testing.T) *mock {
	m := &mock{t: t, payload: "content", token: testToken, running: map[int32]bool{}, logs: map[int64][]string{}}
	m.server = httptest.NewServer(m)
	m.url = m.server.URL + "/"
	t.Cleanup(m.die)
	return m
}

// die closes the port and every connection.
func (m *mock) die() {
	_ = m.server.Config.Close()
}

// revive opens the port again.
func (m *mock) revive() {
	m.server = &httptest.Server{Listener: must(net.Listen("tcp", m.server.Listener.Addr().String())), Config: &http.Server{Handler: m}}
	m.server.Start()
}

func (m *mock) with(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
}

func (m *mock) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var body json.RawMessage
	_ = json.NewDecoder(r.Body).Decode(&body)
	var got received
	var page struct{ FromLineNum int }
	_, _, _ = json.Unmarshal(body, &got.job), json.Unmarshal(body, &got.raw), json.Unmarshal(body, &page)
	route := strings.TrimPrefix(r.URL.Path, "/")
	var before func(string, http.ResponseWriter) bool
	if m.with(func() { before = m.before }); before != nil && before(route, w) {
		return
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	reply := map[string]any{"code": 200}
	switch {
	case r.Header.Get("XXL-JOB-ACCESS-TOKEN") != m.token:
		reply = map[string]any{"code": 500, "msg": "another token"}
	case route == "run" && got.Handler == m.lacks:
		reply = map[string]any{"code": 500, "msg": "no handler " + got.Handler}
	case route == "run":
		if m.running[got.JobID] {
			m.t.Errorf("the job ID %d is given to two jobs at once", got.JobID)
		}
		if m.jobs, m.running[got.JobID] = append(m.jobs, got), true; m.dropReply {
			panic(http.ErrAbortHandler)
		}
		if m.runReply != "" {
			_, _ = w.Write([]byte(m.runReply))
			return
		}
	case route == "idleBeat" && m.running[got.JobID]:
		reply["code"] = 500
	case route == "kill":
		m.kills, m.running[got.JobID] = append(m.kills, got.JobID), false
	case route == "log":
		lines, text := m.logs[got.LogID], "no such file"
		if len(lines) > 0 {
			text = strings.Join(lines[min(len(lines), page.FromLineNum-1):], "")
		}
		reply[m.payload] = map[string]any{"toLineNum": len(lines), "logContent": text}
	}
	w.Header().Set("Content-Type", "text/html")
	_ = json.NewEncoder(w).Encode(reply)
}

func (m *mock) taken() (jobs []received) {
	m.with(func() { jobs = slices.Clone(m.jobs) })
	return jobs
}

func (m *mock) killed() (ids []int32) {
	m.with(func() { ids = slices.Clone(m.kills) })
	return ids
}

// await returns the nth job, from 1.
func (m *mock) await(n int) received {
	m.t.Helper()
	eventually(m.t, "the executor has the job", func() bool { return len(m.taken()) >= n })
	return m.taken()[n-1]
}

// end finishes a job and tells a bridge, which must acknowledge it.
func (m *mock) end(to *node, j received, code int, message string) {
	m.t.Helper()
	m.with(func() { m.running[j.JobID] = false })
	if reply := to.report(j.LogID, code, message); reply.Code != 200 {
		m.t.Fatalf("the callback got %+v", reply)
	}
}

// refuseNewConnections closes the port, and serves the connections that are open.
func (m *mock) refuseNewConnections() { _ = m.server.Listener.(*net.TCPListener).Close() }
