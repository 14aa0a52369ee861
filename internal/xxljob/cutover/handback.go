package cutover

import (
	"context"
	"time"
)

// mayHandBack changes no row.
func (a *admin) mayHandBack(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	for _, statement := range []string{
		"UPDATE " + a.jobs + " SET trigger_next_time = 0", "UPDATE " + a.log + " SET alarm_status = 0", "UPDATE " + a.registry + " SET update_time = NULL",
		"DELETE FROM " + a.registry, "INSERT INTO " + a.registry + " (registry_group, registry_key, registry_value) SELECT '', '', '' FROM DUAL",
	} {
		if _, err := a.db.ExecContext(ctx, statement+" WHERE 1 = 0"); err != nil {
			return err
		}
	}
	return nil
}

// handBack takes away what would make a starting admin noisy, in one transaction.
func (a *admin) handBack(ctx context.Context, h handback) error {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	tx, err := a.db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // after a commit it does nothing
	exec := func(statement string, args ...any) {
		if err == nil {
			_, err = tx.ExecContext(ctx, statement, args...)
		}
	}
	// It would take the time since the cutover for an outage, and fire each FIRE_ONCE_NOW job. With no last instant, as
	// after a start in its console, the next cutover does not look for one in its log either.
	for id, next := range h.next {
		if next.IsZero() {
			exec("UPDATE "+a.jobs+" SET trigger_status = 0, trigger_last_time = 0, trigger_next_time = 0 WHERE id = ?", id)
		} else {
			exec("UPDATE "+a.jobs+" SET trigger_last_time = IF(trigger_next_time < ?, 0, trigger_last_time), trigger_next_time = GREATEST(trigger_next_time, ?), "+
				"update_time = ? WHERE id = ?", next.UnixMilli(), next.UnixMilli(), a.text(time.Now()), id)
		}
	}
	// It would drop every executor as dead, and fail each job until their heartbeats and its next sweep.
	alive := a.text(time.Now().Add(startWithin))
	if len(h.executors) == 0 {
		exec("UPDATE "+a.registry+" SET update_time = ? WHERE registry_group = 'EXECUTOR'", alive)
	}
	for app, addresses := range h.executors {
		exec("DELETE FROM "+a.registry+" WHERE registry_group = 'EXECUTOR' AND registry_key = ?", app)
		for _, address := range addresses {
			exec("INSERT INTO "+a.registry+" (registry_group, registry_key, registry_value, update_time) VALUES ('EXECUTOR', ?, ?, ?)", app, address, alive)
		}
	}
	// It would give its last runs up as lost, and retry them and send their alarms. 1 is its word for "no alarm needed".
	exec("UPDATE "+a.log+" SET alarm_status = 1 WHERE handle_code <> 200 AND alarm_status = 0 AND id <= ?", h.lastSettled)
	if err != nil {
		return err
	}
	return tx.Commit()
}
