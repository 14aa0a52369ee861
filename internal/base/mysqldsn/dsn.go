// Package mysqldsn reads where a MySQL database is, as a person gives it to the command-line tool. It passes no option
// on to the server, and shows no part of the text. It imports nothing of this module.
package mysqldsn

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

const (
	// MaxBytes is the longest DSN.
	MaxBytes       = 4096
	connectTimeout = 10 * time.Second
)

// No error quotes the DSN or passes on a parser's message: in one that is mistyped, any part may be the password.
var errDSN = errors.New("the DSN is neither jdbc:mysql://HOST:PORT/DATABASE nor USER:PASSWORD@tcp(HOST:PORT)/DATABASE " +
	"(it is not shown, since it may hold a password)")

var (
	urlScheme    = regexp.MustCompile(`^(?i)(jdbc:[a-z0-9:]+|[a-z]+)://`)
	databaseName = regexp.MustCompile(`^[\pL\pN_$.-]+$`)
)

// Parse takes a JDBC URL, a mysql:// URL or a DSN of the Go driver. The account may be missing.
func Parse(dsn string) (cfg *mysql.Config, err error) {
	dsn = strings.TrimSpace(dsn)
	switch scheme := strings.ToLower(urlScheme.FindString(dsn)); {
	case len(dsn) > MaxBytes:
		return nil, errors.New("the DSN is longer than 4,096 bytes")
	case slices.Contains([]string{"jdbc:mysql://", "jdbc:mariadb://", "mysql://", "mariadb://"}, scheme):
		cfg, err = parseURL(dsn[len(scheme):], strings.Contains(scheme, "mariadb"))
	case scheme != "" || strings.HasPrefix(dsn, "jdbc:"):
		return nil, errors.New("only MySQL and MariaDB can be read, through a URL such as jdbc:mysql://HOST:PORT/DATABASE")
	default:
		cfg, err = parseDriverDSN(dsn)
	}
	if err != nil {
		return nil, err
	}
	switch {
	case cfg.DBName == "":
		return nil, errors.New(`the DSN names no database: add it after a "/"`)
	case !databaseName.MatchString(cfg.DBName):
		return nil, errDSN
	}
	cfg.Timeout, cfg.Logger = connectTimeout, &mysql.NopLogger{}
	// The server then converts from whatever character set the tables have.
	return cfg, cfg.Apply(mysql.Charset("utf8mb4", ""))
}

// parseDriverDSN keeps only the options that say how to log in. The driver would send others to the server as SET
// statements, where "password=..." changes the account, and "autocommit=0" leaves writes uncommitted.
func parseDriverDSN(dsn string) (*mysql.Config, error) {
	slash := strings.LastIndexByte(dsn, '/') + 1
	database, query, _ := strings.Cut(dsn[slash:], "?")
	options := slices.DeleteFunc(strings.Split(query, "&"), func(option string) bool {
		key, _, _ := strings.Cut(option, "=")
		return key != "tls" && key != "allowCleartextPasswords"
	})
	cfg, err := mysql.ParseDSN(dsn[:slash] + database + "?" + strings.Join(options, "&"))
	if err != nil || !slices.Contains([]string{"tcp", "tcp4", "tcp6", "unix"}, cfg.Net) {
		return nil, errDSN
	}
	return cfg, nil
}

// parseURL reads what follows the scheme.
func parseURL(rest string, mariadb bool) (*mysql.Config, error) {
	rest, query, _ := strings.Cut(rest, "?")
	u, err := url.Parse("//" + rest)
	if err != nil || u.Hostname() == "" || u.Fragment != "" || strings.ContainsAny(u.Host, ",;&=()") {
		return nil, errDSN
	}
	options := map[string]string{}
	for option := range strings.SplitSeq(query, "&") {
		key, value, _ := strings.Cut(option, "=")
		if strings.Contains(key, "@") {
			return nil, errDSN // the "?" was inside a password
		}
		if plain, err := url.PathUnescape(value); err == nil {
			value = plain
		}
		options[strings.ToLower(key)] = value
	}
	cfg := mysql.NewConfig()
	password, _ := u.User.Password()
	cfg.User, cfg.Passwd = cmp.Or(u.User.Username(), options["user"]), cmp.Or(password, options["password"])
	cfg.Net, cfg.Addr = "tcp", net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "3306"))
	cfg.DBName = strings.TrimPrefix(u.Path, "/")
	cfg.TLSConfig, err = tlsOf(options, mariadb)
	return cfg, err
}

// tlsOf never gives less protection than the URL asks for.
func tlsOf(options map[string]string, mariadb bool) (string, error) {
	is := func(key, value string) bool { return strings.EqualFold(options[key], value) }
	switch strings.ToLower(cmp.Or(options["sslmode"], options["ssl-mode"])) {
	case "":
	case "disabled", "disable":
		return "false", nil
	case "preferred":
		return "preferred", nil
	case "required", "trust":
		return "skip-verify", nil
	case "verify_ca", "verify_identity", "verify-ca", "verify-full":
		return "true", nil
	default:
		return "", errors.New("the DSN's sslMode is not one of DISABLED, PREFERRED, REQUIRED, VERIFY_CA and VERIFY_IDENTITY")
	}
	switch {
	case is("usessl", "false"):
		return "false", nil
	case is("verifyservercertificate", "true"), mariadb && is("usessl", "true"):
		return "true", nil
	case is("usessl", "true"), is("requiressl", "true"):
		return "skip-verify", nil
	}
	return "preferred", nil
}
