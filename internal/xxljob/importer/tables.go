package importer

import (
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
}

func (j *job) running() bool { return j.status == "1" }

// group is a row of xxl_job_group.
type group struct {
	id, app, title, addressType, addresses string
}

type tables struct {
	jobs   []job
	groups []group
}

// column is read from the first of its names that the table has.
type column struct {
	into  *string
	names string
}

// readTables reads one snapshot, and takes no lock that a running admin would wait for.
func readTables(ctx context.Context, source *mysql.Config) (t tables, err error) {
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

	var j job
	var id string
	err = readTable(ctx, tx, "xxl_job_info", []column{
		{&id, "id"}, {&j.groupID, "job_group"}, {&j.description, "job_desc name"}, {&j.author, "author"},
		{&j.mail, "alarm_email"}, {&j.scheduleType, "schedule_type"}, {&j.scheduleConf, "schedule_conf"},
		{&j.misfire, "misfire_strategy"}, {&j.route, "executor_route_strategy"}, {&j.handler, "executor_handler"},
		{&j.param, "executor_param"}, {&j.block, "executor_block_strategy"}, {&j.glueType, "glue_type"},
		{&j.timeout, "executor_timeout"}, {&j.retries, "executor_fail_retry_count"}, {&j.children, "child_jobid"},
		{&j.status, "trigger_status"}, {&j.lastTime, "trigger_last_time"}, {&j.nextTime, "trigger_next_time"},
	}, func() (err error) {
		if j.id, err = strconv.ParseInt(id, 10, 64); err != nil {
			return fmt.Errorf("xxl_job_info is not XXL-JOB's: the id %s is not a number", quote(id))
		}
		t.jobs = append(t.jobs, j)
		return nil
	})
	if err != nil {
		return t, err
	}
	var g group
	err = readTable(ctx, tx, "xxl_job_group", []column{
		{&g.id, "id"}, {&g.app, "app_name"}, {&g.title, "title name"}, {&g.addressType, "address_type"}, {&g.addresses, "address_list"},
	}, func() error {
		t.groups = append(t.groups, g)
		return nil
	})
	return t, err
}

// readTable fills in the columns and calls took, for each row. It asks for no other column, so scripts and access
// tokens never leave the server.
func readTable(ctx context.Context, tx *sql.Tx, table string, columns []column, took func() error) error {
	selected, err := selectList(ctx, tx, table, columns)
	if err != nil {
		return err
	}
	rows, err := tx.QueryContext(ctx, fmt.Sprintf("SELECT %s FROM %s ORDER BY id LIMIT %d", selected, table, maxRows+1))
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
	const noSuchTable, accessDenied = 1146, 1142
	rows, err := tx.QueryContext(ctx, "SELECT * FROM "+table+" LIMIT 0")
	if refusal, ok := errors.AsType[*mysql.MySQLError](err); ok && refusal.Number == noSuchTable {
		return "", fmt.Errorf("it has no table %s; name the database of the admin's spring.datasource.url", table)
	} else if ok && refusal.Number == accessDenied {
		return "", fmt.Errorf("the account needs SELECT on xxl_job_info and xxl_job_group: %w", err)
	} else if err != nil {
		return "", err
	}
	defer rows.Close()
	present, err := rows.Columns()
	if err != nil {
		return "", err
	}
	has := func(name string) bool {
		return slices.ContainsFunc(present, func(p string) bool { return strings.EqualFold(p, name) })
	}
	var selected, missing []string
	for _, c := range columns {
		names := strings.Fields(c.names)
		switch i := slices.IndexFunc(names, has); {
		case i < 0:
			missing = append(missing, names[0])
		case names[i] == "executor_param":
			// Enough to see that it is too long, in a column that someone has widened.
			selected = append(selected, fmt.Sprintf("LEFT(executor_param, %d)", limits.MaxParamsBytes+1))
		default:
			selected = append(selected, "`"+names[i]+"`")
		}
	}
	switch {
	case len(missing) > 0 && has("job_cron"):
		return "", fmt.Errorf("%s is from XXL-JOB 2.2 or earlier; 2.3 to 3.5 can be read", table)
	case len(missing) > 0:
		return "", fmt.Errorf("%s is not that of XXL-JOB 2.3 to 3.5: it lacks %s", table, strings.Join(missing, ", "))
	}
	return strings.Join(selected, ", "), nil
}
