//go:build integration && unix

package release

import (
	"flag"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testjava"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

var everySystem = flag.Bool("every-system", false, "build all six archives as for a release, and check each")

const module = "github.com/nacron/nacron"

const (
	firstGuide  = "docs/guides/getting-started.md"
	goGuide     = "docs/guides/go-service.md"
	springGuide = "docs/guides/spring-boot.md"
	timerGuide  = "docs/guides/timers.md"
)

func TestANewUserFollowsTheManual(t *testing.T) {
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	clone := newTerminal(t).in(t.TempDir())
	// The clone has the checkout's files as they are now, committed or not.
	clone.run(t, fmt.Sprintf("git init -q && git --work-tree %q add --all && git -c user.name=A -c user.email=a@example.com commit -qm All", root))

	// The checkout's own script finds the checkout's packages compiled already.
	script := fmt.Sprintf("%q", filepath.Join(root, "scripts/release"))
	install := block(t, firstGuide, "sh", "scripts/release")
	version := strings.Fields(install)[1]
	if *everySystem {
		clone.run(t, script+" "+version)
	} else {
		clone.export("NACRON_RELEASE_QUICK=1")
	}
	printed := clone.run(t, adapt(t, install, "scripts/release", script,
		"linux/amd64", runtime.GOOS+"/"+runtime.GOARCH, "linux-amd64", runtime.GOOS+"-"+runtime.GOARCH))
	if !strings.Contains(printed, "\nnacron "+version+"\n") {
		t.Errorf("the tool does not say that it is %s:\n%s", version, printed)
	}
	clone.run(t, block(t, firstGuide, "sh", "git config"))

	for name, step := range map[string]func(*testing.T, terminal){
		"archives": func(t *testing.T, term terminal) { checkArchives(t, term, filepath.Join(clone.dir, "dist"), version) },
		"demo":     operateTheDemo,
		"module":   runTheGoService,
		"starter":  func(t *testing.T, term terminal) { runTheSpringService(t, term, version) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			step(t, clone.in(t.TempDir()))
		})
	}
}

func operateTheDemo(t *testing.T, term terminal) {
	addr := testproc.FreeAddr(t)
	_, demo, _ := strings.Cut(strings.TrimSpace(adapt(t, block(t, firstGuide, "sh", "nacron demo"), "/tmp/nacron-demo", ".")), "\n")
	term.start(t, demo+" --listen "+addr).Await("overdue orders in order_timeout_close@")
	term.export("NACRON_URL=http://" + addr)
	term.run(t, block(t, "docs/guides/operating.md", "sh", "nacron tasks"))
	if paused := term.run(t, "nacron tasks --state paused"); !strings.Contains(paused, "order_timeout_close") {
		t.Errorf("the paused tasks are:\n%s", paused)
	}
}

func runTheGoService(t *testing.T, term terminal) {
	s, addr := newShop(t), testproc.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	const last = "log.Fatal(router.Run("
	term.save(t, "main.go", adapt(t, block(t, goGuide, "go", "package main"),
		`"127.0.0.1:8848"`, fmt.Sprintf("%q, Namespace: %q", s.nacos.Addr, s.nacos.Namespace),
		"127.0.0.1:8080", addr, "Port: 8080", "Port: "+port, `"log"`, `"errors"; "log"; "time"`,
		last, block(t, goGuide, "go", "disp.Console")+block(t, timerGuide, "go", "exec.Unschedule")+last))

	steps := strings.TrimSpace(adapt(t, block(t, goGuide, "sh", "go mod init"), "shop:secret@tcp(127.0.0.1:3306)/shop", s.dsn))
	lastLine := strings.LastIndexByte(steps, '\n') + 1
	// Nacron's packages are in a new place, and so are compiled again. That is quicker with no optimising.
	term.run(t, `GOFLAGS+=" '-gcflags=`+module+`/...=-N -l -dwarf=false'"`)
	t.Cleanup(func() { forgetTheClone(t, term) })
	term.run(t, steps[:lastLine])
	service := term.start(t, steps[lastLine:])
	service.Await("executor is registered")

	s.nacos.Logger = slog.New(slog.DiscardHandler)
	client, err := nacos.Connect(t.Context(), s.nacos)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	// Nacos's embedded database sometimes refuses one of several first writes.
	testproc.Eventually(t, "the list is published", func() bool {
		return client.Publish(t.Context(), "DEFAULT_GROUP", "schedule-tasks-prod.yaml", []byte(taskList(t, goGuide)+timerTask(t))) == nil
	})
	s.awaitClosing(t)
	term.run(t, "nacron run order_timeout_close --wait --url http://"+addr+"/nacron")
	term.export("NACRON_URL=http://" + addr + "/nacron")
	s.useTimers(t, term, addr)
}

