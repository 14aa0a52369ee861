//go:build integration

package console

import (
	"database/sql"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/dispatcher"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/internal/testkit/testservers"
	"github.com/nacron/nacron/pkg/nacos"
	"github.com/nacron/nacron/pkg/protocol"
)

// failingTasks is more than the list of tasks has on a page.
const failingTasks = 70

func troubledList() string {
	last := time.Now().Add(-30 * time.Minute).UTC().Truncate(time.Minute)
	list := fmt.Sprintf(`defaults: {executorService: billing, executorMethod: work, timezone: UTC}
tasks:
  - {taskId: outage, every: 1m, misfire: skip, startAt: '%s', endAt: '%s'}
  - {taskId: warm, every: 1s, mode: broadcast, executorMethod: export, timeoutMs: 100}
  - {taskId: rebuild, every: 2s, overlap: replace, executorMethod: export, timeoutMs: 0}
  - {taskId: hang, every: 1s, overlap: skip, executorMethod: export, timeoutMs: 0}
  - {taskId: mail, every: 1h, executorService: mailer}
  - {taskId: pack, every: 1s, executorService: archive}
  - {taskId: count, every: 1s, executorService: stock}
  - {taskId: old, every: 1h, executorService: legacy}
`, last.Add(-99*time.Minute).Format(time.RFC3339), last.Format(time.RFC3339))
	for i := range failingTasks {
		list += fmt.Sprintf("  - {taskId: pay_%02d, every: 1m, misfire: all, startAt: '%s', endAt: '%[2]s', params: {fail: true, memo: declined}}\n",
			i, last.Format(time.RFC3339))
	}
	return list
}

// TestWhatNeedsAttention gives each service a trouble of its own, and reads of them in both languages.
func TestWhatNeedsAttention(t *testing.T) {
	browser, c := startBrowser(t), startClusterWith(t, 10*time.Second, inSpring("en", "billing", "stock", "archive")...)
	archive, stock, legacy := c.database(), c.database(), c.database()
	c.startExecutor("archive", archive, 1, "east")
	c.startExecutor("stock", stock, 1, "east")
	stopOneOfTwo, rollBack := c.startExecutor("legacy", legacy, 1, "east"), c.startExecutor("legacy", legacy, 1, "west")
	c.publish(troubledList())
	c.listFrozenDispatcher()
	tabs := []*tab{newTab(browser, t, c.withUser, "en"), newTab(browser, t, c.withUser, "zh-CN")}
	step := func(name string, look func(b *tab)) {
		for _, b := range tabs {
			t.Run(name+"/"+b.language, func(t *testing.T) {
				b.t = t
				look(b)
			})
		}
	}
	testproc.Eventually(t, "the archive has run a few times", func() bool {
		var runs int64
		return archive.Model(&effect{}).Count(&runs).Error == nil && runs > 3
	})

	step("every failing task can be reached", func(b *tab) {
		b.open("")
		b.await(`$('.tile[data-key="failed"] b').innerText == %s`, failingTasks+1) // with the broadcast
		b.look("overview-many")
		b.press("#attention summary")
		b.await(`$$("#attention li.is-failed").filter(e => e.checkVisibility()).length === %s`, failingTasks+1)
		b.follow(`.tile[data-key="failed"]`)
		b.await(`$$("tbody tr").length === 50`)
		b.follow("[rel=next]")
		b.await(`$$("tbody tr").length === %s`, failingTasks+1-50)
	})

	// These take some seconds to be noticed, so they begin together.
	stopOneOfTwo()
	c.fill(stock)
	c.check(archive.Exec("DELETE FROM nacron_batch").Error)
	c.startExecutor("mailer", c.database(), 1, "west")
	t.Cleanup(testservers.PublishBeta(t, c.config, dataID, "tasks: []", c.client.LocalIP()))
	laptop := c.startLaptop("tasks: [{taskId: outage, every: 2s, executorService: billing, executorMethod: work}]")

	step("one of two executors stops", func(b *tab) {
		b.open("")
		b.follow(`.tile[data-key="degraded"]`)
		b.sees("#attention li", "legacy", b.say("wait.instance_gone"), b.either("have left", "已下线"), "127.0.0.1:")
		b.look("overview-degraded")
	})
	rollBack()
	c.listTriggerOnly("legacy")
	step("an outage counts each instant", func(b *tab) {
		b.open(taskPage("outage") + "&window=24h")
		b.sees("#chart-outcomes", b.say("status.skipped")+" 100", b.say("chart.rate")+" 0%")
	})
	step("work that never gets done", func(b *tab) {
		for id, texts := range map[string][]string{
			"warm":    {b.say("kind.failed"), b.either("took longer", "超时")},
			"rebuild": {b.say("wait.replaced"), b.either("cancelled by the next one", "都被下一次取消了")},
			"hang":    {b.say("wait.unending"), b.either("still at work", "仍在执行")},
		} {
			b.open(taskPage(id))
			b.sees(".concerns li", texts...)
			b.lacks(".page-head .is-ok")
			b.look("task-" + id)
		}
	})
	step("a frozen dispatcher", func(b *tab) {
		b.open("cluster")
		b.sees(`#dispatchers [data-key="frozen"]`, b.say("dispatcher.silent"))
		b.sees(`#dispatchers tr:not([data-key="frozen"])`, b.say("dispatcher.live"))
	})
	step("a rollback to the trigger route", func(b *tab) {
		b.open(taskPage("old"))
		b.sees(".concerns li", b.say("wait.ledger_gone"), b.either("no catch-up", "没有补跑"))
		b.look("task-rolled-back")
	})
	step("a ledger's troubles", func(b *tab) {
		b.open("?kind=ledger")
		b.sees("#attention li", "archive", b.say("wait.went_back"), b.either("has lost commits", "的提交"))
		b.sees("#attention li", "mailer", b.say("wait.stray"), b.either("another database", "以下实例"))
		b.sees("#attention li", "stock", b.say("wait.disk_full"), b.either("free some", "请清理或扩容"), "is full")
		b.look("overview-ledger")
		b.open("cluster")
		b.sees(`[data-key="stock"]`, b.say("executor.faulty"))
		b.sees(`[data-key="legacy"]`, b.say("executor.left_out"))
		b.sees(`[data-key="mailer"] tr`, b.say("executor.stray"), "zone=west")
		b.look("cluster-troubled")
	})

	step("a beta release of the list", func(b *tab) {
		b.open("?kind=nacos")
		b.sees("#attention li", dataID, b.say("kind.nacos"), b.either("stop the beta", "请停止灰度"))
		b.look("overview-nacos")
	})

	step("another list has the task", func(b *tab) {
		b.base = laptop
		b.open("")
		b.sees("#attention li", "billing", b.say("wait.outranked"), b.either("does not fire", "不会触发"), "outage")
		b.look("overview-outranked")
		b.base = c.withUser // the laptop stops before the tab does
		b.open("cluster")
	})
}

