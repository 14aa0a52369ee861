//go:build integration

package console

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"github.com/gin-gonic/gin"
)

// markup is what users write into names, params, errors and logs. If it became an element, the policy would complain too.
const markup = `<img src=x onerror=alert(1)> "double" 'single' </pre></textarea> &amp; @all`

func taskList() string {
	list := `# Ask in #scheduling before you change this.
defaults: {timezone: Asia/Shanghai, executorService: billing, executorMethod: work}

tasks:
  - taskId: close_orders
    name: Close overdue orders
    owner: orders
    cron: "* * * * * ?" # each second
    overlap: allow
  - taskId: hourly_report
    name: Hourly sales report
    owner: finance
    cron: "0 0 * * * ?"
  - taskId: settle
    name: Settle merchant accounts
    owner: finance
    executorMethod: settle
    shards: 4
    retryCount: 1
    retryDelay: 100ms
    children: [对账单]
  - {taskId: 对账单, name: 发送对账单, owner: finance, executorService: mailer}
  - {taskId: newsletter, name: Send queued mail, owner: growth, executorService: mailer, every: 5s}
  - {taskId: export, name: Export the order book, executorMethod: export, timeoutMs: 0}
  - {taskId: refund, name: Refund an order, owner: orders, params: {order: 1}}
  - {taskId: reconcile, name: Reconcile payments, owner: finance, cron: "0 0 * * * ?", enabled: false}
  - {taskId: "..", name: ` + fmt.Sprintf("%q", markup) + `, params: {memo: ` + fmt.Sprintf("%q", markup) + `, fail: true}}
`
	for i := range 50 {
		list += fmt.Sprintf("  - {taskId: store_%02d_stocktake, owner: stores, cron: \"0 %d 3 ? * MON\"}\n", i, i)
	}
	return list
}

func taskPage(id string) string { return "task?id=" + url.QueryEscape(id) }

func runPage(batchID string) string { return "run?id=" + url.QueryEscape(batchID) }

var zone, _ = time.LoadLocation(browserZone) // pkg/schedule brings the zones

func field(at time.Time) string { return at.In(zone).Format("2006-01-02T15:04:05") }

// TestConsole is an operator's day, once in each language. Each step starts where the last has ended.
func TestConsole(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	browser := startBrowser(t)
	for _, language := range []string{"en", "zh-CN"} {
		t.Run(language, func(t *testing.T) {
			t.Parallel()
			c := startCluster(t, inSpring(language, "billing")...)
			b := newTab(browser, t, c.withTokens, language)
			for _, step := range []struct {
				name string
				do   func(*cluster, *tab)
			}{
				{"sign in", signIn},
				{"with no list", withNoList},
				{"publish the first list", publishTheFirstList},
				{"browse", browse},
				{"search", search},
				{"search with an input method", searchWithAnInputMethod},
				{"switches", switches},
				{"run now", runNow},
				{"run past instants", runPastInstants},
				{"pause and resume", pauseAndResume},
				{"follow and cancel", followAndCancel},
				{"retry failed shards", retryFailedShards},
				{"markup stays text", markupStaysText},
				{"ask about an instant", askAboutAnInstant},
				{"keep the keyboard's place", keepTheKeyboardsPlace},
				{"write as people do", writeAsPeopleDo},
				{"misspell a handler and a service", misspell},
				{"edit with an input method", editWithAnInputMethod},
				{"merge two people's edits", mergeEdits},
				{"edit with CRLF", editWithCRLF},
				{"lose a race to publish", loseARace},
				{"mend a list that is not in force", mendABrokenList},
				{"with a service down", withAServiceDown},
				{"the host names the user", theHostNamesTheUser},
				{"read only", readOnly},
				{"sign out", signOut},
			} {
				passed := t.Run(step.name, func(t *testing.T) {
					b.t = t
					step.do(c, b)
				})
				if !passed {
					break
				}
			}
		})
	}
}
