//go:build integration && unix

package release

import (
	"database/sql"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
)

// shop is what the manual takes a user to have: a Nacos, and a MySQL database with orders.
type shop struct {
	nacos nacos.Config
	dsn   string
	db    *sql.DB
}

func newShop(t *testing.T) shop {
	t.Helper()
	s := shop{nacos: testservers.Nacos2(t), dsn: testservers.MySQL(t).Create(t)}
	var err error
	if s.db, err = sql.Open("mysql", s.dsn); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.db.Close() })
	for _, statement := range []string{
		"CREATE TABLE orders (id INT PRIMARY KEY, status VARCHAR(16), pay_by DATETIME)",
		"INSERT INTO orders VALUES (1, 'unpaid', '2001-01-01'), (2, 'paid', '2001-01-01'), (3, 'unpaid', '2999-01-01')",
	} {
		if _, err := s.db.Exec(statement); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

// taskList is that of a guide, except that it fires every second.
func taskList(t *testing.T, page string) string {
	t.Helper()
	return adapt(t, block(t, page, "yaml", "tasks:"), "0 0/5 * * * ?", "* * * * * ?")
}

// timerTask is the entry that the guide to timers adds to a list.
func timerTask(t *testing.T) string {
	t.Helper()
	return adapt(t, block(t, timerGuide, "yaml", "tasks:"), "tasks:\n", "")
}

// useTimers follows that guide's commands, against the service at addr.
func (s shop) useTimers(t *testing.T, term terminal, addr string) {
	t.Helper()
	printed := term.run(t, adapt(t, block(t, timerGuide, "sh", "curl"), "127.0.0.1:8080", addr, "curl ", "curl --noproxy '*' --no-progress-meter "))
	var orders string
	var timers int
	err := s.db.QueryRow("SELECT GROUP_CONCAT(status ORDER BY id), (SELECT COUNT(*) FROM nacron_timer) FROM orders WHERE id > 100").Scan(&orders, &timers)
	if err != nil || orders != "closed,paid" || timers != 0 || !strings.Contains(printed, "close_order@") {
		t.Errorf("the orders are %s, and %d timers are left; error %v; the commands have printed:\n%s", orders, timers, err, printed)
	}
}

// awaitClosing waits for a scheduled run to succeed, and checks that it has closed the overdue order and no other.
func (s shop) awaitClosing(t *testing.T) {
	t.Helper()
	testproc.Eventually(t, "a scheduled run has succeeded", func() bool {
		var runs int
		err := s.db.QueryRow("SELECT COUNT(*) FROM nacron_batch WHERE outcome = 'succeeded' AND batch_id NOT LIKE '%#%'").Scan(&runs)
		return err == nil && runs > 0
	})
	var orders string
	if err := s.db.QueryRow("SELECT GROUP_CONCAT(status ORDER BY id) FROM orders").Scan(&orders); err != nil || orders != "closed,paid,unpaid" {
		t.Errorf("the orders are %s; error %v", orders, err)
	}
}
