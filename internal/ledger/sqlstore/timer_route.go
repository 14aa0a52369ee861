package sqlstore

import (
	"context"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/ledger/rules"
	"github.com/nacron/nacron/internal/ledger/sqlstore/budget"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqlhistory"
	"github.com/nacron/nacron/internal/ledger/sqlstore/sqltimers"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// Timers answers an operator's request.
func (s *Store) Timers(ctx context.Context, t wire.Timers) (wire.TimersAnswer, error) {
	return s.timerRoute().Serve(ctx, t)
}

func (s *Store) timerRoute() sqltimers.Route {
	return sqltimers.Route{DB: s.db, Past: sqlhistory.New(s.db, s.read), Call: s.writer.Call}
}

// cancelTimer cancels a timer's run under the time of its records, and then has the timer go too.
func (s *Store) cancelTimer(ctx context.Context, c *rules.Cancel) error {
	run, err := s.findTimerRun(ctx, c.ID)
	if err != nil {
		return err
	}
	c.ID.TriggerTime = run.Run.Time
	if err := s.cancel(ctx, c); err != nil || c.Answer.Status != protocol.StatusSuccess {
		return err
	}
	ctx, stop := context.WithTimeout(ctx, ledger.SyncWriteWait)
	defer stop()
	_ = s.writer.write(ctx, &rules.Settle{TaskID: c.ID.TaskID, Timers: []rules.TimerRun{run}}) // or the next claim of the row does it
	return nil
}

// findTimerRun looks among this process's attempts first. On SQLite their handler may have the pool's only connection.
func (s *Store) findTimerRun(ctx context.Context, id protocol.BatchID) (rules.TimerRun, error) {
	for a := range s.Attempts {
		if a.ID.TaskID == id.TaskID && a.Row.Part == id.Part {
			return rules.TimerRun{Key: a.Row.Caller, Run: a.Row.Key}, nil
		}
	}
	leave, err := s.db.Budget.Enter(ctx, budget.Chores)
	if err != nil {
		return rules.TimerRun{}, err
	}
	defer leave()
	return sqlhistory.New(s.db, s.read).TimerRun(ctx, id.TaskID, rules.KeyOf(id))
}
