//go:build integration

package doctor

import (
	"context"
	"net/http"
	"time"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/wire"
)

func executorFaults() faults {
	otherSecret := func(c *executor.Config) { c.Secret = "another" }
	ahead := func(by time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(by) } }
	return faults{
		"no instance": func(s *site) {
			s.list()
			s.want("failed instances .*no usable instance.*never registers.*unique index")
		},
		"another environment": func(s *site) {
			s.list()
			s.executor(func(c *executor.Config) { c.Env = "staging" })
			s.want(`failed instances .*all for other environments.*it serves "staging"`)
		},
		"one of two is unreachable, and then both": func(s *site) {
			s.list()
			_, one := s.executor()
			_, other := s.executor()
			s.examine() // they register once their ports are open
			one.Close()
			s.want("warning instances .*cannot be reached from here: 1 of 2 instances . "+one.URL, "ok index")
			other.Close()
			s.want("failed instances .*cannot be reached from here: 2 of 2")
		},
		"not ready": func(s *site) {
			s.list()
			e, server := serveExecutor(s.t, s.executorConfig())
			s.register(server.URL, e.Metadata())
			s.want("failed instances .*not ready: 1 of 1.*Executor.Run")
		},
		"not mounted": func(s *site) {
			s.list()
			s.register(serve(s.t, http.NotFound), map[string]string{wire.MetadataVersion: "1"})
			s.want("failed instances .*without its routes.*HTTP 404.*Mount")
		},
		"registered without the metadata": func(s *site) {
			s.list()
			_, server := startExecutor(s.t, s.executorConfig())
			s.register(server.URL, nil)
			s.want("warning instances .*Add Executor.Metadata")
		},
		"minimal, and then beside a full one": func(s *site) {
			s.list("- {taskId: b, fixedDelay: 1h}")
			s.register(serve(s.t, http.NotFound), nil)
			s.want("warning instances .*minimal or no executor", `failed ledger [^|]*no ledger[^|]*\| b: .*children, fixedDelay`)
			s.executor()
			s.want("warning instances .*minimal beside others.*1 of 2")
		},
		"only broadcasts": func(s *site) {
			s.list("- {taskId: b, every: 1h, mode: broadcast}")
			s.executor(func(c *executor.Config) { c.BroadcastOnly = true })
			s.want(`failed ledger [^|]*\| a: [^|]*take only broadcasts \| Give`)
		},
		"tags and handlers": func(s *site) {
			s.list("- {taskId: west, tags: {zone: west}}", "- {taskId: typo, executorMethod: wirk}", "- {taskId: rolling, executorMethod: new}",
				"- {taskId: placed, executorMethod: east, tags: {zone: east}}")
			e, _ := s.executor(func(c *executor.Config) { c.Tags = map[string]string{"zone": "east"} })
			for _, method := range []string{"new", "east"} {
				e.HandleWithoutTx(method, func(context.Context, executor.Run) error { return nil })
			}
			_, old := s.executor()
			s.want(`failed tags [^|]*\| {"zone":"west"}, for west \| Add`, `failed handlers .*has east, new, work \| "wirk", for typo \| Correct`,
				`warning handlers [^|]*\| "new" is not on `+old.URL+` \| Finish`)
		},
		"a wrong secret, and none": func(s *site) {
			s.list()
			s.executor()
			_, server := s.executor(otherSecret)
			s.want("failed secret .*refused by 1 of 2 instances . "+server.URL, "ok clock")
			s.Dispatcher.Secret = ""
			s.want("failed secret .*a signature is required by 2 of 2")
		},
		"open to anyone": func(s *site) {
			s.list()
			s.executor(func(c *executor.Config) { c.Secret, c.AllowUnsigned = "", true })
			s.Dispatcher.Secret = ""
			s.want("warning secret .*takes unsigned requests")
		},
		"this machine's clock": func(s *site) {
			s.list()
			s.executor()
			s.Now = ahead(-2 * time.Minute)
			s.want("ok secret", `warning clock : this machine is (1m|2m0s).* behind all the others`)
			s.Now = ahead(10 * time.Minute)
			s.want("ok secret", "ok index", `failed clock : this machine is (9m|10m0s).* ahead of all the others.*refuses every signature`)
		},
		"a wrong clock and a wrong secret": func(s *site) {
			s.list()
			s.executor(otherSecret)
			s.Now = ahead(-time.Hour)
			s.want("failed secret .*secrets differ", "failed clock .* is (59m|1h).* ahead of this machine")
		},
	}
}
