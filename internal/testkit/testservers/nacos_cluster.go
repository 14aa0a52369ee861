//go:build unix

package testservers

import (
	"archive/zip"
	"crypto/rand"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

// nodeProperties gives a node its database, and the cache of users that a stock server has. Without that cache, a node
// that has lost its database refuses everybody, where a stock one goes on serving.
const nodeProperties = `spring.sql.init.platform=mysql
db.num=1
db.url.0=jdbc:mysql://%s/%s?characterEncoding=utf8&connectTimeout=1000&socketTimeout=30000&useSSL=false&allowPublicKeyRetrieval=true&serverTimezone=UTC
db.user.0=%s
db.password.0=%s
db.pool.config.connectionTimeout=3000
db.pool.config.maximumPoolSize=4
nacos.core.auth.caching.enabled=true
`

// NacosCluster is three nodes of Nacos 3 with the login on, which keep their configs in MySQL. It takes a minute of
// processor time to start and 2 GB of memory, so tests share one. Call its methods from one goroutine.
type NacosCluster struct {
	Nodes    [3]*NacosNode
	password string
}

// NacosNode is a member of a [NacosCluster]. Besides what a server can, it can be frozen, and lose its database.
type NacosNode struct {
	*NacosServer
	database *Address
}

// StartNacosCluster starts a private cluster, and kills it when the test ends. Raft listens on every interface, so it
// starts only in the network namespace of scripts/servers.
func StartNacosCluster(t testing.TB) *NacosCluster {
	t.Helper()
	if own, err := os.Readlink("/proc/self/ns/net"); err != nil || own != os.Getenv("NACRON_TEST_NETWORK") {
		t.Fatal("a Nacos cluster needs the servers' network namespace: as root on Linux, " + howToRun)
	}
	database := createNacosSchema(t)
	c := &NacosCluster{password: rand.Text()}
	var members strings.Builder
	for i, port := range freeNacosPorts(t, len(c.Nodes)) {
		c.Nodes[i] = &NacosNode{&NacosServer{t: t, version: "v3", port: port, dir: t.TempDir()}, NewAddressAt(t, loopback(port+2), database.Addr)}
		fmt.Fprintln(&members, loopback(port))
	}
	for _, n := range c.Nodes {
		writeFiles(t, filepath.Join(n.dir, "conf"), map[string]string{"cluster.conf": members.String(),
			"own.properties": fmt.Sprintf(nodeProperties, n.database.Addr, database.DBName, database.User, database.Passwd)})
		n.Launch()
	}
	for _, n := range c.Nodes {
		n.Await()
	}
	testproc.Eventually(t, "the cluster has an administrator", func() bool {
		return admin(c.Nodes[0].Config(), http.MethodPost, "/v3/auth/user/admin", url.Values{"password": {c.password}}) == nil
	})
	for _, n := range c.Nodes { // each reloads its users every 15 s
		testproc.Eventually(t, "every node knows the administrator", func() bool {
			return admin(c.Config(n), http.MethodGet, "/v3/admin/core/namespace/list", nil) == nil
		})
	}
	return c
}

// Config returns a config for the public namespace, with the administrator's login. It lists the given nodes, or else all.
func (c *NacosCluster) Config(nodes ...*NacosNode) nacos.Config {
	if len(nodes) == 0 {
		nodes = c.Nodes[:]
	}
	var addrs []string
	for _, n := range nodes {
		addrs = append(addrs, loopback(n.port))
	}
	return nacos.Config{Addr: strings.Join(addrs, ","), Username: "nacos", Password: c.password}
}

// Freeze stops the node as SIGSTOP does. Its ports go on taking connections.
func (n *NacosNode) Freeze() { n.Signal(syscall.SIGSTOP) }

// Thaw lets a frozen node go on.
func (n *NacosNode) Thaw() { n.Signal(syscall.SIGCONT) }

// CutDatabase parts the node from the config database. It goes on serving the configs that it has.
func (n *NacosNode) CutDatabase() { n.database.Cut() }

// HealDatabase undoes CutDatabase.
func (n *NacosNode) HealDatabase() { n.database.Heal() }

// createNacosSchema makes a database with the tables that the server's own jar describes.
func createNacosSchema(t testing.TB) *mysql.Config {
	t.Helper()
	run(t, launcher(t), "install", "v3")
	jars, _ := filepath.Glob(filepath.Join(cacheDir(), "nacos", "v3", "lib", "nacos-config-3*.jar"))
	if len(jars) != 1 {
		t.Fatalf("found %d jars of nacos-config, want 1", len(jars))
	}
	jar, err := zip.OpenReader(jars[0])
	must(t, err)
	defer jar.Close()
	schema, err := fs.ReadFile(jar, "META-INF/mysql-schema.sql")
	must(t, err)
	server := MySQL(t)
	config, err := mysql.ParseDSN(server.Create(t))
	must(t, err)
	config.MultiStatements = true
	server.AdminDSN = config.FormatDSN()
	if err := server.exec(string(schema)); err != nil {
		t.Fatalf("creating Nacos's tables: %v", err)
	}
	return config
}
