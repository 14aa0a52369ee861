package cutover

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/xxljob/importer"
)

const (
	queryTimeout = 2 * time.Minute
	// maxRows is how many rows of the log are read at once.
	maxRows = 1_000_000
)

// admin is the admin's database. Only [admin.handBack] writes to it.
type admin struct {
	db                          *sql.DB
	jobs, groups, log, registry string
	// zone is the JVM's. written is that of the dates in the tables, which goes by the admin's JDBC URL.
	zone, written *time.Location
}

func openAdmin(cfg importer.Config, s *importer.Snapshot) (*admin, error) {
	source, err := cfg.Source()
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(source)
	if err != nil {
		return nil, err
	}
	a := &admin{db: sql.OpenDB(connector), jobs: s.JobTable, groups: s.GroupTable, log: s.LogTable, registry: "xxl_job_registry", zone: cfg.Zone}
	if a.jobs == strings.ToUpper(a.jobs) {
		a.registry = strings.ToUpper(a.registry)
	}
	return a, nil
}

// each calls took after each row has been scanned into the targets. It takes no lock.
func (a *admin) each(ctx context.Context, query string, args, targets []any, took func()) (err error) {
	ctx, cancel := context.WithTimeout(ctx, queryTimeout)
	defer cancel()
	defer func() {
		if err != nil {
			err = fmt.Errorf("reading the admin's tables: %w", err)
		}
	}()
	tx, err := a.db.BeginTx(ctx, &sql.TxOptions{ReadOnly: true})
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing
	rows, err := tx.QueryContext(ctx, query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		took()
	}
	return rows.Err()
}

// pulse is all that a running admin keeps changing.
type pulse struct {
	mark
	// heartbeats is a checksum of the registry, whose latest date may be one that the way back has put in the future.
	heartbeats string
	// stalest is the registry's oldest date. It is empty if no group registers, since the admin then drops no executor.
	stalest string
	// swept is when it last refreshed its groups, which it does every 30 s. Before 2.3 that leaves no date.
	swept string
	// oldest and newest are the dates of its log's ends.
	oldest, newest string
	// due is the earliest instant that it has not taken up, or 0.
	due int64
}

// overdue reports whether the admin has let an instant pass, which a running one does not.
func (p pulse) overdue() bool { return p.due != 0 && time.Since(time.UnixMilli(p.due)) > onTime }

// mark stays the same for as long as the admin fires nothing.
type mark struct {
	lastRow int64
	nextSum string
}

func (a *admin) pulse(ctx context.Context) (p pulse, err error) {
	one := func(expression, from string) string { return "(SELECT COALESCE(" + expression + ") FROM " + from + ")" }
	columns := []string{one("MAX(id), 0", a.log), one("SUM(trigger_next_time), 0", a.jobs),
		one("SUM(CRC32(CONCAT(id, update_time))), 0", a.registry),
		one("MIN(update_time), ''", a.registry+" WHERE EXISTS (SELECT 1 FROM "+a.groups+" WHERE address_type = 0)"),
		one("MIN(trigger_time), ''", a.log), one("MAX(trigger_time), ''", a.log),
		one("MIN(trigger_next_time), 0", a.jobs+" WHERE trigger_status = 1 AND trigger_next_time > 0")}
	err = a.each(ctx, "SELECT "+strings.Join(columns, ", "), nil, []any{&p.lastRow, &p.nextSum, &p.heartbeats, &p.stalest, &p.oldest, &p.newest, &p.due}, func() {})
	if err != nil {
		return p, err
	}
	const noSuchColumn = 1054 // before 2.3
	err = a.each(ctx, "SELECT "+one("MAX(update_time), ''", a.groups+" WHERE address_type = 0"), nil, []any{&p.swept}, func() {})
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == noSuchColumn {
		err = nil
	}
	return p, err
}

// date reads one from the tables, or gives the zero time.
func (a *admin) date(text string) time.Time {
	at, _ := time.ParseInLocation(time.DateTime, text, a.written)
	return at
}

func (a *admin) text(at time.Time) string { return at.In(a.written).Format(time.DateTime) }

// lastSign is about when the admin was last at work.
func (a *admin) lastSign(p pulse) time.Time { return a.date(max(p.newest, p.swept)) }

