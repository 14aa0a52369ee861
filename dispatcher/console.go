package dispatcher

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"strings"

	"github.com/nacron/nacron/internal/base/idle"
	"github.com/nacron/nacron/internal/ops/api"
	"github.com/nacron/nacron/internal/ops/console"
)

// ConsoleConfig says where the console is mounted, and who may use it. With no token and no User, it serves only
// requests from this machine, which may read and write.
type ConsoleConfig struct {
	// Prefix is the path under which the handler is mounted, such as "/nacron". Leave it empty at the root, and behind
	// [http.StripPrefix].
	Prefix string

	// ReadToken lets its holder look, and WriteToken look and act. Each has at least 16 characters. Either may be left out.
	ReadToken, WriteToken string
	// User, in place of tokens, names the user whom the host's own middleware has signed in. An empty name is refused.
	User func(*http.Request) (name string, canWrite bool)
}

// Console returns the web console and its JSON API, which answer while [Dispatcher.Run] runs. From this call on, the
// dispatcher asks each ledger every few seconds what needs attention.
func (d *Dispatcher) Console(cfg ConsoleConfig) (http.Handler, error) {
	access := api.Access{ReadToken: cfg.ReadToken, WriteToken: cfg.WriteToken, User: cfg.User, Guard: api.NewGuard(d.log),
		SignedOut: d.signedOut, Realm: d.cfg.Group + " " + d.cfg.Env}
	if err := access.Check(); err != nil {
		return nil, fmt.Errorf("dispatcher: ConsoleConfig: %w", err)
	}
	d.monitor.Watcher.Want()
	if access.HasTokens() {
		d.markTokens()
	}
	prefix := strings.TrimSuffix(path.Clean("/"+cfg.Prefix), "/")
	pages := http.StripPrefix(prefix, console.New(service{d.monitor, d.operator}, access))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.URL.Path == prefix && prefix != "": // the pages' links are relative, and so is this, for a proxy's sake
			w.Header().Set("Location", "./"+path.Base(r.URL.EscapedPath())+"/")
			w.WriteHeader(http.StatusFound)
		case strings.HasPrefix(r.URL.Path, prefix+"/"):
			pages.ServeHTTP(w, r)
		default:
			http.Error(w, fmt.Sprintf("this console is served under %s/ (ConsoleConfig.Prefix)", prefix), http.StatusNotFound)
		}
	}), nil
}

// shareSignOuts begins once there is a console to sign in to, and goes on until ctx ends.
func (d *Dispatcher) shareSignOuts(ctx context.Context) {
	if idle.Until(ctx, d.hasTokens) && d.cfg.Nacos != nil {
		d.signedOut.Share(ctx, d.cfg.Nacos, d.cfg.Group, d.cfg.Env)
	}
}