// forgetTheClone takes its one version out of Go's module cache. The test shares that cache, since packages in any
// other would be compiled anew.
func forgetTheClone(t *testing.T, term terminal) {
	term.run(t, `version=$(awk '{ for (i = 1; i < NF; i++) if ($i == "`+module+`") print $(i + 1) }' go.mod)
		[[ -z $version ]] || {
			cd "$GOMODCACHE"
			chmod -R u+w "`+module+`@$version"
			rm -r "`+module+`@$version" "cache/download/`+module+`/@v/$version".*
			for info in $(grep -lx 'git.*:https://`+module+`' cache/vcs/*.info); do rm -rf "${info%.info}" "$info"; done
		}`)
}

// runTheSpringService adds the guides' snippets to a plain Spring Boot service.
func runTheSpringService(t *testing.T, term terminal, version string) {
	const largeJobs = "docs/guides/large-jobs.md"
	s, console, addr := newShop(t), testproc.FreeAddr(t), testproc.FreeAddr(t)
	_, port, _ := net.SplitHostPort(addr)
	dependency := block(t, springGuide, "xml", "<dependency>")
	if !strings.Contains(dependency, "<version>"+strings.TrimPrefix(version, "v")+"<") {
		t.Errorf("the manual builds %s, and the starter is:\n%s", version, dependency)
	}
	if err := os.CopyFS(term.dir, os.DirFS("testdata/shop")); err != nil {
		t.Fatal(err)
	}
	term.save(t, "pom.xml", adapt(t, read(t, term.dir, "pom.xml"), "<!-- the starter -->", dependency))
	for class, page := range map[string]string{
		"OrderTasks": springGuide, "CountTasks": largeJobs, "ArchiveTasks": "docs/guides/from-xxl-job-handlers.md", "OrderTimers": timerGuide,
	} {
		term.save(t, "src/main/java/shop/"+class+".java", "package shop;\n"+block(t, page, "java", "class "+class))
	}
	term.save(t, "src/main/resources/application.yaml", adapt(t, block(t, springGuide, "yaml", "nacron:"), "127.0.0.1:8848", s.nacos.Addr))
	term.save(t, "schedule-tasks-prod.yaml", taskList(t, springGuide))

	const lean = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
	term.export("MAVEN_OPTS="+os.Getenv("MAVEN_OPTS")+" "+lean, "NACRON_URL=http://"+console)
	term.run(t, "mvn --offline --quiet --batch-mode package && export NACRON_SECRET=$(openssl rand -hex 16)")
	term.start(t, "java "+lean+" -Djava.io.tmpdir=. -jar target/shop-1.jar --server.address=127.0.0.1 --server.port="+port+" --nacron.nacos.namespace="+
		s.nacos.Namespace+" '"+strings.Join(testjava.DataSource(t, s.dsn), "' '")+"'").Await("executor is registered")

	serve, rest, _ := strings.Cut(adapt(t, block(t, springGuide, "sh", "nacron logs"),
		"127.0.0.1:8848", s.nacos.Addr+" --namespace "+s.nacos.Namespace, "127.0.0.1:8849", console), " &\n")
	term.start(t, serve).Await("serving the console")
	if printed := term.run(t, rest); !strings.Contains(printed, " orders") {
		t.Errorf("the handler's log is not in:\n%s", printed)
	}
	s.awaitClosing(t)

	term.save(t, "more.yaml", block(t, largeJobs, "yaml", "count_orders")+"  - {taskId: archive, executorMethod: archiveOrders, params: paid}\n"+timerTask(t))
	term.run(t, "nacron publish more.yaml --yes")
	testproc.Eventually(t, "the new list is in force", func() bool { return strings.Contains(term.run(t, "nacron tasks"), "count_orders") })
	term.run(t, "nacron run count_orders --wait && nacron run archive --wait")
	testproc.Eventually(t, "the child has logged what the shards counted", func() bool {
		return strings.Contains(term.run(t, "nacron logs report || true"), "the shards counted [0, 1, 1, 1]")
	})
	if printed := term.run(t, "nacron logs archive"); !strings.Contains(printed, "archived 1 orders") {
		t.Errorf("the converted handler has logged:\n%s", printed)
	}
	s.useTimers(t, term, addr)
}
