package bridge

import (
	"context"
	"time"
)

// register stores a heartbeat, or a farewell. An address that has passed to another app is that app's alone.
func (s store) register(ctx context.Context, at registration, withdrawn bool) error {
	if withdrawn {
		_, err := s.Exec(ctx, "UPDATE nacron_xxl_executor SET withdrawn = ? WHERE env = ? AND address = ? AND app = ?", true, s.env, at.address, at.app)
		return err
	}
	_, err := s.Exec(ctx, "INSERT INTO nacron_xxl_executor ("+executorColumns+") VALUES (?, ?, ?, ?, "+s.Now()+")"+
		s.OnDuplicate("env, address", "app", "withdrawn", "seen_at"), s.env, at.address, at.app, false)
	return err
}

// registered returns each app's addresses, in order. An app that has none left is there too, for its history's sake.
func (s store) registered(ctx context.Context) (map[string][]string, error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	query := "SELECT DISTINCT app, CASE WHEN NOT withdrawn AND seen_at >= " + s.Now() + " - ? THEN address ELSE '' END " +
		"FROM nacron_xxl_executor WHERE env = ? ORDER BY 2"
	apps := map[string][]string{}
	return apps, s.EachRow(ctx, query, []any{registeredFor.Milliseconds(), s.env}, func(scan func(...any) error) error {
		var app, address string
		if err := scan(&app, &address); err != nil {
			return err
		}
		addresses := apps[app]
		if address != "" {
			addresses = append(addresses, address)
		}
		apps[app] = addresses
		return nil
	})
}

func (s store) pruneRegistered(ctx context.Context, retention time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	_, err := s.Exec(ctx, "DELETE FROM nacron_xxl_executor WHERE env = ? AND seen_at < "+s.Now()+" - ?", s.env, max(retention, registeredFor).Milliseconds())
	return err
}
