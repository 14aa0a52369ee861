//go:build integration

package importer

import (
	"database/sql"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/google/go-cmp/cmp"

	"github.com/nacron/nacron/internal/testkit/testservers"
)

var update = flag.Bool("update", false, "rewrite the expected lists and reports")

// admin is an XXL-JOB database. db is its owner's, and dsn that of an account that can only read the two tables.
type admin struct {
	*testing.T
	db  *sql.DB
	dsn *mysql.Config
}

func onEachServer(t *testing.T, test func(admin)) {
	for _, server := range testservers.MySQLs(t) {
		t.Run(server.Name, func(t *testing.T) { test(newAdmin(t, server)) })
	}
}

func newAdmin(t *testing.T, server testservers.Database) admin {
	reader, _ := mysql.ParseDSN(server.Create(t))
	root, _ := mysql.ParseDSN(server.AdminDSN)
	root.DBName, root.MultiStatements = reader.DBName, true
	db, err := sql.Open("mysql", root.FormatDSN())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { db.Close() })
	a := admin{t, db, reader}
	a.exec(a.file("tables.sql"))
	a.exec(fmt.Sprintf("REVOKE ALL ON %[1]s.* FROM %[1]s; GRANT SELECT ON xxl_job_info TO %[1]s; GRANT SELECT ON xxl_job_group TO %[1]s", reader.User))
	return a
}

func (a admin) file(name string) string {
	data, err := os.ReadFile("testdata/" + name)
	if err != nil {
		a.Fatal(err)
	}
	return string(data)
}

func (a admin) exec(statements string) {
	a.Helper()
	if _, err := a.db.Exec(statements); err != nil {
		a.Fatal(err)
	}
}

func (a admin) try(startAt time.Time) (Result, error) {
	cfg := config(startAt)
	cfg.DSN = a.dsn.FormatDSN() + "&charset=latin1"
	return Import(a.Context(), cfg)
}

func (a admin) imports(startAt time.Time) imported {
	a.Helper()
	r, err := a.try(startAt)
	if err != nil {
		a.Fatal(err)
	}
	return imported{r, checked(a.T, r.List)[0]}
}

func (a admin) refuses(want string) {
	a.Helper()
	if _, err := a.try(now); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), a.dsn.Passwd) {
		a.Errorf("got %v, want %q", err, want)
	}
}

func (a admin) expect(name, got string) {
	a.Helper()
	if *update {
		_ = os.WriteFile("testdata/"+name, []byte(got), 0o644) // the comparison shows a failure
	}
	if diff := cmp.Diff(a.file(name), got); diff != "" || strings.Contains(got, "hunter2") {
		a.Errorf("%s:\n%s", name, diff)
	}
}

func TestEveryKindOfJobInEveryVersion(t *testing.T) {
	onEachServer(t, func(a admin) {
		a.exec(a.file("jobs.sql"))
		a.expect("disabled.yaml", a.imports(time.Time{}).List)
		for _, change := range []string{"DO 0", `
			ALTER TABLE xxl_job_info CHANGE job_desc name varchar(255) AFTER trigger_status;
			ALTER TABLE xxl_job_group CHANGE title NAME varchar(64) FIRST, ADD access_token varchar(64) DEFAULT 'hunter2'`,
		} {
			a.exec(change)
			r := a.imports(now.Add(time.Hour))
			a.expect("cutover.yaml", r.List)
			a.expect("cutover.txt", r.Report)
		}
	})
}

func TestTablesInOtherCharacterSets(t *testing.T) {
	onEachServer(t, func(a admin) {
		a.exec("INSERT INTO xxl_job_group (id, app_name) VALUES (1, 'a')")
		for charset, text := range map[string]string{"latin1": "café €", "utf8mb3": "结算", "gbk": "结算"} {
			a.exec(fmt.Sprintf(`DELETE FROM xxl_job_info; ALTER TABLE xxl_job_info CONVERT TO CHARACTER SET %s;
				INSERT INTO xxl_job_info (id, executor_handler, job_desc, executor_param) VALUES (1, 'h', '%s', '%[2]s')`, charset, text))
			if got := a.imports(now).list.Tasks[0]; got.Name != text || string(got.Params) != `"`+text+`"` {
				a.Errorf("%s: %q and %s", charset, got.Name, got.Params)
			}
		}
		a.exec(`ALTER TABLE xxl_job_info MODIFY executor_param longblob;
			INSERT INTO xxl_job_info (id, executor_handler, executor_param) VALUES (2, 'h', x'ff'), (3, 'h', REPEAT('x', 1000000))`)
		if got := a.imports(now).under(leftValue); !strings.Contains(got, "is not text") || !strings.Contains(got, "larger than 64 KiB") {
			a.Error(got)
		}
	})
}

