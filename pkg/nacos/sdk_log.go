package nacos

import (
	"context"
	"fmt"
	"log/slog"
	"reflect"
	"slices"
	"sync"

	"github.com/nacos-group/nacos-sdk-go/v2/common/logger"
	"go.uber.org/zap"
)

// sdkLog is global because the SDK has one logger for the process.
var sdkLog sdkLogger

// sdkLogger passes the SDK's lines, at debug level, to the newest open client.
// The SDK's own debug lines are dropped: they hold access tokens and whole configs.
type sdkLogger struct {
	mu      sync.RWMutex
	clients []*slog.Logger
}

// attach takes over from the SDK's default logger, which prints everything to
// stderr. One that the host has set up, by hand or through an SDK client, stays.
func (l *sdkLogger) attach(log *slog.Logger) (detach func()) {
	if writesDebugLines(logger.GetLogger()) {
		logger.SetLogger(l)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.clients = append(l.clients, log)
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.clients = slices.DeleteFunc(l.clients, func(other *slog.Logger) bool { return other == log })
	}
}

// writesDebugLines recognises the default logger by its level. Remembering it at
// start-up is no option: in later releases, asking for it that early stops the
// host's clients from installing theirs.
func writesDebugLines(current logger.Logger) bool {
	builtIn, ok := current.(*logger.NacosLogger)
	if !ok {
		return false
	}
	// The one field's name differs between releases.
	sugared, ok := reflect.ValueOf(*builtIn).Field(0).Interface().(*zap.SugaredLogger)
	return ok && sugared.Desugar().Core().Enabled(zap.DebugLevel)
}

func (l *sdkLogger) write(format string, args []any) {
	l.mu.RLock()
	defer l.mu.RUnlock()
	if len(l.clients) == 0 {
		return
	}
	if log := l.clients[len(l.clients)-1]; log.Enabled(context.Background(), slog.LevelDebug) {
		log.Debug("Nacos SDK", "line", fmt.Sprintf(format, args...))
	}
}

func (l *sdkLogger) Debug(...any)                      {}
func (l *sdkLogger) Debugf(string, ...any)             {}
func (l *sdkLogger) Info(args ...any)                  { l.Infof("%s", fmt.Sprint(args...)) }
func (l *sdkLogger) Warn(args ...any)                  { l.Info(args...) }
func (l *sdkLogger) Error(args ...any)                 { l.Info(args...) }
func (l *sdkLogger) Infof(format string, args ...any)  { l.write(format, args) }
func (l *sdkLogger) Warnf(format string, args ...any)  { l.write(format, args) }
func (l *sdkLogger) Errorf(format string, args ...any) { l.write(format, args) }

// Close is required by later releases of the SDK, which a host may have chosen.
func (l *sdkLogger) Close() error { return nil }
