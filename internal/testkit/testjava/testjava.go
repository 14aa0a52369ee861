// Package testjava starts the Spring programs that scripts/java has built. Of this module it imports only testproc.
package testjava

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

// Boot is a generation of Spring Boot.
type Boot string

// The generations that the starter supports.
const (
	Boot2 Boot = "boot2"
	Boot3 Boot = "boot3"
)

// Terminated is the exit status of a JVM that has shut down on SIGTERM.
const Terminated = 143

// Node starts the executor of e2e/spring, which prints "node ready". args are Spring's.
func (b Boot) Node(t testing.TB, name string, env []string, args ...string) *testproc.Process {
	t.Helper()
	dependencies, err := os.ReadFile(built(t, "e2e/spring/target", string(b), "runtime.classpath"))
	if err != nil {
		t.Fatal(err)
	}
	path := []string{built(t, "e2e/spring/target", string(b), "classes"), filepath.Join(built(t, "java/target"), "*"), string(dependencies)}
	return b.start(t, name, env, append([]string{"-cp", strings.Join(path, string(os.PathListSeparator)), "io.github.nacron.node.Node"}, args...))
}

// Orders starts examples/orders-spring.
func (b Boot) Orders(t testing.TB, env []string, args ...string) *testproc.Process {
	t.Helper()
	// The Nacos client writes its logs and caches under the home folder.
	jar := []string{"-Duser.home=" + t.TempDir(), "-jar", built(t, "examples/orders-spring/target", string(b), "orders.jar")}
	return b.start(t, "orders-spring under "+string(b), env, append(jar, args...))
}

func (b Boot) start(t testing.TB, name string, env, args []string) *testproc.Process {
	t.Helper()
	java := "java"
	if b == Boot2 {
		java = cmp.Or(os.Getenv("NACRON_TEST_JAVA8"), java)
	}
	lean := []string{"-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xmx256m", "-Djava.io.tmpdir=" + t.TempDir()}
	return testproc.Start(t, name, env, java, slices.Concat(lean, args, []string{"--spring.main.banner-mode=off"})...)
}

func built(t testing.TB, path ...string) string {
	t.Helper()
	_, source, _, _ := runtime.Caller(0)
	file := filepath.Join(append([]string{source, "../../../.."}, path...)...)
	if _, err := os.Stat(file); err != nil {
		t.Fatalf("run scripts/java build first, or the tests through scripts/test: %v", err)
	}
	return file
}

// DataSource returns Spring's arguments for a MySQL DSN or a PostgreSQL URL.
func DataSource(t testing.TB, dsn string) []string {
	t.Helper()
	arguments := func(jdbc, user, password string) []string {
		return []string{"--spring.datasource.url=jdbc:" + jdbc, "--spring.datasource.username=" + user, "--spring.datasource.password=" + password}
	}
	if u, err := url.Parse(dsn); err == nil && u.Scheme == "postgres" {
		password, _ := u.User.Password()
		return arguments("postgresql://"+u.Host+u.Path+"?sslmode=disable", u.User.Username(), password)
	}
	config, err := mysql.ParseDSN(dsn)
	if err != nil {
		t.Fatal(err)
	}
	return arguments("mysql://"+config.Addr+"/"+config.DBName+"?sslMode=DISABLED&allowPublicKeyRetrieval=true", config.User, config.Passwd)
}