func TestImportNeitherWritesNorWaitsForTheAdmin(t *testing.T) {
	onEachServer(t, func(a admin) {
		a.exec(a.file("jobs.sql"))
		tx, err := a.db.Begin()
		if err == nil {
			_, err = tx.Exec("UPDATE xxl_job_info SET job_desc = 'uncommitted'")
		}
		if err != nil {
			a.Fatal(err)
		}
		r, err := a.try(now)
		if _ = tx.Rollback(); err != nil || strings.Contains(r.List, "uncommitted") {
			a.Fatal(err, r.List)
		}

		// Reading this view writes, with its definer's rights, unless the transaction forbids it.
		a.exec(`CREATE TABLE written (n int); RENAME TABLE xxl_job_group TO plain`)
		a.exec(`CREATE FUNCTION writes() RETURNS int DETERMINISTIC BEGIN INSERT INTO written VALUES (1); RETURN 0; END`)
		a.exec(`CREATE VIEW xxl_job_group AS SELECT id, app_name, title, writes() AS address_type, address_list FROM plain`)
		a.refuses("READ ONLY transaction")
	})
}

func TestADatabaseThatCannotBeImported(t *testing.T) {
	onEachServer(t, func(a admin) {
		a.exec("ALTER TABLE xxl_job_group DROP app_name, DROP title")
		a.refuses("xxl_job_group is not that of XXL-JOB 2.1 to 3.5: it lacks app_name, title")
		a.exec("REVOKE SELECT ON xxl_job_group FROM " + a.dsn.User)
		a.refuses("needs SELECT on xxl_job_group")
		a.exec("ALTER TABLE xxl_job_info MODIFY id char(9); INSERT INTO xxl_job_info (id) VALUES ('x')")
		a.refuses(`the id "x" is not a number`)
		a.exec("ALTER TABLE xxl_job_info DROP schedule_type, DROP schedule_conf")
		a.refuses("it lacks schedule_conf")
		a.exec("DROP TABLE xxl_job_info")
		a.refuses("it has no table xxl_job_info")
		a.dsn.Passwd = "wrong-password"
		a.refuses("Access denied")
	})
}

func TestTenThousandJobsAndTheLimit(t *testing.T) {
	a := newAdmin(t, testservers.MySQL(t))
	a.exec(`CREATE TABLE d (n int); INSERT INTO d VALUES (0), (1), (2), (3), (4), (5), (6), (7), (8), (9);
		CREATE TABLE numbers AS SELECT 1 + a.n + 10 * b.n + 100 * c.n + 1000 * e.n AS n FROM d a, d b, d c, d e;
		INSERT INTO xxl_job_group (id, app_name) SELECT n, CONCAT('app', n) FROM numbers WHERE n <= 20;
		INSERT INTO xxl_job_info (id, job_group, job_desc, author, alarm_email, executor_handler, executor_param, schedule_type,
			schedule_conf, child_jobid, trigger_status)
		SELECT n, 1 + n % 20, CONCAT('结算 ', n), CONCAT('team', n % 30), CONCAT('team', n % 30, '@example.com'), 'settle', CONCAT('shop=', n),
			'CRON', CONCAT('0 ', n % 60, ' ', n DIV 60 % 24, ' * * ?'), n + 1, 1 FROM numbers`)
	began := time.Now()
	r, err := a.try(now)
	t.Logf("%d bytes in %v", len(r.List), time.Since(began))
	if err != nil || len(checked(t, r.List)[0].Tasks) != 10_000 || strings.Contains(r.Report, "LARGER") {
		t.Fatal(err, r.Report)
	}

	a.exec(`DELETE FROM xxl_job_info; DROP TABLE xxl_job_group;
		CREATE VIEW xxl_job_group AS SELECT 1 AS id, 'a' AS app_name, '' AS title, 0 AS address_type, '' AS address_list
		FROM numbers, numbers m WHERE m.n <= 11`)
	a.refuses("past the limit of 100,000 rows")
}
