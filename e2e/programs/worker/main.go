// Command worker is the executor of the end-to-end tests. It prints each request that it gets, and POST /leave stops
// the executor while the host goes on serving.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/gin-gonic/gin"
	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/nacos"
)

var (
	service   = flag.String("service", "task-executor", "the Nacos service")
	zone      = flag.String("zone", "", "the value of its tag zone")
	env       = flag.String("env", "prod", "the environment")
	dsn       = flag.String("dsn", "", "the database, which has the tables effects and counters")
	nacosAddr = flag.String("nacos", "", "Nacos's host:port; without it the worker does not register")
	namespace = flag.String("namespace", "", "the Nacos namespace's ID")
	username  = flag.String("username", "", "the Nacos user")
	weight    = flag.Float64("weight", 1, "the Nacos weight")
	prefix    = flag.String("prefix", "", "mount the executor under this path, and register as a host does for itself")
)

func main() {
	flag.Parse()
	ctx, leave := context.WithCancel(context.Background())
	db := must(gorm.Open(mysql.Open(*dsn), &gorm.Config{Logger: logger.Discard}))
	must(db.DB()).SetMaxIdleConns(32)
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	addr := listener.Addr().(*net.TCPAddr)

	var client *nacos.Client
	if *nacosAddr != "" {
		client = must(nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, Namespace: *namespace,
			Username: *username, Password: os.Getenv("NACRON_NACOS_PASSWORD")}))
	}
	cfg := executor.Config{Env: *env, Service: *service, IP: addr.IP.String(), Port: addr.Port, Weight: *weight,
		DB: db, Secret: os.Getenv("NACRON_SECRET")}
	if *prefix == "" {
		cfg.Nacos = client
	}
	if *zone != "" {
		cfg.Tags = map[string]string{"zone": *zone}
	}
	exec := must(executor.New(cfg))
	handle(exec, addr.String())
	handleShards(exec, db)

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.Use(func(c *gin.Context) { log.Println("request", c.Request.URL.Path) })
	router.POST("/leave", func(*gin.Context) { leave() })
	exec.Mount(router.Group(*prefix))
	if *prefix != "" {
		metadata := exec.Metadata()
		metadata["team"] = "billing"
		must(client.Register(ctx, *service, nacos.Instance{IP: cfg.IP, Port: cfg.Port, Metadata: metadata}))
	}
	go func() { log.Println("the executor has stopped:", exec.Run(ctx)) }()
	log.Printf("serving address=%s", addr)
	log.Fatal(http.Serve(listener, router))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
