package compat_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/glebarez/sqlite"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"

	"github.com/nacron/nacron/executor"
	"github.com/nacron/nacron/internal/testkit/testcompat"
)

// store is an empty place for a ledger.
type store struct {
	executor.Config
	dump    func() string
	restore func(dump string)
}

func inSQL(t *testing.T, dialector gorm.Dialector) store {
	db := must(gorm.Open(dialector, &gorm.Config{Logger: logger.Discard}))
	t.Cleanup(func() { _ = must(db.DB()).Close() })
	dump := func() string {
		script, empty := testcompat.Dump(t, db, "")
		if len(empty) > 0 {
			t.Errorf("the story leaves no row in %v", empty)
		}
		return script
	}
	return store{executor.Config{DB: db}, dump, func(script string) { testcompat.Restore(t, db, script) }}
}

func inSQLite(t *testing.T) store {
	return inSQL(t, sqlite.Open(filepath.Join(t.TempDir(), "shop.db")+"?_pragma=busy_timeout(20000)&_pragma=journal_mode(WAL)&_pragma=synchronous(OFF)"))
}

func TestOpensALedgerOfVersion1InSQLite(t *testing.T) {
	t.Parallel()
	checkLedger(t, "sqlite.sql", func() store { return inSQLite(t) })
}

// exchange is a request, and what version 1 has answered from the fixture.
type exchange struct {
	Path    string          `json:"path"`
	Request json.RawMessage `json:"request"`
	Answer  json.RawMessage `json:"answer"`
}

var now = regexp.MustCompile(`"now":\d+,`)

func checkLedger(t *testing.T, file string, empty func() store) {
	frozen := testcompat.Fixture(t, "ledger."+file, func() string { return playStory(t, empty()) })
	s := empty()
	s.restore(frozen)
	shop := startShop(t, s, testcompat.KeepAll)

	exchanges := testcompat.Fixture(t, "answers."+strings.TrimSuffix(file, filepath.Ext(file))+".jsonl", func() (lines string) {
		for _, q := range questions() {
			q.Answer = now.ReplaceAll(shop.post(q.Path, q.Request), nil)
			lines += string(must(json.Marshal(q))) + "\n"
		}
		return lines
	})
	for line := range strings.Lines(exchanges) {
		var e exchange
		var then, today any
		must(0, json.Unmarshal([]byte(line), &e))
		must(0, json.Unmarshal(e.Answer, &then))
		must(0, json.Unmarshal(shop.post(e.Path, e.Request), &today))
		for _, change := range changes("", then, today) {
			t.Errorf("%s %s: %s", e.Path, e.Request, change)
		}
	}

	// What was done stays done, and what was open goes on where it stopped.
	shop.want(runOf("close", "close", 0), "duplicated succeeded")
	shop.want(runOf("archive", "archive", 0), "success succeeded")
	shop.want(runOf("mail", "mail", 0), "success succeeded")
	shop.want(runOf("close", "close", 9000), "success succeeded")
	want := "[archive 2 step b mail 2 close 1]"
	if s.DB == nil {
		want = "[archive 2 mail 2 close 1]"
	}
	if got := fmt.Sprint(shop.done()); got != want {
		t.Errorf("the handlers' attempts and steps were %s, want %s", got, want)
	}
}

// changes lists the values of an answer that are gone or different. An answer may gain fields.
func changes(path string, then, today any) (all []string) {
	switch then := then.(type) {
	case map[string]any:
		if today, ok := today.(map[string]any); ok {
			for key, value := range then {
				all = append(all, changes(path+"."+key, value, today[key])...)
			}
			return all
		}
	case []any:
		if today, ok := today.([]any); ok && len(today) == len(then) {
			for i, value := range then {
				all = append(all, changes(fmt.Sprintf("%s[%d]", path, i), value, today[i])...)
			}
			return all
		}
	default:
		if then == today {
			return nil
		}
	}
	return []string{fmt.Sprintf("%s was %v, and is %v", path, then, today)}
}
