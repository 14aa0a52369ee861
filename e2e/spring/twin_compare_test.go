//go:build integration

package spring

import (
	"encoding/json"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// instant matches one in epoch milliseconds, and a place in nacron_trouble, which may be 10^15 more.
var instant = regexp.MustCompile(`\b(100)?\d{13}\b`)

// decode returns nil for what is not JSON.
func decode(text string) (value any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	_ = decoder.Decode(&value)
	return value
}

func encode(value any) string {
	text, _ := json.Marshal(value)
	return string(text)
}

// rewrite returns a copy in which change has replaced each text and number. It leaves out the fields that are zero,
// as the protocol lets an executor do.
func rewrite(field string, value any, change func(field, text string) string) any {
	switch v := value.(type) {
	case map[string]any:
		fields := map[string]any{}
		for name, inner := range v {
			if inner = rewrite(name, inner, change); inner != nil {
				fields[name] = inner
			}
		}
		if len(fields) > 0 {
			return fields
		}
	case []any:
		var items []any
		for _, item := range v {
			items = append(items, rewrite(field, item, change))
		}
		if len(items) > 0 {
			return items
		}
	case nil:
	default:
		if text := change(field, fmt.Sprint(v)); text != "" && text != "0" && text != "false" {
			return text
		}
	}
	return nil
}

// exact is what two executors of one ledger must agree on.
func exact(answer map[string]any) any {
	return rewrite("", answer, func(field, text string) string {
		if field == "now" || (field == "error" && answer["code"] != nil) {
			return ""
		}
		return text
	})
}

// blur returns what two ledgers must agree on: no messages, and what comes from a clock only to the nearest hour.
func (w *world) blur(value any) any {
	return rewrite("", value, func(field, text string) string {
		n, _ := strconv.ParseInt(text, 10, 64)
		switch {
		case text == "" || text == "0" || field == "durationMs" || field == "ledger":
			return ""
		case strings.EqualFold(field, "error") && !strings.HasPrefix(text, "edited"), field == "executor_id" && !strings.HasPrefix(text, "ghost"):
			return "some"
		case field == "instance":
			_, port, _ := net.SplitHostPort(w.addrs[0])
			return fmt.Sprint("the first: ", strings.HasSuffix(text, ":"+port))
		case field == "retryAfterMs" && n > hour/2:
			return fmt.Sprint((n+hour/2)/hour, "h")
		}
		return instant.ReplaceAllStringFunc(text, func(digits string) string {
			n, _ := strconv.ParseInt(digits, 10, 64)
			if off := n%1e15 - time.Now().UnixMilli(); off > -100*hour && off < 100*hour {
				return fmt.Sprintf("%snow%+dh", digits[:len(digits)-13], int(math.Round(float64(off)/float64(hour))))
			}
			return digits
		})
	})
}

// rows returns the ledger and the handlers' work, blurred. It leaves out logs, which are messages, and witnesses, which
// each language writes at other times.
func (w *world) rows(t *testing.T) map[string][]string {
	t.Helper()
	tables := map[string][]string{}
	for _, from := range []string{"nacron_batch", "nacron_attempt WHERE task_id <> 'anchor'", "nacron_step WHERE step NOT LIKE 'witness:%'",
		"nacron_task WHERE task_id <> 'a'", "nacron_trouble", "nacron_request", "nacron_pending", "nacron_note WHERE env <> ''", "nacron_env",
		"nacron_timer", "nacron_executor WHERE executor_id LIKE 'ghost%'", "conformance_rows"} {
		var rows []map[string]any
		must(t, w.db.Raw("SELECT * FROM "+from).Scan(&rows).Error)
		table := strings.Fields(from)[0]
		for _, row := range rows {
			for column, value := range row {
				if bytes, ok := value.([]byte); ok {
					row[column] = string(bytes)
				}
				if text, ok := row[column].(string); ok && slices.Contains([]string{"periods", "trouble", "params", "parent", "result", "entry"}, column) {
					row[column] = decode(text)
				}
			}
			tables[table] = append(tables[table], fmt.Sprint(w.blur(row)))
		}
		slices.Sort(tables[table])
	}
	return tables
}

func differ(what string, fromGo, fromJava any) string {
	// As text, because cmp takes exponential time over nested lists.
	want, _ := json.MarshalIndent(fromGo, "", "")
	got, _ := json.MarshalIndent(fromJava, "", "")
	if string(want) == string(got) {
		return ""
	}
	return fmt.Sprintf("%.1500s (-Go +Java):\n%.3000s", what, cmp.Diff(strings.Split(string(want), "\n"), strings.Split(string(got), "\n")))
}

func (w *twins) rowsDiffer(t *testing.T) string {
	t.Helper()
	return differ("the rows", w.pure.rows(t), w.mixed.rows(t))
}

// readsDiffer asks both executors of the mixed ledger, and returns one of the answers too.
func (w *twins) readsDiffer(route, body string) (map[string]any, string) {
	fromJava := w.mixed.call(1, route, body)
	return fromJava, differ("on one ledger, "+route+" "+body, exact(w.mixed.call(0, route, body)), exact(fromJava))
}