// findZone works out the zone of the tables' dates, which nothing records. No date is in the future, and no job's latest
// scheduled row is much later than the last instant that it took up. So each gives a lower bound on the offset, and the
// greatest is exact if the admin has run in the last minutes, or has sent any job's last run. One that is too low makes a
// run look later than it was, which can only keep it from being made up.
func (a *admin) findZone(ctx context.Context, p pulse, jobs []job) error {
	const step, slack = 15 * time.Minute, 5 * time.Minute
	a.written = time.UTC
	offset, newest := -24*time.Hour, a.date(p.newest)
	bound := func(date, instant time.Time) {
		if d := date.Sub(instant) - slack; d > -24*time.Hour && d < 24*time.Hour {
			offset = max(offset, (d+24*time.Hour).Truncate(step)+step-24*time.Hour)
		}
	}
	bound(a.lastSign(p), time.Now())
	latest := map[int64]time.Time{}
	err := a.eachRow(ctx, "trigger_time >= ? ORDER BY trigger_time DESC LIMIT 10000", []any{a.text(newest.Add(-24 * time.Hour))}, func(r row) {
		if r.kind == scheduled && r.at.After(latest[r.job]) {
			latest[r.job] = r.at
		}
	})
	for _, j := range jobs {
		// Only a row that was on time counts.
		if at := latest[j.ID]; !at.IsZero() && !j.Last.IsZero() && at.Sub(at.Truncate(step).Add(j.Last.Sub(j.Last.Truncate(step)))).Abs() <= onTime {
			bound(at, j.Last)
		}
	}
	_, own := newest.Add(-offset).In(a.zone).Zone()
	if a.written = a.zone; offset >= -12*time.Hour && offset != time.Duration(own)*time.Second {
		a.written = time.FixedZone("", int(offset.Seconds()))
	}
	return err
}

// kind is why the admin has fired a job.
type kind int

const (
	// untold: the admin was stopped before it wrote that, or has words of its own.
	untold kind = iota
	scheduled
	misfired
	child
	retry
	byAPI
	byHand
)

// kindWords has a word from each of the admin's three languages.
var kindWords = map[kind][]string{
	scheduled: {"cron"}, misfired: {"misfire", "过期", "過期"}, child: {"parent", "父任"}, retry: {"retry", "重试", "重試"},
	byAPI: {"api"}, byHand: {"manual", "手动", "手動"},
}

// kindOf reads the first line of trigger_msg.
func kindOf(message string) kind {
	line, _, _ := strings.Cut(strings.ToLower(message), "<")
	for k := scheduled; k <= byHand; k++ {
		for _, word := range kindWords[k] {
			if strings.Contains(line, word) {
				return k
			}
		}
	}
	return untold
}

const codeSuccess = 200

// row is a row of the admin's log. The admin inserts it before it sends the job, so a run that has none was never sent.
type row struct {
	id, job     int64
	at, endedAt time.Time
	kind        kind
	// sent and result are its trigger_code and handle_code, and are 0 until they are known.
	sent, result int
	// noticed says that the admin has seen to its failure. retries is how many it had left.
	noticed       bool
	retries       int
	shard, shards int
	address       string
}

func (a *admin) eachRow(ctx context.Context, where string, args []any, took func(row)) error {
	var r row
	var at, endedAt, message, sharding string
	query := "SELECT id, job_id, COALESCE(trigger_time, ''), COALESCE(handle_time, ''), COALESCE(LEFT(trigger_msg, 80), ''), trigger_code, handle_code, " +
		"alarm_status <> 0, executor_fail_retry_count, COALESCE(executor_sharding_param, ''), COALESCE(executor_address, '') FROM " + a.log + " WHERE " + where
	return a.each(ctx, query, args, []any{&r.id, &r.job, &at, &endedAt, &message, &r.sent, &r.result, &r.noticed, &r.retries, &sharding, &r.address}, func() {
		r.at, r.endedAt, r.kind, r.shard, r.shards = a.date(at), a.date(endedAt), kindOf(message), 0, 0
		if sharding != "" {
			_, _ = fmt.Sscanf(sharding, "%d/%d", &r.shard, &r.shards) // anything else is no shard
		}
		took(r)
	})
}

// param returns the parameter that a run was sent with, if the log has one.
func (a *admin) param(ctx context.Context, r row) (param sql.NullString, err error) {
	err = a.each(ctx, "SELECT executor_param FROM "+a.log+" WHERE id = ?", []any{r.id}, []any{&param}, func() {})
	return param, err
}

// edited returns when each job was last started, stopped or changed.
func (a *admin) edited(ctx context.Context) (map[int64]time.Time, error) {
	var id int64
	var at string
	times := map[int64]time.Time{}
	err := a.each(ctx, "SELECT id, COALESCE(update_time, '') FROM "+a.jobs, nil, []any{&id, &at}, func() { times[id] = a.date(at) })
	return times, err
}
