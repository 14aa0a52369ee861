package main

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/gin-gonic/gin"
	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
)

func mountOrders(router gin.IRoutes, db *gorm.DB, exec *executor.Executor) {
	router.POST("/orders", func(c *gin.Context) {
		var request struct {
			AmountCents      int64 `json:"amountCents" binding:"min=0"`
			PayWithinSeconds int64 `json:"payWithinSeconds" binding:"min=0,max=86400"`
		}
		c.Request.Body = http.MaxBytesReader(c.Writer, c.Request.Body, 4096)
		if err := c.ShouldBindJSON(&request); err != nil && !errors.Is(err, io.EOF) {
			c.JSON(http.StatusBadRequest, gin.H{"error": err.Error()})
			return
		}
		limit := cmp.Or(time.Duration(request.PayWithinSeconds)*time.Second, payWithin)
		o := order{AmountCents: request.AmountCents, Status: "unpaid", PayBy: time.Now().UTC().Add(limit).Truncate(time.Millisecond)}
		err := db.WithContext(c.Request.Context()).Transaction(func(tx *gorm.DB) error { return place(tx, exec, &o) })
		reply(c, http.StatusCreated, &o, err)
	})
	router.GET("/orders", func(c *gin.Context) {
		orders := []order{}
		reply(c, http.StatusOK, &orders, db.WithContext(c.Request.Context()).Order("id DESC").Limit(100).Find(&orders).Error)
	})
	router.POST("/orders/:id/pay", func(c *gin.Context) {
		id, err := strconv.ParseUint(c.Param("id"), 10, 63)
		if err != nil {
			c.JSON(http.StatusBadRequest, gin.H{"error": "an order's ID is a number"})
			return
		}
		err = db.WithContext(c.Request.Context()).Transaction(func(tx *gorm.DB) error { return pay(tx, exec, id) })
		if errors.Is(err, errNotUnpaid) {
			c.JSON(http.StatusConflict, gin.H{"error": err.Error()})
			return
		}
		reply(c, http.StatusOK, gin.H{"status": "paid"}, err)
	})
}

func reply(c *gin.Context, status int, body any, err error) {
	if err != nil {
		slog.Error("a request failed", "path", c.FullPath(), "error", err)
		status, body = http.StatusInternalServerError, gin.H{"error": "the database failed"}
	}
	c.JSON(status, body)
}
