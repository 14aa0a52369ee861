package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor/executortest"
	"github.com/nacron/nacron/pkg/protocol"
)

// shop is the service on SQLite, which needs no server.
type shop struct {
	t      *testing.T
	db     *gorm.DB
	router *gin.Engine
	exec   *executortest.Executor
}

func newShop(t *testing.T) shop {
	db, err := gorm.Open(sqlite.Open(filepath.Join(t.TempDir(), "orders.db")+"?_pragma=busy_timeout(30000)&_txlock=immediate"), &gorm.Config{Logger: logger.Discard})
	if err == nil {
		err = db.AutoMigrate(&order{})
	}
	if err != nil {
		t.Fatal(err)
	}
	gin.SetMode(gin.TestMode)
	t.Cleanup(func() {
		if pool, err := db.DB(); err == nil {
			_ = pool.Close()
		}
	})
	s := shop{t, db, gin.New(), executortest.New(t, db)}
	s.exec.Handle("closeOrder", closeOrder)
	s.exec.Handle("closeTimeoutOrder", closeTimeoutOrder)
	mountOrders(s.router, db, s.exec.Executor)
	return s
}

func (s shop) call(method, path, body string, want int) []byte {
	s.t.Helper()
	response := httptest.NewRecorder()
	s.router.ServeHTTP(response, httptest.NewRequest(method, path, strings.NewReader(body)))
	if response.Code != want {
		s.t.Errorf("%s %s %.60s: HTTP %d %s, want %d", method, path, body, response.Code, response.Body, want)
	}
	return response.Body.Bytes()
}

func (s shop) list() (orders []order) {
	s.t.Helper()
	if err := json.Unmarshal(s.call("GET", "/orders", "", http.StatusOK), &orders); err != nil {
		s.t.Fatal(err)
	}
	return orders
}

func TestOrdersArePlacedListedAndPaidOnce(t *testing.T) {
	s, before := newShop(t), time.Now()
	s.call("POST", "/orders", "", http.StatusCreated)
	s.call("POST", "/orders", `{"amountCents": 250, "payWithinSeconds": 60}`, http.StatusCreated)
	s.call("POST", "/orders/2/pay", "", http.StatusOK)
	s.call("POST", "/orders/2/pay", "", http.StatusConflict)

	orders := s.list()
	if len(orders) != 2 || orders[0].Status != "paid" || orders[0].AmountCents != 250 || orders[1].Status != "unpaid" {
		t.Fatalf("the orders are %+v", orders)
	}
	for i, limit := range []time.Duration{time.Minute, payWithin} {
		if placed := orders[i].PayBy.Add(-limit); placed.Before(before.Add(-time.Millisecond)) || placed.After(time.Now()) {
			t.Errorf("%+v is not due after %s", orders[i], limit)
		}
	}
}

func TestATimerClosesAnUnpaidOrderAndSparesAPaidOne(t *testing.T) {
	s := newShop(t)
	s.exec.AddTask(executortest.Task{ID: closeOrderTask, Method: "closeOrder"})
	s.call("POST", "/orders", "", http.StatusCreated)
	s.call("POST", "/orders", "", http.StatusCreated)
	s.call("POST", "/orders/2/pay", "", http.StatusOK)

	s.exec.Advance(payWithin / 2)
	if timers := s.exec.Timers(); len(timers) != 1 || timers[0].Key != "1" || s.list()[1].Status != "unpaid" {
		t.Fatalf("the timers are %+v, and the orders %+v", timers, s.list())
	}
	s.exec.Advance(payWithin / 2)
	if o := s.list(); o[0].Status != "paid" || o[1].Status != "closed" || !strings.HasPrefix(o[1].ClosedBy, "close_order@") {
		t.Errorf("the orders are %+v", o)
	}
	s.call("POST", "/orders/1/pay", "", http.StatusConflict)
}

func TestBadRequestsChangeNothing(t *testing.T) {
	s := newShop(t)
	for _, body := range []string{"{", `{"amountCents": -1}`, `{"payWithinSeconds": 86401}`, strings.Repeat(" ", 5000) + "{}"} {
		s.call("POST", "/orders", body, http.StatusBadRequest)
	}
	s.call("POST", "/orders/1abc/pay", "", http.StatusBadRequest)
	s.call("POST", "/orders/1/pay", "", http.StatusConflict)
	if listed := string(s.call("GET", "/orders", "", http.StatusOK)); listed != "[]" {
		t.Errorf("the orders are %s", listed)
	}

	if err := s.db.Migrator().DropTable(&order{}); err != nil {
		t.Fatal(err)
	}
	if answer := string(s.call("GET", "/orders", "", http.StatusInternalServerError)); strings.Contains(strings.ToLower(answer), "sql") || strings.Contains(answer, "table") {
		t.Errorf("the caller is told %s", answer)
	}
}

func TestOnlyOrdersOverdueAtTheScheduledInstantAreClosed(t *testing.T) {
	s, instant := newShop(t), time.Now().UTC().Add(-time.Hour).Truncate(time.Second)
	if err := s.db.Create([]order{
		{Status: "unpaid", PayBy: instant.Add(time.Minute)},
		{Status: "paid", PayBy: instant.Add(-time.Minute)},
		{Status: "unpaid", PayBy: instant.Add(-time.Minute)},
	}).Error; err != nil {
		t.Fatal(err)
	}
	if answer := s.exec.Fire(executortest.Request{Method: "closeTimeoutOrder", TriggerTime: instant}); answer.Outcome != protocol.Succeeded {
		t.Fatalf("the answer is %+v", answer)
	}

	if o := s.list(); o[0].Status != "closed" || o[0].ClosedBy == "" || o[1].Status != "paid" || o[2].Status != "unpaid" {
		t.Errorf("the orders are %+v", o)
	}
	s.call("POST", "/orders/3/pay", "", http.StatusConflict)
}
