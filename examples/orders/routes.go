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
)

func mountOrders(router gin.IRoutes, db *gorm.DB) {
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
		reply(c, http.StatusCreated, &o, db.WithContext(c.Request.Context()).Create(&o).Error)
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
		result := db.WithContext(c.Request.Context()).Model(&order{}).Where("id = ? AND status = 'unpaid'", id).Update("status", "paid")
		if result.Error == nil && result.RowsAffected == 0 {
			c.JSON(http.StatusConflict, gin.H{"error": "there is no such unpaid order"})
			return
		}
		reply(c, http.StatusOK, gin.H{"status": "paid"}, result.Error)
	})
}

func reply(c *gin.Context, status int, body any, err error) {
	if err != nil {
		slog.Error("a request failed", "path", c.FullPath(), "error", err)
		status, body = http.StatusInternalServerError, gin.H{"error": "the database failed"}
	}
	c.JSON(status, body)
}
