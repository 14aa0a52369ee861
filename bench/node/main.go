// Command node is the shop with an executor, a dispatcher or both, each with its default settings but for the flags.
package main

import (
	"cmp"
	"context"
	"flag"
	"log"
	"net/http"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"

	"github.com/nacron/nacron/bench/shop"
	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/pkg/nacos"
)

const env = "bench"

var (
	dispatches = flag.Bool("dispatch", false, "be a dispatcher; with -dsn too, call the handler in this process")
	dataIDs    = flag.String("data-ids", "", "further task lists, with commas")
	handlers   = flag.Int("handlers", 0, "the executor's MaxConcurrent")
	retention  = flag.Duration("retention", 0, "its Retention")
	console    = flag.Bool("console", false, "serve the console under /nacron")
)

func main() {
	flag.Parse()
	ctx, router, secret := context.Background(), shop.Router(), os.Getenv("NACRON_SECRET")
	client := must(nacos.Connect(ctx, nacos.Config{Addr: *shop.Nacos, Namespace: *shop.Namespace}))
	settings := dispatcher.Config{Env: env, Nacos: client, Secret: secret, DataIDs: strings.FieldsFunc(*dataIDs, func(r rune) bool { return r == ',' })}
	if *shop.DSN != "" {
		own := executor.Config{Env: env, Service: "shop", DB: must(shop.Open()), LocalOnly: *dispatches, MaxConcurrent: *handlers, Retention: *retention}
		if !own.LocalOnly {
			own.Nacos, own.Secret, own.Port = client, secret, int(netip.MustParseAddrPort(*shop.Listen).Port())
		}
		exec := must(executor.New(own))
		exec.Handle("work", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
			return shop.Work(tx, cmp.Or(run.Key, run.TaskID), run.TriggerTime)
		})
		exec.HandleMany("workMany", func(_ context.Context, runs []executor.Run, tx *gorm.DB) error {
			return shop.WorkMany(tx, len(runs), func(i int) (string, time.Time) { return runs[i].Key, runs[i].TriggerTime })
		})
		exec.Mount(router)
		settings.Local = exec.Local()
		go func() { log.Fatal(exec.Run(ctx)) }()
	}
	if *dispatches {
		d := must(dispatcher.New(settings))
		router.GET("/status", func(c *gin.Context) { c.JSON(http.StatusOK, d.Status()) })
		if *console {
			router.Any("/nacron/*path", gin.WrapH(must(d.Console(dispatcher.ConsoleConfig{Prefix: "/nacron", ReadToken: secret}))))
		}
		go func() { log.Fatal(d.Run(ctx)) }()
	}
	log.Fatal(shop.Serve(router))
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
