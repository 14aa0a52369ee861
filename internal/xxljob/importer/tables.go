package importer

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/tasklist"
	"github.com/nacron/nacron/internal/xxljob/glue"
)

const (
	maxRows     = 100_000
	readTimeout = 2 * time.Minute
)

// job is a row of xxl_job_info. Values are kept as text, and NULL as "", so that an odd one spoils only its own job.
type job struct {
	id                                     int64
	groupID, description, author, mail     string
	scheduleType, scheduleConf, misfire    string
	route, handler, param, block, glueType string
	timeout, retries, children             string
	status, lastTime, nextTime             string
	// source is a GLUE job's, if it was asked for. failStrategy is what 1.9 has in place of retries.
	source, failStrategy string
}

func (j *job) running() bool { return j.status == "1" }

// group is a row of xxl_job_group.
type group struct {
	id, app, title, addressType, addresses string
}

type tables struct {
	layout
	jobs   []job
	groups []group
}

// column is read from the first of its names that the table has. A last name in quotes is the value if it has none.
type column struct {
	into  *string
	names string
}

// expressions has the columns that are not read as they are. LEFT takes enough to see that a value is too long.
var expressions = map[string]string{
	"executor_param": fmt.Sprintf("LEFT(executor_param, %d)", limits.MaxParamsBytes+1),
	"glue_source":    fmt.Sprintf("IF(glue_type = 'BEAN', '', LEFT(glue_source, %d))", 2*glue.MaxBytes+1),
}

// readTables reads one snapshot, and takes no lock that a running admin would wait for.
func readTables(ctx context.Context, source *mysql.Config, withGlue bool) (t tables, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, readTimeout, errors.New("no answer within 2 minutes"))
	defer cancel()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx)
		}
		if err != nil {
			err = fmt.Errorf("reading database %s at %s: %w", source.DBName, source.Addr, err)
		}
	}()
	connector, err := mysql.NewConnector(source)
	if err != nil {
		return t, err
	}
	db := sql.OpenDB(connector)
	defer db.Close()
	tx, err := db.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return t, err
	}
	defer tx.Rollback() //nolint:errcheck // it has written nothing

	if t.layout, err = findLayout(ctx, tx); err != nil {
		return t, err
	}
	if t.jobs, err = readJobs(ctx, tx, t.layout, withGlue); err != nil {
		return t, err
	}
	var g group
	err = readTable(ctx, tx, t.groupTable, []column{
		{&g.id, "id"}, {&g.app, "app_name"}, {&g.title, "title name"}, {&g.addressType, "address_type"}, {&g.addresses, "address_list"},
	}, func() error {
		t.groups = append(t.groups, g)
		return nil
	})
	return t, err
}

func readJobs(ctx context.Context, tx *sql.Tx, l layout, withGlue bool) (jobs []job, err error) {
	var j job
	var id string
	// Up to 2.2 every job has a cron, and a late run is dropped.
	columns := []column{
		{&id, "id"}, {&j.groupID, "job_group"}, {&j.description, "job_desc name"}, {&j.author, "author"},
		{&j.mail, "alarm_email"}, {&j.scheduleType, "schedule_type 'CRON'"}, {&j.scheduleConf, "schedule_conf job_cron"},
		{&j.misfire, "misfire_strategy 'DO_NOTHING'"}, {&j.route, "executor_route_strategy"}, {&j.handler, "executor_handler"},
		{&j.param, "executor_param"}, {&j.block, "executor_block_strategy"}, {&j.glueType, "glue_type"}, {&j.children, "child_jobid"},
	}
	if l.quartz() {
		columns = append(columns, column{&j.timeout, "executor_timeout '0'"}, column{&j.retries, "executor_fail_retry_count '0'"},
			column{&j.failStrategy, "executor_fail_strategy ''"})
	} else {
		columns = append(columns, column{&j.timeout, "executor_timeout"}, column{&j.retries, "executor_fail_retry_count"},
			column{&j.status, "trigger_status"}, column{&j.lastTime, "trigger_last_time"}, column{&j.nextTime, "trigger_next_time"})
	}
	if withGlue {
		columns = append(columns, column{&j.source, "glue_source"})
	}
	err = readTable(ctx, tx, l.jobTable, columns, func() (err error) {
		if j.id, err = strconv.ParseInt(id, 10, 64); err != nil {
			return fmt.Errorf("%s is not XXL-JOB's: the id %s is not a number", l.jobTable, quote(id))
		}
		jobs = append(jobs, j)
		return nil
	})
	if err == nil && l.quartz() {
		err = readTriggers(ctx, tx, l.triggerTable, jobs)
	}
	return jobs, err
}

// readTable fills in the columns and calls took, for each row in the order of the first. It asks for no other column, so
// access tokens never leave the server.
func readTable(ctx context.Context, tx *sql.Tx, table string, columns []column, took func() error) error {
	selected, err := selectList(ctx, tx, table, columns)
	if err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT %s FROM %s ORDER BY 1 LIMIT %d", selected, table, maxRows+1))
	if err != nil {
		return err
	}
	defer rows.Close()
	values, targets := make([]sql.NullString, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	for count, size := 1, 0; rows.Next(); count++ {
		if err := rows.Scan(targets...); err != nil {
			return err
		}
		for i, c := range columns {
			*c.into, size = values[i].String, size+len(values[i].String)
		}
		if count > maxRows || size > tasklist.MaxListBytes {
			return fmt.Errorf("%s is past the limit of 100,000 rows or %d MiB of text", table, tasklist.MaxListBytes>>20)
		}
		if err := took(); err != nil {
			return err
		}
	}
	return rows.Err()
}

func selectList(ctx context.Context, tx *sql.Tx, table string, columns []column) (string, error) {
	has, err := columnsOf(ctx, tx, table)
	if err != nil {
		return "", err
	}
	var selected, missing []string
	for _, c := range columns {
		names := strings.Fields(c.names)
		switch i, last := slices.IndexFunc(names, has), names[len(names)-1]; {
		case i >= 0:
			selected = append(selected, cmp.Or(expressions[names[i]], "`"+names[i]+"`"))
		case last[0] == '\'':
			selected = append(selected, last)
		default:
			missing = append(missing, names[0])
		}
	}
	if len(missing) > 0 {
		return "", lacking(table, missing)
	}
	return strings.Join(selected, ", "), nil
}

// columnsOf returns what tells whether the table has a column.
func columnsOf(ctx context.Context, tx *sql.Tx, table string) (has func(name string) bool, err error) {
	const noSuchTable, accessDenied = 1146, 1142
	rows, err := tx.QueryContext(ctx, "SELECT * FROM "+table+" LIMIT 0")
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == noSuchTable {
		return nil, fmt.Errorf("it has no table %s; name the database of the admin's spring.datasource.url", table)
	} else if ok && refusal.Number == accessDenied {
		return nil, fmt.Errorf("the account needs SELECT on %s: %w", table, err)
	} else if err != nil {
		return nil, err
	}
	defer rows.Close()
	present, err := rows.Columns()
	return func(name string) bool {
		return slices.ContainsFunc(present, func(p string) bool { return strings.EqualFold(p, name) })
	}, err
}
