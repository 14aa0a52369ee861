package console

import (
	"cmp"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

type timerData struct {
	timersOf
	Key   string
	Timer *wire.Timer
	Wait  *api.Wait
	Runs  []wire.RunSummary
	// Status is that of the timer, or else of the key's latest run.
	Status string
	// Meant is another key that whoever typed this one may have meant.
	Meant string

	Risk             protocol.Reason
	Waiting, Overdue bool
	Failed           bool
	// MoveTo is the instant that the dialog for a move starts with.
	MoveTo int64
}

// timer draws all that a ledger has of one key.
func (c *console) timer(r *http.Request, v *viewer) (page, error) {
	query := r.URL.Query()
	key := api.TimerKey{TaskID: query.Get("task"), Service: query.Get("service"), Key: query.Get("key")}
	if meant := meantKey(key.Key); wire.CheckTimerKey(key.Key) != nil && meant != "" {
		return page{redirect: link("timer", query, "key", meant)}, nil
	} else if wire.CheckTimerKey(key.Key) != nil {
		return page{}, &api.Error{Code: api.Invalid, Message: v.say("error.key", limits.MaxTimerKeyBytes)}
	}
	d := timerData{Key: key.Key, Meant: meantKey(key.Key)}
	var reads sync.WaitGroup
	reads.Go(func() { d.timersOf = c.whose(r.Context(), key.TaskID, key.Service) })
	found, err := c.service.Timer(r.Context(), key)
	if reads.Wait(); err != nil {
		return page{}, err
	}
	v.now = found.Now
	d.complete(found)
	p := page{name: "timer", Title: showKey(d.Key) + " · " + d.Name, Section: "timers", Refresh: usualRefresh, Missing: found.Missing, Data: d}
	if d.Status == running || (d.Overdue && d.Wait == nil) {
		p.Refresh = quickRefresh
	}
	return p, nil
}

func (d *timerData) complete(found api.TimerDetail) {
	d.Service, d.Timer, d.Wait, d.Runs = cmp.Or(d.Service, found.Service), found.Timer, found.Wait, found.Runs
	d.MoveTo = found.Now - found.Now%minute + hour
	t := found.Timer
	if t == nil {
		// A run that failed, or has no outcome yet, says nothing of how a timer that is gone has ended.
		if len(d.Runs) > 0 && d.Runs[0].Outcome == protocol.Succeeded {
			d.Status = string(protocol.Succeeded)
		}
		return
	}
	d.Status, d.Risk = timerStatus(*t), api.TimerRisk(*t)
	d.Waiting, d.Failed = t.State == wire.TimerWaiting, t.State == wire.TimerFailed
	if d.Overdue = d.Waiting && t.Due <= found.Now; d.Waiting && !d.Overdue {
		d.MoveTo = t.Due - t.Due%second
	}
}

// Subject is what a dialog sends of the timer that it has shown. It is JSON, since HTML changes a NUL or a line's end.
func (d timerData) Subject() string {
	return toJSON(map[string]string{"taskId": d.TaskID, "service": d.Service, "key": d.Key, "seen": d.Timer.BatchID})
}

// timerStatus is as [status].
func timerStatus(t wire.Timer) string {
	switch {
	case t.State != wire.TimerWaiting:
		return string(t.State)
	case t.Started:
		return retrying
	}
	return pending
}

// showKey returns a key as it is if all of it can be seen, and otherwise in quotes and with Go's escapes. No two keys
// are shown alike, and none has a mark that would turn the text around it.
func showKey(key string) string {
	unseen := func(r rune) bool { return !strconv.IsPrint(r) }
	if strings.HasPrefix(key, `"`) || strings.TrimSpace(key) != key || strings.ContainsFunc(key, unseen) {
		return strconv.Quote(key)
	}
	return key
}

// meantKey returns the other key that a text stands for if it was copied from [showKey], or with spaces around it.
func meantKey(typed string) string {
	meant := strings.TrimSpace(typed)
	if unquoted, err := strconv.Unquote(meant); err == nil && strings.HasPrefix(meant, `"`) {
		meant = unquoted
	}
	if meant == typed || wire.CheckTimerKey(meant) != nil {
		return ""
	}
	return meant
}

// ofTimer is as [catalogue.name], and prefers the words for a timer. Those for a run may speak of skipping or sending it.
func (c *catalogue) ofTimer(group string, value any) string {
	return cmp.Or(c.entries[fmt.Sprintf("timer.%s.%v", group, value)], c.name(group, value))
}

// due says how far a waiting timer is from its time.
func (v *viewer) due(ms int64) string {
	if late := v.now - ms; late >= second {
		return v.say("timer.overdue", v.duration(late-late%second))
	}
	return v.relative(ms)
}
