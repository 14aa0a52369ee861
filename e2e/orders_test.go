//go:build integration

package e2e

import (
	"crypto/md5"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

func TestOrdersFollowTheListInNacos(t *testing.T) {
	t.Parallel()
	for name, config := range map[string]func(*testing.T) nacos.Config{
		"nacos2":                                func(t *testing.T) nacos.Config { return testservers.Nacos2(t) },
		"nacos3 with a login for one namespace": limitedNacos3,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, config(t))
			ordersFollowTheList(t, s, s.start("orders", s.ordersFlags()...), s.start("orders", s.ordersFlags()...), 0)
		})
	}
}

func limitedNacos3(t *testing.T) nacos.Config {
	admin := testservers.Nacos3(t)
	return testservers.Nacos3User(t, admin, admin.Namespace+":*:*")
}

// ordersFollowTheList takes two executors of the orders example, and the status with which they end on SIGTERM.
func ordersFollowTheList(t *testing.T, s *site, a, b server, terminated int) {
	content, err := os.ReadFile("testdata/" + dataID)
	if err != nil {
		t.Fatal(err)
	}
	original := string(content)
	s.publish(original)

	before := time.Now()
	serve := s.serve("--zone=Asia/Shanghai")
	added := awaitLine(t, serve.Process, "a task is added", "taskId=order_timeout_close")
	_, text, _ := strings.Cut(added, "next=")
	next, err := time.Parse(time.RFC3339, text)
	if err != nil || next.Unix()%300 != 0 || next.Before(before) || time.Until(next) > 5*time.Minute || !strings.HasSuffix(text, "+08:00") {
		t.Errorf("a dispatcher that started at %s says: %s", before, added)
	}
	awaitStatus(t, serve, dispatcher.Status{Checksum: checksum(original), Tasks: 1})

	// Two orders fall due in each second.
	s.exec(`INSERT INTO orders (pay_by) WITH RECURSIVE n (i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < 600)
		SELECT UTC_TIMESTAMP(3) + INTERVAL i * 500000 MICROSECOND FROM n`)
	everySecond := strings.Replace(original, "0 0/5 * * * ?", "* * * * * ?", 1)
	s.publish(everySecond)
	eventually(t, func() error { return closedInTurn(s, a.addr, b.addr) })

	s.publish(strings.Replace(everySecond, "enabled: true", "enabled: false", 1))
	awaitLine(t, serve.Process, "a task is changed", "next=never")
	disabled := time.Now()
	awaitOverdue(s, disabled.Add(4*time.Second), func(unpaid int) bool { return unpaid >= 2 })
	enabled := time.Now()
	s.publish(everySecond)
	awaitOverdue(s, disabled, func(unpaid int) bool { return unpaid <= 2 })
	if ran := query[[]string](s, "SELECT batch_id FROM nacron_attempt WHERE trigger_time > ? AND trigger_time < ?",
		disabled.UnixMilli(), enabled.UnixMilli()); len(ran) > 0 {
		t.Errorf("ran while the task was disabled: %v", ran)
	}
	timersCloseUnpaidOrders(t, s, serve, b)

	for p, want := range map[server]int{serve: 0, a: terminated, b: terminated} {
		if p.Exited() {
			t.Fatalf("%s ended by itself", p.addr)
		}
		p.Signal(syscall.SIGTERM)
		if code := p.Wait(); code != want {
			t.Errorf("%s exited with %d on SIGTERM", p.addr, code)
		}
		checkNoSecrets(t, p.Output(), s.secret, s.nacos.Password)
	}
}

// timersCloseUnpaidOrders publishes the example's own list, whose cron job waits for the night.
func timersCloseUnpaidOrders(t *testing.T, s *site, serve, shop server) {
	list, err := os.ReadFile("../examples/orders/" + dataID)
	if err != nil {
		t.Fatal(err)
	}
	s.publish(string(list))
	awaitLine(t, serve.Process, "a task is added", "taskId=close_order")
	type order struct{ ID int }
	place := func(seconds int) order { // the Go example reads the body, and the Spring one the query
		return call[order](t, http.MethodPost, fmt.Sprint(shop.url(), "/orders?payWithinSeconds=", seconds), fmt.Sprintf(`{"payWithinSeconds": %d}`, seconds))
	}
	timers := func(o order) int {
		return query[int](s, "SELECT COUNT(*) FROM nacron_timer WHERE timer_key = ?", fmt.Sprint(o.ID))
	}
	state := func(o order) string {
		return query[string](s, "SELECT CONCAT(status, ' ', closed_by) FROM orders WHERE id = ?", o.ID)
	}
	unpaid, paid := place(1), place(3600)
	set := timers(paid)
	call[any](t, http.MethodPost, fmt.Sprint(shop.url(), "/orders/", paid.ID, "/pay"), "")
	eventually(t, func() error {
		if got := state(unpaid); !strings.HasPrefix(got, "closed close_order@") {
			return fmt.Errorf("the unpaid order is %s", got)
		}
		return nil
	})
	if set != 1 || timers(paid) != 0 || state(paid) != "paid " {
		t.Errorf("the paid order had %d timers, has %d, and is %s", set, timers(paid), state(paid))
	}
	if status, answer := send(t, http.MethodPost, fmt.Sprint(shop.url(), "/orders/", unpaid.ID, "/pay"), http.Header{}, ""); status != http.StatusConflict {
		t.Errorf("paying the closed order gives HTTP %d %s", status, answer)
	}
}

// closedInTurn reports whether the last six runs that closed orders were a second apart, on a and b in turn.
func closedInTurn(s *site, a, b string) error {
	runs := query[[]effect](s, `SELECT DISTINCT a.trigger_time, a.instance FROM orders o
		JOIN nacron_attempt a ON a.batch_id = CAST(o.closed_by AS BINARY) AND a.failure = ''
		WHERE o.status = 'closed' ORDER BY a.trigger_time DESC LIMIT 6`)
	other := map[string]string{a: b, b: a}
	inTurn := len(runs) == 6
	for i := 1; i < len(runs); i++ {
		inTurn = inTurn && runs[i].Instance == other[runs[i-1].Instance] && runs[i-1].TriggerTime-runs[i].TriggerTime == 1000
	}
	if !inTurn {
		return fmt.Errorf("orders were last closed by %+v", runs)
	}
	return nil
}

// awaitOverdue waits on the number of unpaid orders that have fallen due since an instant.
func awaitOverdue(s *site, since time.Time, wanted func(unpaid int) bool) {
	s.t.Helper()
	eventually(s.t, func() error {
		if n := query[int](s, "SELECT COUNT(*) FROM orders WHERE status = 'unpaid' AND pay_by BETWEEN ? AND ?", since, time.Now()); !wanted(n) {
			return fmt.Errorf("%d orders are overdue since %s", n, since)
		}
		return nil
	})
}

func checksum(list string) string { return fmt.Sprintf("%x", md5.Sum([]byte(list))) }

func awaitStatus(t *testing.T, serve server, want dispatcher.Status) {
	t.Helper()
	eventually(t, func() error {
		if got := call[dispatcher.Status](t, http.MethodGet, serve.url()+"/healthz", ""); got != want {
			return fmt.Errorf("the status is %+v, want %+v", got, want)
		}
		return nil
	})
}
