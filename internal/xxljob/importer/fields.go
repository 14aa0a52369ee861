package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/base/nacosdriver"
	"github.com/nacron/nacron/internal/task"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

const (
	maxLabelBytes = 512
	maxSeconds    = 366 * 24 * 60 * 60
	// retrySweep is how often the admin looks for failed runs to retry.
	retrySweep = 10 * time.Second
)

var routes = map[string]struct {
	route  task.Route
	topics []topic
}{
	"FIRST":                 {route: task.RouteFirst},
	"LAST":                  {route: task.RouteLast},
	"ROUND":                 {task.RouteRoundRobin, []topic{overlapWidens}},
	"RANDOM":                {task.RouteRandom, []topic{overlapWidens}},
	"CONSISTENT_HASH":       {task.RouteHash, []topic{routeHash}},
	"LEAST_FREQUENTLY_USED": {task.RouteRoundRobin, []topic{routeLeastUsed, overlapWidens}},
	"LEAST_RECENTLY_USED":   {task.RouteRoundRobin, []topic{routeLeastUsed, overlapWidens}},
	"FAILOVER":              {task.RouteFirst, []topic{routeFailover}},
	"BUSYOVER":              {task.RouteFirst, []topic{routeBusyover}},
	"SHARDING_BROADCAST":    {task.RouteRoundRobin, []topic{routeSharding}},
}

var (
	overlaps = map[string]task.Overlap{
		"SERIAL_EXECUTION": task.OverlapQueue, "DISCARD_LATER": task.OverlapSkip, "COVER_EARLY": task.OverlapReplace,
	}
	misfires = map[string]task.Misfire{"DO_NOTHING": task.MisfireSkip, "FIRE_ONCE_NOW": task.MisfireOnce}
)

// mapFields fills in all but the schedule, the children and the mail.
func (c *conversion) mapFields(e *entry) {
	t := &e.task
	t.Timezone, t.ExecutorService = c.Zone.String(), c.Group+"@@"+e.app()
	t.ExecutorMethod = strings.TrimSpace(e.handler)
	if e.glueType != "BEAN" {
		c.mapGlue(e)
	}
	switch {
	case e.group == nil:
		e.leave(leftNoGroup, "job_group is "+quote(e.groupID))
	case !nacosdriver.LegalService(e.app()) || strings.ContainsAny(e.app(), `@"',;`):
		e.leave(leftAppName, "the app name is "+quote(e.app()))
	case !utf8.ValidString(e.param), !utf8.ValidString(e.handler):
		e.leave(leftValue, "the handler or the parameter is not text")
	case e.file != "": // a GLUE job's handler is only left over from the form
	case strings.HasPrefix(t.ExecutorMethod, glue.Prefix):
		e.leave(leftValue, "the bridge would take the handler "+quote(e.handler)+" for a file")
	case t.ExecutorMethod != e.handler:
		e.note(valueChanged, "the handler's name loses the space around it")
	}
	if e.param != "" {
		t.Params, _ = json.Marshal(e.param) // a string always marshals
	}
	t.Name, t.Owner = e.label("job_desc", e.description), e.label("author", e.author)
	t.Timeout = time.Duration(e.number("executor_timeout", e.timeout, maxSeconds)) * time.Second
	t.RetryCount = int(e.number("executor_fail_retry_count", e.retries, limits.MaxRetryCount))
	if t.RetryCount > 0 {
		t.RetryDelay, t.RetryMaxDelay = retrySweep, retrySweep
	}
	if t.RetryCount == 0 && strings.HasSuffix(e.failStrategy, "_RETRY") {
		e.note(retryLost, "")
	}
	e.mapStrategies()
}

func (e *entry) mapStrategies() {
	t := &e.task
	r, known := routes[e.route]
	if t.Route = cmp.Or(r.route, task.RouteFirst); !known {
		e.held = true
		e.note(routeUnknown, "executor_route_strategy is "+quote(e.route))
	}
	for _, topic := range r.topics {
		e.note(topic, "")
	}
	if e.route == "SHARDING_BROADCAST" {
		t.Shards = task.PerInstance
	}
	// For these three, XXL-JOB falls back in the same way.
	if t.Overlap, known = overlaps[e.block]; !known {
		t.Overlap = task.OverlapQueue
		e.note(valueUnknown, "executor_block_strategy "+quote(e.block)+" is taken as SERIAL_EXECUTION")
	}
	if t.Misfire, known = misfires[e.misfire]; !known {
		t.Misfire = task.MisfireSkip
		e.note(valueUnknown, "misfire_strategy "+quote(e.misfire)+" is taken as DO_NOTHING")
	}
	if e.status != "0" && !e.running() {
		e.note(valueUnknown, "trigger_status "+quote(e.status)+" is taken as stopped")
	}
}

func (e *entry) label(column, text string) string {
	text = strings.TrimSpace(strings.ToValidUTF8(text, "?"))
	if len(text) > maxLabelBytes {
		e.note(valueChanged, fmt.Sprintf("%s is cut to %d bytes", column, maxLabelBytes))
	}
	return strings.TrimSpace(clip(text, maxLabelBytes))
}

// number reads a column in which, to XXL-JOB, all that is not positive means none.
func (e *entry) number(column, text string, most int64) int64 {
	n, err := strconv.ParseInt(cmp.Or(text, "0"), 10, 64)
	if err != nil {
		e.leave(leftValue, column+" "+quote(text)+" is not a number")
	} else if n > most {
		e.note(valueChanged, fmt.Sprintf("%s is lowered from %d to the limit, %d", column, n, most))
	}
	return min(max(n, 0), most)
}
