package executor

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"gorm.io/gorm"
)

// WithParams turns fn, which takes the task's params as a struct, into a handler for [Executor.Handle]. They are
// decoded by the rules of encoding/json, and a field that they leave out is zero. A value of the wrong type, one that
// does not fit, or a key that P does not have fails the attempt with its path, and fn is not called. Only a timer's own
// params may have such a key, since an earlier version of the service may have written them.
func WithParams[P any](fn func(ctx context.Context, run Run, tx *gorm.DB, params P) error) func(context.Context, Run, *gorm.DB) error {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, run Run, tx *gorm.DB) error {
		params, err := decodeParams[P](run.Params, !run.ownParams)
		if err != nil {
			return err
		}
		return fn(ctx, run, tx, params)
	}
}

// WithParamsWithoutTx is [WithParams] for [Executor.HandleWithoutTx].
func WithParamsWithoutTx[P any](fn func(ctx context.Context, run Run, params P) error) func(context.Context, Run) error {
	if fn == nil {
		return nil
	}
	return func(ctx context.Context, run Run) error {
		params, err := decodeParams[P](run.Params, !run.ownParams)
		if err != nil {
			return err
		}
		return fn(ctx, run, params)
	}
}

// maxPathDepth is as deep as a task list lets params go.
const maxPathDepth = 32

func decodeParams[P any](text json.RawMessage, strict bool) (P, error) {
	decode := func(text string, into *P) error {
		decoder := json.NewDecoder(strings.NewReader(text))
		if strict {
			decoder.DisallowUnknownFields()
		}
		return decoder.Decode(into)
	}
	var params P
	err := decode(string(text), &params)
	if err == nil {
		return params, nil
	}
	// encoding/json gives no path for an unknown key or a type's own error, and none through lists and maps. So the
	// params are cut down, level by level, to one value that still fails.
	at := place{path: "params", value: text}
	for range maxPathDepth {
		empty, inner := at.open()
		if len(inner) == 0 || decode(at.before+empty+at.after, new(P)) != nil {
			break
		}
		i := slices.IndexFunc(inner, func(p place) bool { return decode(p.alone(), new(P)) != nil })
		if i < 0 {
			break
		}
		at = inner[i]
	}
	if alone := decode(at.alone(), new(P)); alone != nil {
		err = alone
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		err = fmt.Errorf("the handler takes %s, and the task gives %.80s", mismatch.Type, mismatch.Value)
	} else if strings.HasPrefix(err.Error(), "json: unknown field") {
		err = fmt.Errorf("the handler's %T has no such field", params)
	}
	return params, fmt.Errorf("%.400s: %w", at.path, err)
}

// place is a value inside the params. before and after are the brackets and keys that lead to it.
type place struct {
	path, before, after string
	value               json.RawMessage
}

// alone returns params that hold nothing but the value.
func (p place) alone() string { return p.before + string(p.value) + p.after }

// open returns what an object or a list holds, and how it is written when empty.
func (p place) open() (empty string, inner []place) {
	if bytes.HasPrefix(p.value, []byte("[")) {
		var list []json.RawMessage
		_ = json.Unmarshal(p.value, &list) // what is not JSON holds nothing
		for i, value := range list {
			inner = append(inner, place{fmt.Sprintf("%s[%d]", p.path, i), p.before + "[", "]" + p.after, value})
		}
		return "[]", inner
	}
	var object map[string]json.RawMessage
	_ = json.Unmarshal(p.value, &object) // nor does a scalar
	for _, key := range slices.Sorted(maps.Keys(object)) {
		quoted, _ := json.Marshal(key) // a string always encodes
		inner = append(inner, place{p.path + "." + key, p.before + "{" + string(quoted) + ":", "}" + p.after, object[key]})
	}
	return "{}", inner
}
