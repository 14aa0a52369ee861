//go:build integration

package doctor

import (
	"fmt"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
)

const idle = "warning list .*no enabled task"

const grpcOffset = 1000

func (s *site) emptyList() { s.publish("", s.ownList(), "tasks: []") }

func nacosFaults() faults {
	return faults{
		"the gRPC port is closed": func(s *site) {
			s.Nacos.Addr = s.relayedNacos(0)
			s.want(`failed nacos .*main port is open, but the gRPC port \d+ is closed`)
		},
		"nacos2: the main port is closed": func(s *site) {
			s.emptyList()
			s.Nacos.Addr = s.relayedNacos(grpcOffset)
			s.want(`warning nacos .*the main port \d+ is closed`, idle)
		},
		"nacos3: the main port is closed": func(s *site) {
			s.Nacos.Addr = s.relayedNacos(grpcOffset)
			s.want(`failed nacos .*the main port \d+ is closed.*logging in`)
		},
		"a node of two is down": func(s *site) {
			s.emptyList()
			s.Nacos.Addr += "," + s.relayedNacos()
			s.want("ok nacos", "warning nacos .*nothing answers", idle)
		},
		"nacos2: both ports hang": func(s *site) {
			port := testservers.FreeNacosPort(s.t)
			s.Nacos.Addr = silence(s.t, fmt.Sprint("127.0.0.1:", port))
			silence(s.t, fmt.Sprint("127.0.0.1:", port+grpcOffset))
			wantInTime(s.t, s.Config, "failed nacos .*takes connections but does not serve them")
		},
		"nacos3: no login": func(s *site) {
			s.Nacos.Username, s.Nacos.Password = "", ""
			s.want("failed login .*requires a login.*--username")
		},
		"nacos3: a wrong password": func(s *site) {
			s.Nacos.Password = "not-the-password"
			s.want("failed login .*wrong username or password")
		},
		"nacos3: a user of another namespace": func(s *site) {
			s.Nacos = testservers.Nacos3User(s.t, s.Nacos, "other:*:*")
			s.want("failed login .*has no permission")
		},
		"nacos3: a user who may read only configs": func(s *site) {
			s.list()
			s.Nacos = testservers.Nacos3User(s.t, s.Nacos, s.Nacos.Namespace+":*:config/*")
			s.want("failed dispatchers .*has no permission", "failed instances .*has no permission")
		},
		"the namespace's name for its ID": func(s *site) {
			s.emptyList()
			id := s.Nacos.Namespace
			s.Nacos.Namespace = testservers.NamespaceName(s.Nacos)
			// A Nacos that lists no namespaces can only be seen to lack the list.
			s.want(`failed (namespace .*give its ID, "` + id + `"|list .*is the namespace's ID, not its name)`)
		},
		"nacos3: an unknown namespace": func(s *site) {
			s.Nacos.Namespace = "nowhere"
			s.want(`failed namespace .*no Nacos namespace has the ID "nowhere"`)
		},
		"the list is missing": func(s *site) {
			s.want("failed list " + s.ownList() + ": .*not found in Nacos.*Publish it")
		},
		"the list cannot be parsed": func(s *site) {
			s.publish("", s.ownList(), "tasks: []\ntaks: []")
			s.want(`failed list .*cannot be parsed.*\.yaml:2: unknown top-level key "taks"`)
		},
		"bad entries, in a list and in a config": func(s *site) {
			s.list("- {taskId: b, timeoutMS: 5}", "- {taskId: c, cron: '0 0 9 * * ?', calendar: {validUntil: 2001-01-01}}")
			s.publish(tasklist.ConfigGroup, "scheduler."+s.name+".sweep", `{"handler": "work", "cron": "often"}`)
			s.Dispatcher.App = s.name
			s.executor()
			s.want(`failed list .*1 fault.*\.yaml:4: task "b": unknown field "timeoutMS"`, "warning list .*2 warnings.*time zone.*ran out after 2001",
				`failed list scheduler.*\.sweep:1: .*cron`, "ok handlers")
		},
		"an ID in two lists": func(s *site) {
			s.list()
			s.Dispatcher.DataIDs = []string{s.env + "-team.yaml", s.ownList()}
			s.publish("", s.env+"-team.yaml", listFor(s.name))
			s.want("failed list schedule.*duplicate taskId, in .*yaml:3 and in .*team.yaml:3", "failed list .*team.yaml: .*duplicate taskId")
		},
		"an alert's variable is not set": func(s *site) {
			s.publish("", s.ownList(), "tasks: []\nalerts: {channels: {ops: {type: lark, env: NACRON_ALERT_OPS}, dev: {type: lark, env: NACRON_ALERT_DEV}}}")
			s.Getenv = func(name string) string { return map[string]string{"NACRON_ALERT_DEV": secret}[name] }
			s.want(idle, `warning alerts [^|]*\| channel "ops" needs NACRON_ALERT_OPS \| Set them`)
		},
	}
}

