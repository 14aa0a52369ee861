//go:build integration

package conformance_test

import (
	"path/filepath"
	"regexp"
	"testing"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/tools/conformance"
)

func TestTheGoExecutorOnServers(t *testing.T) {
	t.Parallel()
	gin.SetMode(gin.TestMode)
	for _, server := range []testservers.Database{testservers.MySQL(t), testservers.Postgres(t)} {
		t.Run(server.Name, func(t *testing.T) {
			t.Parallel()
			db, router := open(t, server.Dialector(server.Create(t))), gin.New()
			startExecutor(t, db).Mount(router.Group("/orders"))
			wantLevel(t, serve(t, router)+"/orders", conformance.Full)
			wantIdle(t, db)
		})
	}
}

// It has the tag because it needs Python.
func TestThePythonExample(t *testing.T) {
	t.Parallel()
	python := testproc.Start(t, "python", []string{"NACRON_SECRET=" + secret}, "python3", "-B", "../../../examples/python/main.py",
		"--port=0", "--db="+filepath.Join(t.TempDir(), "example.db"))
	python.Await("serving address=127.0.0.1:")
	report := wantLevel(t, "http://"+regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(python.Output()), conformance.Minimal)
	report.Demanded = conformance.Full
	wantFailures(t, report, "info.handlers")
}
