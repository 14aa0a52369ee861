package main

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/nacron/nacron/internal/base/limits"
	"github.com/nacron/nacron/internal/ops/api"
)

// requestOptions are those that run and backfill share.
type requestOptions struct {
	paramsText, key string
	force           bool
	params          json.RawMessage
}

func (o *requestOptions) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&o.paramsText, "params", "", "`JSON` that replaces the task's params")
	cmd.Flags().StringVar(&o.key, "key", "", "a `KEY` that names the request, so that repeating the command starts nothing more")
	cmd.Flags().BoolVar(&o.force, "force", false, "run an instant even if it has succeeded, or the schedule lacks it")
}

// complete makes up a key if one is needed, so that a request whose answer is lost can be repeated.
func (o *requestOptions) complete(cmd *cobra.Command, needsKey bool) error {
	if err := refuseEmpty(cmd, "params", "key", "for", "from", "to"); err != nil {
		return err
	}
	switch {
	case o.paramsText == "":
	case len(o.paramsText) > limits.MaxParamsBytes:
		return fmt.Errorf("--params has %d bytes; the limit is %d", len(o.paramsText), limits.MaxParamsBytes)
	case !utf8.ValidString(o.paramsText):
		return errors.New("--params is not UTF-8")
	default:
		if err := json.Unmarshal([]byte(o.paramsText), &o.params); err != nil {
			return fmt.Errorf(`--params is not JSON, such as '{"days": 3}': %w`, err)
		}
	}
	switch {
	case !utf8.ValidString(o.key):
		return errors.New("--key is not UTF-8")
	case !needsKey && o.key != "":
		return errors.New("--key needs --force here: without that, an instant that has succeeded or is under way is never run again")
	case needsKey && o.key == "":
		o.key = strings.ToLower(rand.Text()[:12])
	}
	return nil
}

// refuseEmpty catches a script's unset variable, which would otherwise ask for a different run.
func refuseEmpty(cmd *cobra.Command, flags ...string) error {
	for _, name := range flags {
		if f := cmd.Flags().Lookup(name); f != nil && f.Changed && f.Value.String() == "" {
			return fmt.Errorf("--%s is empty", name)
		}
	}
	return nil
}

// inDoubt says how to repeat a request that may have been stored.
func (o *requestOptions) inDoubt(err error) error {
	switch {
	case !hasCode(err, api.Unavailable):
		return err
	case o.key == "":
		return fmt.Errorf("%w\nit is safe to repeat the command", err)
	}
	return fmt.Errorf("%w\nrepeat the command with --key %q, and nothing will run twice", err, o.key)
}

// passWords say why an instant is passed over: after a count, in a table, and on their own.
type passWords struct {
	pass                  api.Pass
	tally, action, advice string
}

// passes end with the one that also stands for those of a later release.
var passes = []passWords{
	{api.PassSucceeded, "succeeded before", "succeeded", "that instant has succeeded; --force runs it again"},
	{api.PassPartial, "left alone as partly committed", "partly committed",
		"that instant's run has committed part of its work; look at that, and then use --failed-shards --force"},
	{api.PassUnknown, "left alone as their fate is unknown", "its fate is unknown",
		"that instant's run may have done its work; find out, and then use --failed-shards --force"},
	{api.PassRescheduled, "left alone since a former schedule had a run about that time", "ran at another time",
		"a former schedule had a run about that time; --force runs it all the same"},
	{api.PassUpstream, "left alone as their upstream runs do not allow them", "its when is not met",
		"its upstream runs have ended, and its when is not met; retry or backfill those, and it follows by itself"},
	{api.PassPaused, "left alone as their tasks are paused", "paused", "its task is paused"},
	{api.PassRequested, "had been requested already", "requested already", "this key has its run already"},
	{api.PassOpen, "already under way", "under way", "that instant has a run with no outcome yet"},
}

func wordsFor(pass api.Pass) (words passWords) {
	for _, words = range passes {
		if words.pass == pass {
			break
		}
	}
	return words
}