func dispatcherFaults() faults {
	embedded := func(s *site, service string) func(*dispatcher.Config) {
		e, _ := startExecutor(s.t, s.executorConfig(func(c *executor.Config) {
			c.Service, c.Secret, c.LocalOnly, c.Tags = service, "", true, map[string]string{"zone": "east"}
		}))
		return func(c *dispatcher.Config) { c.Secret, c.Local = "", e.Local() }
	}
	return faults{
		"no fault": func(s *site) {
			s.list()
			s.executor()
			s.executor(func(c *executor.Config) { c.Prefix = "/shop" })
			s.dispatcher()
			s.dispatcher()
			s.want("ok nacos", "ok login", "ok namespace", "ok list", "ok dispatchers : 2 registered", "ok instances .*2 instances",
				"ok secret .*2 instances", "ok handlers", "ok ledger", "ok index", "ok clock")
		},
		"there is none": func(s *site) {
			s.emptyList()
			wantLines(s.t, s.examine(), idle, "failed dispatchers : none is registered as nacron-dispatcher."+s.env)
		},
		"nacos3: they may not keep the last good list": func(s *site) {
			s.emptyList()
			user := testservers.Nacos3User(s.t, s.Nacos, s.Nacos.Namespace+":*:naming/*")
			testservers.AllowReading(s.t, user, s.Nacos.Namespace+":*:*")
			s.dispatcher(func(c *dispatcher.Config) { c.Nacos = connect(s.t, user) })
			s.want(idle, "warning list .*have not kept this version.*write the data ID nacron-last-good."+s.env)
		},
		"none holds a list": func(s *site) {
			s.emptyList()
			s.Dispatcher.DataIDs = []string{s.env + "-team.yaml"}
			s.publish("", s.env+"-team.yaml", listFor(s.name))
			s.executor()
			s.dispatcher()
			s.want(idle, "failed dispatchers .*team.yaml: no dispatcher holds this list")
		},
		"one has another version": func(s *site) {
			s.Dispatcher.DataIDs = []string{s.ownList()}
			s.emptyList()
			s.Dispatcher.TaskFile = withoutNacos(s.t, "tasks: []").Dispatcher.TaskFile
			for _, file := range []string{s.Dispatcher.TaskFile, withoutNacos(s.t, "tasks: [] # older").Dispatcher.TaskFile} {
				s.dispatcher(func(c *dispatcher.Config) { c.TaskFile, c.DataIDs = file, s.Dispatcher.DataIDs })
			}
			// A dispatcher registers once it has one of its lists.
			testproc.Eventually(s.t, "one dispatcher is found to differ", func() bool {
				return fits(s.examine(), idle, idle, `warning dispatchers [^|]*another version[^|]*\| [^|]* has \w{32} \| If`)
			})
		},
		"their zones differ": func(s *site) {
			s.emptyList()
			for _, name := range []string{"Asia/Shanghai", "UTC"} {
				zone, err := time.LoadLocation(name)
				must(s.t, err)
				s.dispatcher(func(c *dispatcher.Config) { c.Zone = zone })
			}
			s.want(idle, `warning dispatchers .*different time zones.*\+00:00.*\+08:00`)
		},
		"replicas have no HTTP": func(s *site) {
			s.list("- {taskId: b, tags: {zone: east}}", "- {taskId: c, tags: {zone: west}}")
			s.dispatcher(embedded(s, s.name))
			s.want("warning instances .*1 embedded replica with no HTTP", `failed tags [^|]*\| {"zone":"west"}, for c \| Add`)
		},
		"all keep to another service": func(s *site) {
			s.list()
			s.executor()
			s.dispatcher(embedded(s, "other"))
			s.want("failed dispatchers svc-.*none takes this one's tasks")
		},
	}
}
