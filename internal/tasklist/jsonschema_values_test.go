package tasklist

import (
	"fmt"
	"strings"
	"testing"
)

// spellings are tried under every key, with and without quotes.
var spellings = strings.Split(`|~|null|0|1|-1|5|31|-31|100|1000|1e3|1_000|0x10|0o7|0b1|+5|-+5|2.0|2.|31622400000|true|False|yes|OFF|abc|订单.关闭|`+
	`a_b-c:d|G@@svc|a/b#c|500ms|1s|+90s|1.5h|1h30m|7d|1d12h|1d0|1000000µs|0s|0 0/5 * * * ?|30  9 * * mon|0 0 9 ? * MON 2030|@Daily|UTC|`+
	`Asia/Shanghai|2027-01-31|2027/1/3|2027-01-31 9:00|2027-01-31t09:00:00.5z|2027-01-31T09:00:00 +0800|2027-01-31T09:00-05|`+
	`Round-Robin|HASH|weighted|Queue|Skip|ONCE|Per-Instance|Sharding|Done|Earlier|broadcast|ZH|DingTalk|MAIL|Failed|NACRON_ALERT_OPS_1|`+
	`https://ops.example.com:8443/nacron/|http://[::1]|o'neil+x@example.com|+8613800000000|all|*`, "|")

var structures = []string{"[]", "{}", "[a, 5, true]", "{a: b, n: 5, t: true}", "{a: {b: [1]}}", "[2027-01-01, 2027/2/6 .. 2027-02-12]",
	"[slow, OVERDUE]", "[a@b, c@d.e]", "{holidays: [2027-01-01], x-note: 1}", "{c: {workdays: null}}", "{channels: {}}", "{bank: 2}", "{bank: '1e3'}"}

func TestSchemaAdmitsWhatTheParserDoes(t *testing.T) {
	values := structures
	for _, s := range spellings {
		values = append(values, s, `" `+s+` "`)
	}
	for name, place := range schemaPlaces(t) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for key := range place.properties {
				if name == "daily" && !strings.HasPrefix(key, "calendar") && key != "mode" {
					continue // the others need no schedule
				}
				admitted := 0
				for _, value := range values {
					text := fmt.Sprintf(place.template, key+": "+value)
					if strings.HasPrefix(value, "@") || value == "*" || parserVerdict(text) != nil {
						continue
					}
					admitted++
					if err := schemaVerdict(t, text); err != nil {
						t.Errorf("%s: %s: %v", key, value, err)
					}
				}
				if admitted == 0 && name+" "+key != "defaults taskId" {
					t.Errorf("no value was tried for %s", key)
				}
			}
		})
	}
}

func TestSchemaAndParserRefuseTypicalMistakes(t *testing.T) {
	places := schemaPlaces(t)
	for name, mistakes := range map[string][]string{
		"top": {"task: []", "tasks: null", "tasks: {taskId: a}", "tasks: [a]", "timezone: UTC", "calendars: [a]", "limits: [a]", "limits: {a: many}", "alerts: {}",
			"tasks: [{executorService: s, executorMethod: m}]", "tasks: [{taskId: a, executorMethod: m}]",
			"tasks: [{taskId: a}], defaults: {executorService: s}",
			"alerts: {channels: {c: {type: mail, env: NACRON_ALERT_A}}}", "alerts: {channels: {c: {type: lark}}}"},
		"task": {"timeoutMS: 5", "handler: m", "taskId: a b", "taskId: a@1", "taskId: ''", "executorService: 'http://svc'", "executorMethod: a b",
			"cron: '* * * *'", "cron: null", "cron: '@daily', every: 1h", "fixedDelay: 1h, at: 2027-01-31T09:00:00Z", "every: 30", "every: 5 minutes",
			"timeoutMs: 30s", "timeoutMs: -1", "timeoutMs: 1.5", "retryCount: 101", "warnAfter: 10", "enabled: 1", "enabled: ture", "route: roundrobin",
			"overlap: forbid", "misfire: ignore", "mode: shard", "at: 2027-01-31", "endAt: 2027-01-31", "startAt: tomorrow", "shards: 0",
			"shards: 1001", "shards: auto", "children: b", "tags: [east]", "tags: {zone: null}", "name: [a]",
			"after: a b", "after: {a: b}", "after: a, when: failure", "expectWithin: 2", "limit: [a]", "limit: {a: 0}", "limit: {a: 1, b: 1}"},
		"daily":    {"calendarDay: 0", "calendarDay: last", "calendar: [2027-01-01]", "calendarShift: before"},
		"defaults": {"taskId: a", "retries: 2"},
		"calendar": {"holiday: []", "holidays: 2027-01-01", "holidays: [1 May]", "validUntil: 2027"},
		"alerts":   {"language: de", "console: ops.example.com", "channels: [a]", "channel: {}"},
		"chat": {"type: slack", "url: 'https://example.com'", "env: DB_PASSWORD", "env: NACRON_ALERT_A_SECRET", "kinds: [error]",
			"owners: []", "to: a@b"},
		"mail": {"to: ops"},
	} {
		for _, mistake := range mistakes {
			text := fmt.Sprintf(places[name].template, mistake)
			if parser, schema := parserVerdict(text), schemaVerdict(t, text); parser == nil || schema == nil {
				t.Errorf("%s: the parser says %v, and the schema %v", mistake, parser, schema)
			}
		}
	}
}
