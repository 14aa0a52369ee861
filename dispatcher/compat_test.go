package dispatcher

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/testkit/nacostest"
	"github.com/nacron/nacron/internal/testkit/testcompat"
	"github.com/nacron/nacron/internal/testkit/testproc"
	"github.com/nacron/nacron/pkg/nacos"
)

// frozenList has every field, and is what Nacos held when the fixture was written.
const frozenList = `
defaults: {timezone: Asia/Shanghai, executorService: svc, executorMethod: work}
calendars: {cn: {holidays: [2020-01-01], workdays: [2020-01-19], validUntil: 2020-12-31}}
alerts: {language: zh, console: "https://ops.example/nacron", channels: {ops: {type: lark, env: NACRON_ALERT_FROZEN, owners: [shop], kinds: [failed], mention: [all]}}}
tasks:
  - {taskId: tick, cron: "* * * * * ?", params: {id: 9007199254740993, rate: 0.10}, retryCount: 2, retryDelay: 1500ms, tags: {zone: east}}
  - {taskId: 月结, name: 月末结算, owner: shop, cron: "0 0 9 * * ?", calendar: cn, calendarDay: -1, enabled: false, timeoutMs: 0, warnAfter: 5m,
     retryMaxDelay: 1h, route: hash, overlap: skip, misfire: all, catchUp: 3d, startAt: "2020-01-01T00:00:00+08:00", endAt: "2020-12-31T00:00:00+08:00",
     prefer: {disk: ssd}, shards: 4, maxParallel: 2, children: [report]}
  - {taskId: report, shards: per-instance}
  - {taskId: sweep, fixedDelay: 1m, enabled: false}
  - {taskId: launch, at: "2020-06-01T08:00:00+08:00", enabled: false}
  - {taskId: refresh, every: 1h, mode: broadcast, enabled: false}
  - {taskId: bad, retryCount: many}
`

func publishFrozen(t *testing.T, server *nacostest.Server) {
	publish(t, server, frozenList)
	publishAs(t, server, tasklist.ConfigGroup, "scheduler.shop.expire", `{"handler": "work", "executorService": "svc", "every": "1s", "days": 30}`)
}

func portOf(s *stub) string {
	address, _ := url.Parse(s.url)
	return address.Port()
}

// freezeCache returns the folder of a dispatcher that has had both sources and an instance, whose port becomes 0.
// Each line has the name of a file, and its content.
func freezeCache(t *testing.T) string {
	server, executor, dir := nacostest.New(t), newStub(t, nil), t.TempDir()
	publishFrozen(t, server)
	port, _ := strconv.Atoi(portOf(executor))
	instance := nacos.Instance{IP: "127.0.0.1", Port: port, Weight: 2.5, Metadata: map[string]string{"zone": "east"}}
	if _, err := server.Client(t).Register(t.Context(), "svc", instance); err != nil {
		t.Fatal(err)
	}
	d := start(t, Config{Nacos: server.Client(t), App: "shop", CacheDir: dir})
	var files []string
	testproc.Eventually(t, "the folder is written", func() bool {
		files, _ = filepath.Glob(filepath.Join(dir, "*"))
		return len(executor.triggers("tick")) > 1 && len(executor.triggers("shop.expire")) > 1
	})
	d.stop()
	folder := ""
	for _, file := range files {
		content, _ := os.ReadFile(file)
		content = regexp.MustCompile(`"savedAt":"[^"]+"`).ReplaceAll(content, []byte(`"savedAt":"2020-01-01T00:00:00Z"`))
		folder += filepath.Base(file) + " " + strings.TrimSpace(string(content)) + "\n"
	}
	return strings.ReplaceAll(folder, fmt.Sprintf(`"port":%d,`, port), `"port":0,`)
}

func TestRunsFromACacheFolderOfFormat1(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		frozen := testcompat.Fixture(t, "cache.txt", func() string { return freezeCache(t) })
		server, executor, dir := nacostest.New(t), newStub(t, nil), t.TempDir()
		for line := range strings.Lines(strings.ReplaceAll(frozen, `"port":0,`, `"port":`+portOf(executor)+",")) {
			name, content, _ := strings.Cut(line, " ")
			writeFile(t, filepath.Join(dir, name), content)
		}
		publishFrozen(t, server)
		server.Stop()

		d := start(t, Config{Nacos: server.Client(t), App: "shop", CacheDir: dir})
		if got := executor.await("tick", 1); string(got.Params) != `{"id":9007199254740993,"rate":0.10}` || got.RetryDelayMs != 1500 {
			t.Errorf("sent %+v", got)
		}
		if got := executor.await("shop.expire", 1); string(got.Params) != `{"days":30}` {
			t.Errorf("sent %+v", got)
		}
		document, err := d.sources[0].ReadCache()
		cached := document.List
		if source, _ := tasklist.Parse("", []byte(frozenList)); err != nil || !reflect.DeepEqual(cached.Alerts, source.Alerts) ||
			cached.Checksum != source.Checksum || !slices.Equal(cached.Rejected, source.Rejected) {
			t.Errorf("the cache has %+v, %v", cached, err)
		}

		server.Start()
		d.awaitLog("source="+dataID, "added=0 changed=0 removed=0")
	})
}
