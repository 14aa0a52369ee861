//go:build integration

package console

import (
	"net/url"
	"time"

	"gorm.io/gorm"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testproc"
)

// oddKey has what a link, a form or a page might make something else of.
const oddKey = " <b>a/b?c#d&e+%41 🎉\u202e "

// timers has a Go service of its own, whatever the desk's is.
func (d desk) timers(b *tab) {
	db := d.database()
	d.startExecutor("shop", db, 1, "east")
	d.publish(deskList + "  - {taskId: charge, name: Charge an order, executorService: shop, executorMethod: charge}\n")
	shop, err := executor.New(executor.Config{Env: "prod", DB: db, Secret: d.secret, Logger: quiet})
	d.check(err)
	set := func(key string, at time.Time) error {
		return db.Transaction(func(tx *gorm.DB) error {
			return shop.Schedule(tx, executor.Timer{Task: "charge", Key: key, At: at, Params: map[string]string{"order": key}})
		})
	}
	charged := func(want int64) {
		testproc.Eventually(b.t, "the orders are charged", func() bool {
			var n int64
			return db.Model(&effect{}).Count(&n).Error == nil && n == want
		})
	}
	tomorrow := time.Now().Add(24 * time.Hour).Truncate(time.Hour)
	d.bankIsDown.Store(true)
	testproc.Eventually(b.t, "the ledger has its tables", func() bool { return set(oddKey, tomorrow) == nil })
	for _, key := range []string{"A-1", "A-2", "A-3"} {
		d.check(set(key, time.Time{}))
	}

	b.open("")
	b.sees("#timers", b.say("timers.state.failed")+" 3")
	b.follow(`#attention a[href^="timers"][href*="state=failed"]`)
	b.look("timers-failed")
	b.open("timer?task=charge&key=A-3")
	b.confirm("discard-timer")
	b.sees("#over", b.say("timer.gone"))

	d.bankIsDown.Store(false)
	b.follow(".crumbs a:last-child")
	b.press("[data-open=retry-timers]")
	b.press("[value=preview]")
	b.await(`!$("[value=run]").disabled`)
	b.press("[value=run]")
	b.lacks("dialog[open]")
	charged(2)

	b.fill("#search", oddKey)
	b.follow("#find-timer button")
	b.await(`$("h1").offsetHeight < $("h1").offsetWidth`)
	b.press("[data-open=move-timer]")
	later := tomorrow.Add(90 * time.Minute)
	b.pick("#move-timer [name=at]", field(later))
	b.sees("[data-preview]", later.In(zone).Format(time.DateTime)+" UTC+8", later.UTC().Format(time.DateTime)+" UTC")
	b.look("timer-move")
	b.press(lastButton)
	b.sees("#facts", later.In(zone).Format(time.DateTime))

	// The service sets the key anew while the dialog is open, so the first press is for a timer that has gone.
	b.press("[data-open=fire-timer]")
	b.sees("#fire-timer", later.In(zone).Format(time.DateTime))
	d.check(set(oddKey, tomorrow))
	b.press(lastButton)
	b.sees("#fire-timer [data-error]")
	b.sees("#fire-timer", tomorrow.In(zone).Format(time.DateTime))
	b.press(lastButton)
	charged(3)
	b.open("timer?task=charge&key=" + url.QueryEscape(oddKey))
	b.shows("succeeded")
	b.follow("#history a")
	b.sees("#key", `" <b>a/b?c#d&e+%41 🎉\u202e "`)
	b.lacks("[data-open]")

	// The run keeps its page when its task has left the list.
	d.publish(deskList)
	b.await(`$('.crumbs a[href^="timers?"]')`)
	b.shows("succeeded")
	b.follow("#key")
	b.sees("#over", b.say("timer.done"))
}
