package executor_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testinput"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// The host has no timeouts of its own, as with gin's Run.
func TestASlowOrEndlessCallerIsDropped(t *testing.T) {
	e := must(executor.New(executor.Config{Env: "prod", BroadcastOnly: true, Secret: secret}))
	local := must(executor.New(executor.Config{Env: "prod", BroadcastOnly: true, LocalOnly: true, Service: "shop"}))
	router := gin.New()
	e.Mount(router)
	limits := testinput.Limits{Time: 21 * time.Second, Bytes: protocol.MaxRequestBytes + 1<<20}
	for where, c := range map[string]struct {
		handler http.Handler
		path    string
	}{
		"trigger": {e, protocol.TriggerPath}, "under gin": {router, wire.SyncPath},
		"unknown route": {e, "/internal/task/fire"}, "local only": {local, protocol.TriggerPath},
	} {
		for name, peer := range testinput.BadClients("POST " + c.path + " HTTP/1.1") {
			t.Run(where+"/"+name, func(t *testing.T) {
				peer.Visit(t, limits, func() *http.Server { return &http.Server{Handler: c.handler} })
			})
		}
	}
}
