//go:build integration

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"testing"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/wire"
)

func TestTwoDispatchersDoubleNothing(t *testing.T) {
	t.Parallel()
	const tasks = 24 // so that each dispatcher is all but sure to rank first for one
	s := newSite(t, testservers.Nacos3(t))
	s.worker()
	s.worker()
	s.serve()
	gateway := s.start("gateway", nacosFlags(s.nacos)...)
	// Both get the list at one moment, before either knows of the other, and so both fire the first runs.
	s.publish(taskList(many(tasks, "task", "")...))
	s.awaitListed("nacron-dispatcher.prod", 2)

	s.awaitRuns(tasks, 6)
	s.checkEverySecondOnce()
	if callers := query[[]string](s, "SELECT DISTINCT caller FROM nacron_attempt"); len(callers) != 2 {
		t.Errorf("runs were started by %v, want both dispatchers", callers)
	}
	own := s.awaitListed("gateway", 1)[0]
	if addr := fmt.Sprint(own.IP, ":", own.Port); addr != gateway.addr || len(own.Metadata) > 0 {
		t.Errorf("the own entry of the host at %s is %+v", gateway.addr, own)
	}
	if status := call[dispatcher.Status](t, http.MethodGet, gateway.url()+"/status", ""); status.Tasks != tasks {
		t.Errorf("the embedded dispatcher has %+v", status)
	}
}

func TestExecutorsJoinAndLeave(t *testing.T) {
	t.Parallel()
	const tasks = 4
	s := newSite(t, testservers.Nacos2(t))
	s.publish(taskList(many(tasks, "task", "")...))
	old, serve := s.worker(), s.serve()
	s.awaitWork(old)
	s.awaitWork(s.worker())

	leave(t, old)
	awaitInstances(t, serve, 1)
	s.awaitRuns(tasks, 1) // requests that were on their way have arrived
	before := len(linesWith(old.Output(), "request "))
	s.awaitRuns(tasks, 3)
	if requests := linesWith(old.Output(), "request "); len(requests) != before {
		t.Errorf("the executor that left still got %q", requests[before:])
	}
	s.checkEverySecondOnce()
}

// leave stops a worker's executor. Its port stays open, so that only Nacos tells the dispatcher.
func leave(t *testing.T, worker server) {
	t.Helper()
	send(t, http.MethodPost, worker.url()+"/leave", http.Header{}, "")
	worker.Await("the executor has stopped: <nil>")
}

func TestUnusableInstancesGetNothing(t *testing.T) {
	t.Parallel()
	const tasks = 4
	s := newSite(t, testservers.Nacos3(t))
	s.worker()
	var unusable []server
	for _, flaw := range []url.Values{{"healthy": {"false"}}, {"enabled": {"false"}}, {"weight": {"0"}}} {
		p := s.worker("--nacos=")
		s.listByHand(p, flaw)
		unusable = append(unusable, p)
	}
	stranger := s.worker("--env=staging")
	s.publish(taskList(many(tasks, "task", "")...))
	s.serve()

	s.awaitRuns(tasks, 4)
	for i, p := range append(unusable, stranger) {
		if requests := linesWith(p.Output(), "request "); len(requests) > 0 {
			t.Errorf("instance %d got %q", i, requests)
		}
	}
	// It was the flaw alone that kept each of them idle.
	for _, p := range unusable {
		s.listByHand(p, nil)
	}
	s.awaitWork(unusable...)
}

// listByHand registers an executor over the HTTP API of Nacos 3, which can do what pkg/nacos will not.
func (s *site) listByHand(p server, fields url.Values) {
	s.t.Helper()
	base, header := "http://"+s.nacos.Addr+"/nacos", http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}
	_, answer := send(s.t, http.MethodPost, base+"/v1/auth/users/login", header,
		url.Values{"username": {s.nacos.Username}, "password": {s.nacos.Password}}.Encode())
	var login struct{ AccessToken string }
	if err := json.Unmarshal([]byte(answer), &login); err != nil {
		s.t.Fatalf("logging in: %s", answer)
	}
	header.Set("accessToken", login.AccessToken)
	ip, port, _ := net.SplitHostPort(p.addr)
	// Nothing sends heartbeats for it, so it is given time enough for the test.
	metadata := fmt.Sprintf(`{%q: "1", "preserved.heart.beat.timeout": "180000", "preserved.ip.delete.timeout": "180000"}`, wire.MetadataVersion)
	form := url.Values{"namespaceId": {s.nacos.Namespace}, "serviceName": {service}, "ip": {ip}, "port": {port},
		"ephemeral": {"true"}, "metadata": {metadata}}
	maps.Copy(form, fields)
	if status, answer := send(s.t, http.MethodPost, base+"/v3/admin/ns/instance", header, form.Encode()); status != http.StatusOK {
		s.t.Fatalf("registering %v: HTTP %d %s", form, status, answer)
	}
}

func TestHostRegistersItselfUnderAPrefix(t *testing.T) {
	t.Parallel()
	s := newSite(t, testservers.Nacos2(t))
	s.publish(taskList("taskId: tick"))
	host := s.worker("--prefix=/billing/v2")
	s.serve()

	s.awaitRuns(1, 2)
	s.checkEverySecondOnce()
	if own := s.awaitListed(service, 1)[0]; own.Metadata["team"] != "billing" {
		t.Errorf("the host's entry is %+v", own)
	}
	// A dispatcher reads the ledger only of an executor whose metadata it has understood.
	host.Await("request /billing/v2" + wire.SyncPath)
	if stray := linesWith(host.Output(), "request /internal"); len(stray) > 0 {
		t.Errorf("without the prefix: %q", stray)
	}
}
