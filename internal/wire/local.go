package wire

import (
	"bytes"
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"unicode/utf8"

	"github.com/nacron/nacron/pkg/protocol"
)

// Local is what a user passes from an executor to a dispatcher, since neither package imports the other. It has no
// exported field or method, so that [InProcess] is no part of the public API.
type Local struct{ executor InProcess }

// NewLocal wraps e for a user.
func NewLocal(e InProcess) *Local { return &Local{e} }

// OpenLocal returns the executor in l, or nil if l is.
func OpenLocal(l *Local) *InProcess {
	if l == nil {
		return nil
	}
	return &l.executor
}

// InProcess calls the executor in this process. A route gets what it would get over HTTP: a message that has passed the
// same check, and shares no memory with the caller's. A handler, or a late write to the ledger, uses it after the call
// has returned, when the planner may already be changing its own.
type InProcess struct {
	Env, Service string
	Tags         map[string]string
	// Routes trusts its messages to have been checked.
	Routes Executor
}

// Info implements [Executor].
func (p *InProcess) Info(ctx context.Context) (Info, error) { return p.Routes.Info(ctx) }

// Trigger implements [Executor].
func (p *InProcess) Trigger(ctx context.Context, t protocol.Trigger) (protocol.Answer, error) {
	return pass(ctx, t, func(t *protocol.Trigger) error { _, err := t.Check(); return err }, p.Routes.Trigger)
}

// Sync implements [Executor].
func (p *InProcess) Sync(ctx context.Context, s Sync) (SyncAnswer, error) {
	return pass(ctx, s, (*Sync).check, p.Routes.Sync)
}

// Cancel implements [Executor].
func (p *InProcess) Cancel(ctx context.Context, c Cancel) (protocol.Answer, error) {
	return pass(ctx, c, (*Cancel).check, p.Routes.Cancel)
}

// History implements [Executor].
func (p *InProcess) History(ctx context.Context, h History) (HistoryAnswer, error) {
	return pass(ctx, h, (*History).check, p.Routes.History)
}

// Notes implements [Executor].
func (p *InProcess) Notes(ctx context.Context, n Notes) (struct{}, error) {
	return pass(ctx, n, (*Notes).check, p.Routes.Notes)
}

// Check implements [Executor].
func (p *InProcess) Check(ctx context.Context, c Check) (CheckAnswer, error) {
	return pass(ctx, c, (*Check).check, p.Routes.Check)
}

// Timers implements [Executor].
func (p *InProcess) Timers(ctx context.Context, t Timers) (TimersAnswer, error) {
	return pass(ctx, t, (*Timers).check, p.Routes.Timers)
}

func pass[M, A any](ctx context.Context, message M, check func(*M) error, route func(context.Context, M) (A, error)) (answer A, err error) {
	if err = detach(reflect.ValueOf(&message).Elem()); err == nil {
		err = check(&message)
	}
	if err != nil {
		return answer, Malformed(err)
	}
	if answer, err = route(ctx, message); err != nil {
		return answer, AsRefusal(err)
	}
	return answer, nil
}

// detach replaces all that v refers to by copies. As on the wire, text becomes valid UTF-8, which a database insists on,
// and a user's JSON must be valid and loses its spaces. It goes by reflection so that a new field cannot be forgotten.
func detach(v reflect.Value) (err error) {
	switch kind := v.Kind(); {
	case v.Type() == reflect.TypeFor[json.RawMessage]():
		var compact bytes.Buffer
		if v.Len() == 0 {
			compact.WriteString("null")
		} else {
			err = json.Compact(&compact, v.Bytes())
		}
		v.SetBytes(compact.Bytes())
	case kind == reflect.String && !utf8.ValidString(v.String()):
		v.SetString(string([]rune(v.String())))
	case kind == reflect.Struct:
		for i := 0; i < v.NumField() && err == nil; i++ {
			err = detach(v.Field(i))
		}
	case kind == reflect.Pointer && !v.IsNil():
		own := reflect.New(v.Type().Elem())
		own.Elem().Set(v.Elem())
		v.Set(own)
		err = detach(own.Elem())
	case kind == reflect.Slice && !v.IsNil():
		v.Set(reflect.AppendSlice(reflect.MakeSlice(v.Type(), 0, v.Len()), v))
		for i := 0; i < v.Len() && err == nil; i++ {
			err = detach(v.Index(i))
		}
	case v.Type() == reflect.TypeFor[map[string]string]():
		v.Set(reflect.ValueOf(maps.Clone(v.Interface().(map[string]string)))) // only tags, which a parser has made
	case kind == reflect.Map || kind == reflect.Interface:
		panic("wire: detach cannot yet copy a " + v.Type().String())
	}
	return err
}
