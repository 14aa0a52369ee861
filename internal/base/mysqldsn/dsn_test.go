package mysqldsn

import (
	"fmt"
	"strings"
	"testing"
)

func TestDSNForms(t *testing.T) {
	for dsn, want := range map[string]string{
		"jdbc:mysql://db:3307/xxl_job?useUnicode=true&characterEncoding=UTF-8&serverTimezone=GMT%2B8&user=u&password=p%40+#": "u p@+# db:3307 xxl_job preferred",
		"jdbc:mysql://db/xxl-job?user=u&password=100%&useSSL=false":                                                          "u 100% db:3306 xxl-job false",
		"jdbc:mysql://u@db/x?useSSL=true":                               "u  db:3306 x skip-verify",
		"jdbc:mysql://u@db/x?useSSL=true&verifyServerCertificate=true":  "u  db:3306 x true",
		"jdbc:mysql://u@db/x?useSSL=false&sslMode=VERIFY_CA":            "u  db:3306 x true",
		"jdbc:mariadb://u@db/x?useSsl=true":                             "u  db:3306 x true",
		"mysql://u:p%2F@[::1]/x?ssl-mode=REQUIRED":                      "u p/ [::1]:3306 x skip-verify",
		"u:p@/?:@tcp(db)/x?tls=true&charset=latin1&strict=1&password=1": "u p@/?: db:3306 x true",
		"u@unix(/run/mysql.sock)/x":                                     "u  /run/mysql.sock x ",
	} {
		cfg, err := Parse(dsn)
		if err != nil {
			t.Errorf("%s: %v", dsn, err)
		} else if got := fmt.Sprintf("%s %s %s %s %s", cfg.User, cfg.Passwd, cfg.Addr, cfg.DBName, cfg.TLSConfig); got != want || len(cfg.Params) > 0 {
			t.Errorf("%s: got %q and %v, want %q", dsn, got, cfg.Params, want)
		}
	}
}

func TestABadDSNIsNamedButNotShown(t *testing.T) {
	for dsn, want := range map[string]string{
		"u:SECRET@db:3306/x": "neither", "u:SECRET/2@tcp(db)": "neither", "u:SECRET": "neither", "u:SECRET(db)/x": "neither",
		"u:SECRET@tcp(db)/x?tls=SECRET": "neither", "mysql://u:1/SECRET@db/x": "neither", "mysql://u:1#SECRET@db/x": "neither",
		"mysql://u:SECRET%@db/x": "neither", "jdbc:mysql://u@db/x;password=SECRET": "neither", "jdbc:mysql://u@db/x&password=SECRET": "neither",
		"mysql://u:1/SECRET?x@db/x":                "neither",
		"jdbc:mysql://u:SECRET@a:1,b:2/x":          "neither",
		"u:SECRET@tcp(db)/":                        "no database",
		"jdbc:postgresql://db/x?password=SECRET":   "only MySQL",
		"jdbc:oracle:thin:u/SECRET@db":             "only MySQL",
		"mysql://u@db/x?sslMode=SECRET":            "sslMode",
		strings.Repeat("SECRET", 700) + "@tcp(d)/": "4,096",
	} {
		if _, err := Parse(dsn); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%.60s: got %v, want %q", dsn, err, want)
		}
	}
}
