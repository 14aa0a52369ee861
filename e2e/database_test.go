//go:build integration

package e2e

import (
	"fmt"
	"time"

	"gorm.io/driver/mysql"
	"gorm.io/gorm"
	"gorm.io/gorm/logger"
)

// effect is a row that a worker's handler wrote.
type effect struct {
	TaskID      string
	TriggerTime int64
	Instance    string
}

func (s *site) openDatabase() {
	s.t.Helper()
	db, err := gorm.Open(mysql.Open(s.dsn), &gorm.Config{Logger: logger.Discard})
	if err != nil {
		s.t.Fatal(err)
	}
	s.db = db
	s.t.Cleanup(func() {
		if pool, err := db.DB(); err == nil {
			_ = pool.Close()
		}
	})
	// With no unique index, so that a run that committed twice shows.
	s.exec("CREATE TABLE effects (batch_id VARCHAR(400), task_id VARCHAR(128), trigger_time BIGINT, instance VARCHAR(64))")
	s.exec("CREATE TABLE counters (name VARCHAR(128) PRIMARY KEY, n INT NOT NULL DEFAULT 0)")
}

func (s *site) exec(statement string, args ...any) {
	s.t.Helper()
	if err := s.db.Exec(statement, args...).Error; err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
}

func query[T any](s *site, statement string, args ...any) (result T) {
	s.t.Helper()
	if err := s.db.Raw(statement, args...).Scan(&result).Error; err != nil {
		s.t.Fatalf("%s: %v", statement, err)
	}
	return result
}

// effects returns the rows of the runs after an instant, by task and in order.
func (s *site) effects(after time.Time) map[string][]effect {
	s.t.Helper()
	byTask := map[string][]effect{}
	for _, e := range query[[]effect](s, "SELECT * FROM effects WHERE trigger_time > ? ORDER BY trigger_time", after.UnixMilli()) {
		byTask[e.TaskID] = append(byTask[e.TaskID], e)
	}
	return byTask
}

// awaitRuns waits until that many tasks have each committed n runs of instants that are still to come.
func (s *site) awaitRuns(tasks, n int) {
	s.t.Helper()
	from := time.Now()
	eventually(s.t, func() error {
		done := 0
		for _, runs := range s.effects(from) {
			if len(runs) >= n {
				done++
			}
		}
		if done != tasks {
			return fmt.Errorf("%d tasks have made %d further runs, want %d tasks", done, n, tasks)
		}
		return nil
	})
}

// checkEverySecondOnce fails the test if a task that fires every second has missed an instant or committed one twice.
func (s *site) checkEverySecondOnce() {
	s.t.Helper()
	for id, runs := range s.effects(time.Time{}) {
		for i := 1; i < len(runs); i++ {
			if runs[i].TriggerTime-runs[i-1].TriggerTime != 1000 {
				s.t.Errorf("%s: %+v is followed by %+v", id, runs[i-1], runs[i])
			}
		}
	}
}

// ranOn counts the runs that an executor has committed.
func (s *site) ranOn(p server) int {
	s.t.Helper()
	return query[int](s, "SELECT COUNT(*) FROM effects WHERE instance = ?", p.addr)
}

func (s *site) awaitWork(executors ...server) {
	s.t.Helper()
	for _, p := range executors {
		eventually(s.t, func() error {
			if s.ranOn(p) == 0 {
				return fmt.Errorf("%s has had no run", p.addr)
			}
			return nil
		})
	}
}