func (c *cluster) register(service string, instance nacos.Instance) {
	instance.IP = "127.0.0.1"
	_, err := c.connect().Register(c.t.Context(), service, instance)
	c.check(err)
}

// listFrozenDispatcher has Nacos list one whose entry never changes again. Nobody connects to a dispatcher's port.
func (c *cluster) listFrozenDispatcher() {
	c.register("nacron-dispatcher.prod", nacos.Instance{Port: 1, Metadata: map[string]string{"nacron.id": "frozen", "nacron.pulse": "1",
		"nacron.started": fmt.Sprint(time.Now().Add(-time.Hour).UnixMilli())}})
}

func (c *cluster) listTriggerOnly(service string) {
	routes := http.NewServeMux()
	routes.HandleFunc(protocol.TriggerPath, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `{"status": "success"}`) })
	server := httptest.NewServer(routes)
	c.t.Cleanup(server.Close)
	c.register(service, nacos.Instance{Port: server.Listener.Addr().(*net.TCPAddr).Port})
}

// fill has a ledger refuse new attempts with the server's error for a full disk.
func (c *cluster) fill(db *gorm.DB) {
	server := testservers.MySQL(c.t)
	admin, err := sql.Open(server.Driver(), server.AdminDSN)
	c.check(err)
	defer admin.Close()
	_, err = admin.Exec(fmt.Sprintf("CREATE TRIGGER `%s`.full_disk BEFORE INSERT ON `%[1]s`.nacron_attempt FOR EACH ROW "+
		`SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1114, MESSAGE_TEXT = "The table 'nacron_attempt' is full"`, db.Migrator().CurrentDatabase()))
	c.check(err)
}

// startLaptop starts a dispatcher that has a list of its own, and returns the address of its console.
func (c *cluster) startLaptop(list string) string {
	path := filepath.Join(c.t.TempDir(), "tasks.yaml")
	c.check(os.WriteFile(path, []byte(list), 0o600))
	d, err := c.newDispatcher(path)
	c.check(err)
	console, err := d.Console(dispatcher.ConsoleConfig{User: func(*http.Request) (string, bool) { return "Ada", false }})
	c.check(err)
	server := httptest.NewServer(console)
	c.t.Cleanup(server.Close)
	c.background(d.Run)
	return strings.Replace(server.URL, "127.0.0.1", consoleHost, 1) + "/"
}
