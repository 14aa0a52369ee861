//go:build bench && linux

package bench

import (
	"cmp"
	"database/sql"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/procfs"

	"github.com/nacron/nacron/internal/testkit/testproc"
)

var profiles = flag.String("profiles", "", "a folder for each window's profiles, of every process and of MySQL's statements, which slows it a little")

// program is a running bench/bare or bench/node.
type program struct {
	*testproc.Process
	addr string
}

func (p *program) fetch(path string) []byte {
	request := must(http.NewRequest(http.MethodGet, "http://"+p.addr+path, nil))
	request.Header.Set("Authorization", "Bearer "+secret)
	response := must(http.DefaultClient.Do(request))
	defer response.Body.Close()
	body := must(io.ReadAll(response.Body))
	if response.StatusCode != http.StatusOK {
		panic(fmt.Sprintf("%s: HTTP %d: %s", path, response.StatusCode, body))
	}
	return body
}

func get[T any](p *program, path string) (answer T) {
	must(0, json.Unmarshal(p.fetch(path), &answer))
	return answer
}

func cpuOf(pid int) time.Duration {
	if pid == 0 {
		return 0
	}
	return time.Duration(must(must(procfs.NewProc(pid)).Stat()).CPUTime() * float64(time.Second))
}

// memory returns the resident megabytes now, and the most since the process started.
func (p *program) memory() (now, peak float64) {
	status := must(must(procfs.NewProc(p.Pid())).NewStatus())
	return float64(status.VmRSS) / 1e6, float64(status.VmHWM) / 1e6
}

// mapped returns the resident megabytes that are pages of files, which replicas on one host share.
func (p *program) mapped() float64 {
	return float64(must(must(procfs.NewProc(p.Pid())).NewStatus()).RssFile) / 1e6
}

// cpu is user and system time, by kind of process.
type cpu struct{ programs, mysql, nacos time.Duration }

func (c cpu) total() time.Duration { return c.programs + c.mysql + c.nacos }

func (c cpu) per(runs int) cpu {
	n := time.Duration(max(runs, 1))
	return cpu{c.programs / n, c.mysql / n, c.nacos / n}
}

// cpuDuring returns what the site's processes used while work ran.
func (s *site) cpuDuring(work func()) cpu {
	read := func() cpu {
		c := cpu{mysql: cpuOf(s.mysqlID), nacos: cpuOf(s.nacosID)}
		for _, p := range s.programs {
			if !p.Exited() {
				c.programs += cpuOf(p.Pid())
			}
		}
		return c
	}
	before := read()
	work()
	after := read()
	return cpu{after.programs - before.programs, after.mysql - before.mysql, after.nacos - before.nacos}
}

// sleepProfiled sleeps until that time, and meanwhile takes the profiles if they are asked for.
func (s *site) sleepProfiled(until time.Time) {
	defer s.profile(time.Until(until) - time.Second)()
	time.Sleep(time.Until(until))
}

// profile takes the programs' profiles for that long, and MySQL's until end, if they are asked for.
func (s *site) profile(length time.Duration) (end func()) {
	if *profiles == "" {
		return func() {}
	}
	stem := filepath.Join(*profiles, strings.ReplaceAll(s.t.Name(), "/", "-"))
	var taking sync.WaitGroup
	for i, p := range s.programs {
		if seconds := int(length.Seconds()); seconds > 0 && !p.Exited() {
			taking.Go(func() {
				must(0, os.WriteFile(fmt.Sprint(stem, "-", i, ".cpu"), p.fetch(fmt.Sprint("/cpu?seconds=", seconds)), 0o600))
				must(0, os.WriteFile(fmt.Sprint(stem, "-", i, ".heap"), p.fetch("/heap"), 0o600))
			})
		}
	}
	if s.mysqlID == 0 {
		return taking.Wait
	}
	endStatements := s.profileStatements(stem + ".sql.txt")
	return func() { endStatements(); taking.Wait() }
}

// profileStatements has MySQL count its CPU time by statement. end writes the counts.
func (s *site) profileStatements(file string) (end func()) {
	admin := must(sql.Open("mysql", s.server.AdminDSN+"performance_schema"))
	must(admin.Exec("UPDATE setup_consumers SET enabled = 'YES' WHERE name = 'events_statements_cpu'"))
	must(admin.Exec("TRUNCATE events_statements_summary_by_digest"))
	return func() {
		defer admin.Close()
		rows := must(admin.Query(`SELECT CONCAT_WS('\t', SUM(sum_cpu_time) DIV 1e9, SUM(sum_timer_wait) DIV 1e9, SUM(count_star), digest_text)
			FROM (SELECT sum_cpu_time, sum_timer_wait, count_star, LEFT(digest_text, 50) AS digest_text FROM events_statements_summary_by_digest) d
			GROUP BY digest_text ORDER BY SUM(sum_cpu_time) DESC`))
		defer rows.Close()
		table := "CPU ms\tms\ttimes\tstatement\n"
		for rows.Next() {
			var line string
			must(0, rows.Scan(&line))
			table += line + "\n"
		}
		must(0, cmp.Or(rows.Err(), os.WriteFile(file, []byte(table), 0o600)))
	}
}

// files counts the process's open files, which are mostly connections.
func (p *program) files() int { return must(must(procfs.NewProc(p.Pid())).FileDescriptorsLen()) }
