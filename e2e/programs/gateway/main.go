// Command gateway, for the end-to-end tests, is a gin service that registers itself in Nacos and embeds a dispatcher
// on the same connection.
package main

import (
	"context"
	"flag"
	"log"
	"net"
	"net/http"
	"os"

	"github.com/gin-gonic/gin"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/pkg/nacos"
)

var (
	env       = flag.String("env", "prod", "the environment")
	nacosAddr = flag.String("nacos", "", "Nacos's host:port")
	namespace = flag.String("namespace", "", "the Nacos namespace's ID")
	username  = flag.String("username", "", "the Nacos user")
)

func main() {
	flag.Parse()
	log.Fatal(run(context.Background()))
}

func run(ctx context.Context) error {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	addr := listener.Addr().(*net.TCPAddr)
	client, err := nacos.Connect(ctx, nacos.Config{Addr: *nacosAddr, Namespace: *namespace,
		Username: *username, Password: os.Getenv("NACRON_NACOS_PASSWORD")})
	if err != nil {
		return err
	}
	if _, err := client.Register(ctx, "gateway", nacos.Instance{IP: addr.IP.String(), Port: addr.Port}); err != nil {
		return err
	}
	disp, err := dispatcher.New(dispatcher.Config{Env: *env, Nacos: client, Secret: os.Getenv("NACRON_SECRET")})
	if err != nil {
		return err
	}
	go disp.Run(ctx) //nolint:errcheck // it logs why it stops

	gin.SetMode(gin.ReleaseMode)
	router := gin.New()
	router.GET("/status", func(c *gin.Context) { c.JSON(http.StatusOK, disp.Status()) })
	router.GET("/tasks/:id", func(c *gin.Context) {
		status, err := disp.Task(c.Request.Context(), c.Param("id"))
		answer(c, status, err)
	})
	router.POST("/trigger", func(c *gin.Context) {
		var request dispatcher.Request
		if c.BindJSON(&request) == nil {
			batchID, err := disp.Trigger(c.Request.Context(), request)
			answer(c, batchID, err)
		}
	})
	log.Printf("serving address=%s", addr)
	return http.Serve(listener, router)
}

func answer(c *gin.Context, value any, err error) {
	if err != nil {
		c.String(http.StatusServiceUnavailable, "%s", err)
		return
	}
	c.JSON(http.StatusOK, value)
}
