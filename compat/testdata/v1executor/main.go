// Command v1executor is a service that scripts/test-upgrade builds on the first release. Its arguments are a gorm
// driver's name, a DSN and an address.
package main

import (
	"context"
	"log"
	"net/http"
	"os"

	"github.com/glebarez/sqlite"
	"gorm.io/driver/mysql"
	"gorm.io/driver/postgres"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

func main() {
	drivers := map[string]func(string) gorm.Dialector{"mysql": mysql.Open, "postgres": postgres.Open, "sqlite": sqlite.Open}
	db, err := gorm.Open(drivers[os.Args[1]](os.Args[2]))
	if err != nil {
		log.Fatal(err)
	}
	exec, err := executor.New(executor.Config{Env: "prod", DB: db, AllowUnsigned: true})
	if err != nil {
		log.Fatal(err)
	}
	exec.Handle("pay", func(_ context.Context, run executor.Run, tx *gorm.DB) error {
		return tx.Exec("INSERT INTO payments VALUES (?, 1)", run.BatchID).Error
	})
	go func() { log.Fatal(exec.Run(context.Background())) }()
	log.Fatal(http.ListenAndServe(os.Args[3], exec))
}
