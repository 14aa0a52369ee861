package tasklist

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/nacron/nacron/internal/task"
)

const pasted = `defaults:
  timezone: Asia/Shanghai
  executorService: shop
calendars:
  cn:
    holidays: [2027-01-01, 2027-01-02]
tasks:
  # the first
  - taskId: close # of orders
    cron: "0 0/5 * * * ?"
    executorMethod: close
    retryCount: 2
    calendar: cn
    tags: {tier: batch, zone: east}
    params:
      days: 7 # a week
      regions: [north, south]
      limits: {low: 1, high: 2}
      names:
        - one
        - two
      last: true
  - taskId: report
    every: 1h
    executorMethod: report
    params:
      only: 1
`

func TestAnOddSpaceGivesTheCleanResultOrIsNamedWithItsLine(t *testing.T) {
	clean, lines := good(t, pasted), strings.SplitAfter(pasted, "\n")
	for _, odd := range []rune{'\u00a0', '\u3000', '\u2003'} {
		try := func(number int, text string) {
			list, _ := Parse("a", []byte(text))
			named := slices.ContainsFunc(list.Problems, func(p Problem) bool {
				return !p.Warning && p.Line == number && strings.Contains(p.Message, fmt.Sprintf("%U", odd))
			})
			if !named && (len(list.Problems) > 0 || !reflect.DeepEqual(list.Tasks, task.Defs(clean...))) {
				t.Errorf("%q: got %v", strings.Split(text, "\n")[number-1], list.Problems)
			}
		}
		try(2, strings.ReplaceAll(pasted, "  ", string(odd)+" "))
		try(2, strings.ReplaceAll(pasted, " ", string(odd)))
		for i, line := range lines {
			with := func(edited string) {
				try(i+1, strings.Join(slices.Concat(lines[:i], []string{edited}, lines[i+1:]), ""))
			}
			for at, r := range line {
				switch r {
				case ' ':
					with(line[:at] + string(odd) + line[at+1:])
					with(line[:at+1] + string(odd) + line[at+1:])
				case '\n':
					with(line[:at] + string(odd) + "\n")
				}
			}
		}
	}
}

func TestAnOddSpaceInsideATextStays(t *testing.T) {
	const text = "    params:\n      a: 10\u00a0km\n      b: \"x:\u00a0y\"\n      c: |\n        \u3000\u3000正文\n"
	got := good(t, pasted[:strings.LastIndex(pasted, "    params:")]+text)[1].Params
	if want := "{\"a\":\"10\u00a0km\",\"b\":\"x:\u00a0y\",\"c\":\"\u3000\u3000正文\\n\"}"; string(got) != want {
		t.Errorf("got %s", got)
	}
}

func TestACommentThatRunsIntoAValueIsNamed(t *testing.T) {
	const head = "defaults: {executorService: s, executorMethod: m, timezone: UTC}\ntasks:\n- taskId: a\n  "
	for _, field := range []string{"executorMethod: close#注释", "executorMethod: close# why", "executorMethod: close ＃注释", "executorService: shop#商城",
		"retryCount: 3#three", "cron: 0 0 9 ? * FRI#3#第三个周五", "timezone: Asia/Tokyo#东京", "enabled: false#停用", "every: 5m#x"} {
		wantOneFault(t, head+field, 4, `a comment starts with a space and a plain "#"`)
	}
	if p := usable(t, head+"params: {days: 7#天}").Problems; len(p) != 1 || !p[0].Warning || !strings.Contains(p[0].Message, "a comment starts") {
		t.Errorf("got %v", p)
	}
	good(t, head+"executorMethod: OrderJob#close\n  params: {url: http://example.com/a#第一节, text: 订单#一}")
	good(t, head+`executorMethod: "订单#关闭"`)
}
