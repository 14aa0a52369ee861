// Command bare is the shop without Nacron. It gives the floor: the handler in a bare gorm transaction.
package main

import (
	"flag"
	"log"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"golang.org/x/sync/errgroup"
	"gorm.io/gorm"

	"github.com/nacron/nacron/bench/shop"
)

func main() {
	flag.Parse()
	db, err := shop.Open()
	if err != nil {
		log.Fatal(err)
	}
	pool, err := db.DB()
	if err != nil {
		log.Fatal(err)
	}
	pool.SetMaxIdleConns(256) // the floor opens no connection twice
	router := shop.Router()
	router.GET("/floor", func(c *gin.Context) {
		var q struct {
			Workers int           `form:"workers" binding:"min=1,max=256"`
			For     time.Duration `form:"for" binding:"max=1m"`
		}
		if c.BindQuery(&q) != nil {
			return
		}
		commits, err := floor(db, q.Workers, time.Now().Add(q.For))
		if err != nil {
			c.String(http.StatusInternalServerError, "%v", err)
			return
		}
		c.JSON(http.StatusOK, commits)
	})
	log.Fatal(shop.Serve(router))
}

func floor(db *gorm.DB, workers int, until time.Time) (int64, error) {
	var commits atomic.Int64
	var working errgroup.Group
	for range workers {
		working.Go(func() error {
			for now := time.Now(); now.Before(until); now = time.Now() {
				if err := db.Transaction(func(tx *gorm.DB) error { return shop.Work(tx, "task-00000", now) }); err != nil {
					return err
				}
				commits.Add(1)
			}
			return nil
		})
	}
	err := working.Wait()
	return commits.Load(), err
}
