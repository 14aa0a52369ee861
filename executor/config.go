package executor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace"
	"gorm.io/gorm"

	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/nacos"
)

// Ledger is a place other than a SQL database to record runs in. Package redisledger provides one; it cannot be
// implemented outside this module.
type Ledger interface {
	// Open is called by [New].
	Open(context.Context, ledger.Config) (ledger.Store, error)
}

// Config sets an executor up. Env, DB and Secret are required, unless a field below takes their place, and with Nacos
// so are Service and Port.
type Config struct {
	// Env is the environment, such as "prod". Environments that share a database do not see each other's runs.
	Env string
	// DB is the business database: MySQL, MariaDB, PostgreSQL or SQLite. The ledger's tables live in it.
	DB *gorm.DB
	// Ledger takes the place of DB in a service that has no SQL database. Handlers then get no transaction or steps.
	Ledger Ledger
	// BroadcastOnly makes an executor with no ledger, which runs only tasks in broadcast mode. DB is then optional.
	BroadcastOnly bool

	// Secret is shared with the dispatchers, which sign their requests with it.
	Secret string
	// OtherSecrets are accepted too, so that a secret can be changed without a pause.
	OtherSecrets []string
	// AllowUnsigned, in place of a secret, lets anyone who can reach the port run any handler.
	AllowUnsigned bool
	// LocalOnly, in place of a secret and of Nacos, makes an executor that is called only through [Executor.Local].
	// It needs Service, and refuses every HTTP request.
	LocalOnly bool

	// Nacos, if set, is where the executor registers. Leave it out if dispatchers have its URL, or if the host
	// registers this address itself: then add [Executor.Metadata] to that registration.
	Nacos *nacos.Client
	// Service is the name that tasks give as executorService; GROUP@@name puts it in another group.
	Service string
	// IP and Port are where dispatchers reach the host's HTTP server. IP defaults to this host's address on the
	// route to Nacos.
	IP   string
	Port int
	// Weight is the instance's Nacos weight, 1 by default. Tags are further Nacos metadata, which a task's tags and
	// prefer are matched against.
	Weight float64
	Tags   map[string]string
	// Prefix is the path before /internal/task/, such as "/orders". [Executor.Mount] sets it from a gin group.
	Prefix string

	// MaxConcurrent is how many handlers run at once. By default it is 32, but at most half of the connections that DB
	// may open, and well within what the database server has left. A number that is set is lowered only to two fewer
	// than DB may open, and for a while after the server has refused a connection. One task gets at most half of the
	// slots, or two if that is more, and a few are kept for tasks that have been short.
	MaxConcurrent int
	// DrainTimeout is how long a shutdown waits for handlers: 30 s by default.
	DrainTimeout time.Duration
	// Retention is how long the ledger keeps a run: 7 days by default. Older batch IDs are refused.
	Retention time.Duration
	// Logger defaults to [slog.Default].
	Logger *slog.Logger
	// TracerProvider makes a span for each attempt, which the handler finds in its context. It defaults to
	// OpenTelemetry's global one.
	TracerProvider trace.TracerProvider
}

// complete checks the config and fills in its defaults.
func (c *Config) complete() error {
	if err := wire.CheckEnv(c.Env); err != nil {
		return fmt.Errorf("Config.Env: %w", err)
	}
	c.Prefix = strings.TrimRight(c.Prefix, "/")
	switch {
	case c.DB == nil && c.Ledger == nil && !c.BroadcastOnly:
		return errors.New("Config.DB is required: the ledger lives in the business database. A service that has none sets Ledger or BroadcastOnly")
	case c.Ledger != nil && (c.DB != nil || c.BroadcastOnly):
		return errors.New("Config.Ledger is set together with DB or BroadcastOnly: choose one")
	case c.LocalOnly && (c.Nacos != nil || c.Secret != "" || len(c.OtherSecrets) > 0 || c.AllowUnsigned):
		return errors.New("Config.LocalOnly serves no HTTP: leave out Nacos, the secrets and AllowUnsigned")
	case c.LocalOnly && c.Service == "":
		return errors.New("Config.Service is required with LocalOnly: it is the name that tasks give as executorService")
	case c.Secret == "" && !c.AllowUnsigned && !c.LocalOnly:
		return errors.New("Config.Secret is empty: set it to the dispatchers' secret, or set AllowUnsigned to take requests from anyone")
	case c.AllowUnsigned && (c.Secret != "" || len(c.OtherSecrets) > 0):
		return errors.New("Config.AllowUnsigned and a secret are both set: choose one")
	case slices.Contains(c.OtherSecrets, ""):
		return errors.New("Config.OtherSecrets holds an empty secret")
	case c.Nacos != nil && (c.Service == "" || c.Port < 1 || c.Port > 65535):
		return errors.New("Config.Service and Config.Port (1 to 65535) are required to register in Nacos")
	case c.Prefix != "" && !strings.HasPrefix(c.Prefix, "/"):
		return fmt.Errorf("Config.Prefix %q must start with /", c.Prefix)
	case c.MaxConcurrent < 0 || c.DrainTimeout < 0 || c.Weight < 0:
		return errors.New("Config.MaxConcurrent, DrainTimeout and Weight must not be negative")
	case c.Retention != 0 && c.Retention < time.Second:
		return fmt.Errorf("Config.Retention is %s: it is a time.Duration, such as 7 * 24 * time.Hour", c.Retention)
	}
	c.DrainTimeout = cmp.Or(c.DrainTimeout, 30*time.Second)
	c.Retention = cmp.Or(c.Retention, 7*24*time.Hour)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.TracerProvider == nil {
		c.TracerProvider = otel.GetTracerProvider()
	}
	if c.IP == "" && c.Nacos != nil {
		c.IP = c.Nacos.LocalIP()
	}
	return nil
}

// instanceName is how the ledger names this process to people: by its port, or else its process ID.
func (c *Config) instanceName() string {
	name, _ := os.Hostname() // an empty name will do
	name = cmp.Or(c.IP, name)
	if c.Port != 0 {
		name = net.JoinHostPort(name, strconv.Itoa(c.Port))
	} else {
		name += "/" + strconv.Itoa(os.Getpid())
	}
	return name[:min(len(name), 255)]
}
