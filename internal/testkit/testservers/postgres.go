package testservers

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"testing"
)

const postgresName = "postgres"

// Postgres returns the PostgreSQL server. Its DSNs are URLs.
func Postgres(t testing.TB) Database {
	t.Helper()
	return Database{Name: postgresName, AdminDSN: variable(t, "NACRON_TEST_POSTGRES")}
}

func (d Database) createPostgres(t testing.TB) (dsn string) {
	t.Helper()
	address, err := url.Parse(d.AdminDSN)
	if err != nil || address.Host == "" {
		t.Fatal("the admin DSN of postgres must be a URL, such as postgres://user:password@127.0.0.1:5432/postgres")
	}
	name, password := uniqueName(), rand.Text()
	t.Cleanup(func() { must(t, d.exec("DROP DATABASE IF EXISTS "+name+" WITH (FORCE)", "DROP ROLE IF EXISTS "+name)) })
	must(t, d.exec(
		fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", name, password),
		fmt.Sprintf("CREATE DATABASE %s OWNER %s TEMPLATE template0 ENCODING 'UTF8'", name, name),
		fmt.Sprintf("REVOKE ALL ON DATABASE %s FROM PUBLIC", name)))
	address.User, address.Path = url.UserPassword(name, password), "/"+name
	return address.String()
}
