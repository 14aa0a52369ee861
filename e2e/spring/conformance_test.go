//go:build integration

package spring

import (
	"flag"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/internal/tools/conformance"
)

var everyPair = flag.Bool("every-pair", false, "check each Boot on each database, in place of one Boot a database")

func TestTheStarterConforms(t *testing.T) {
	t.Parallel()
	usual := map[string]testjava.Boot{testservers.MySQL(t).Name: testjava.Boot2, "postgres": testjava.Boot3}
	for _, database := range testservers.Databases(t) {
		for _, boot := range []testjava.Boot{testjava.Boot2, testjava.Boot3} {
			if !*everyPair && usual[database.Name] != boot {
				continue
			}
			t.Run(string(boot)+" on "+database.Name, func(t *testing.T) {
				t.Parallel()
				n := startNode(t, boot, database, "--server.servlet.context-path=/shop")
				report, err := conformance.Check(t.Context(), conformance.Config{URL: "http://" + n.addr + "/shop", Secret: n.secret, Level: conformance.Full})
				if err != nil {
					t.Fatal(err)
				}
				for _, failure := range report.Failures() {
					t.Error(failure)
				}
				if report.Reached != conformance.Full {
					t.Errorf("it reaches the level %q", report.Reached)
				}
				t.Run("a workflow across Go and Java", func(t *testing.T) { n.runWorkflow(t, database, "http://"+n.addr+"/shop") })
			})
		}
	}
}
