// Package shop is the service that the benchmarks measure: gin, gorm and the Nacos SDK, and a handler of one INSERT.
// It imports nothing of Nacron's.
package shop

import (
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/pprof"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/nacos-group/nacos-sdk-go/v2/clients"
	"github.com/nacos-group/nacos-sdk-go/v2/common/constant"
	"github.com/nacos-group/nacos-sdk-go/v2/vo"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// The flags of every program.
var (
	Listen    = flag.String("listen", "", "the address to serve")
	DSN       = flag.String("dsn", "", "the database")
	Nacos     = flag.String("nacos", "", "Nacos's address")
	Namespace = flag.String("namespace", "", "its namespace")
	useSDK    = flag.Bool("sdk", false, "register and listen to a config through the Nacos SDK, as a business service does")
)

const columns = " PRIMARY KEY, task_id VARCHAR(64) NOT NULL, due_us BIGINT NOT NULL, late_us BIGINT NOT NULL)"

// Tables has the one that [Work] writes to, for each database. It has no unique index on the run, so that one which is doubled shows.
var Tables = map[string]string{"mysql": "CREATE TABLE work (id BIGINT AUTO_INCREMENT" + columns, "postgres": "CREATE TABLE work (id BIGSERIAL" + columns}

var dial = mysql.Open

// Work is the handler. Lateness is its clock just before the INSERT, less the time at which it was due.
func Work(tx *gorm.DB, taskID string, due time.Time) error {
	return tx.Exec("INSERT INTO work (task_id, due_us, late_us) VALUES (?, ?, ?)", taskID, due.UnixMicro(), time.Since(due).Microseconds()).Error
}

// WorkMany is [Work] for n timers, in one statement.
func WorkMany(tx *gorm.DB, n int, timer func(i int) (key string, due time.Time)) error {
	var args []any
	for i := range n {
		key, due := timer(i)
		args = append(args, key, due.UnixMicro(), time.Since(due).Microseconds())
	}
	return tx.Exec("INSERT INTO work (task_id, due_us, late_us) VALUES (?, ?, ?)"+strings.Repeat(", (?, ?, ?)", n-1), args...).Error
}

// Open leaves the pool as gorm makes it, as the manual's programs do.
func Open() (*gorm.DB, error) { return gorm.Open(dial(*DSN), &gorm.Config{Logger: logger.Discard}) }

// Usage is what a process holds.
type Usage struct {
	// HeapBytes are those that are live after a collection.
	HeapBytes  uint64
	Goroutines int
}

// Router serves the process's [Usage] and profiles.
func Router() *gin.Engine {
	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/usage", func(c *gin.Context) {
		var memory runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&memory)
		c.JSON(http.StatusOK, Usage{memory.HeapAlloc, runtime.NumGoroutine()})
	})
	router.GET("/cpu", gin.WrapF(pprof.Profile))
	router.GET("/heap", gin.WrapH(pprof.Handler("heap")))
	return router
}

// Serve prints "serving" once the port is open, and returns only with an error.
func Serve(router *gin.Engine) error {
	if *useSDK {
		if err := joinNacos(); err != nil {
			return err
		}
	}
	listener, err := net.Listen("tcp", *Listen)
	if err != nil {
		return err
	}
	fmt.Println("serving")
	return (&http.Server{Handler: router, ReadHeaderTimeout: time.Minute}).Serve(listener)
}

func joinNacos() error {
	server, own := netip.MustParseAddrPort(*Nacos), netip.MustParseAddrPort(*Listen)
	settings := vo.NacosClientParam{ServerConfigs: []constant.ServerConfig{{IpAddr: server.Addr().String(), Port: uint64(server.Port())}},
		ClientConfig: &constant.ClientConfig{NamespaceId: *Namespace, TimeoutMs: 5000, LogDir: os.TempDir(), CacheDir: os.TempDir(), NotLoadCacheAtStart: true}}
	naming, namingErr := clients.NewNamingClient(settings)
	config, configErr := clients.NewConfigClient(settings)
	if err := errors.Join(namingErr, configErr); err != nil {
		return err
	}
	_, err := naming.RegisterInstance(vo.RegisterInstanceParam{ServiceName: "storefront", Ip: own.Addr().String(), Port: uint64(own.Port()),
		Weight: 1, Enable: true, Healthy: true, Ephemeral: true})
	return errors.Join(err, config.ListenConfig(vo.ConfigParam{DataId: "storefront.yaml", Group: "DEFAULT_GROUP", OnChange: func(_, _, _, _ string) {}}))
}
