package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/nacron/nacron/internal/agent/keeper"
	"github.com/nacron/nacron/internal/ledger"
	"github.com/nacron/nacron/internal/wire"
	"github.com/nacron/nacron/pkg/protocol"
)

// The files in an attempt's own folder.
const (
	resultFile   = "result.json"
	parentFile   = "parent.json"
	upstreamFile = "upstream.json"
)

func (a attempt) command(ctx context.Context) error {
	c, err := a.prepare()
	defer func() { _ = os.RemoveAll(c.Scratch) }() // what a command has made undeletable is left to the system
	var end keeper.Ending
	if err == nil {
		end, err = keeper.Run(ctx, c, a.output)
	}
	last := a.output.flush()
	if end.LeftOthers {
		a.output.note("the command left processes running, and they were ended; start a daemon with setsid")
	}
	switch cause := context.Cause(ctx); {
	case errors.Is(err, keeper.ErrLost):
		return a.unseen(err)
	case err != nil:
		return cmp.Or(cause, fmt.Errorf("the command could not start: %w", err))
	case end.Stopped && ledger.AsFailure(cause).Reason == protocol.ReasonTimeout:
		return cause // its end was seen, and its task says whether to try again
	case end.Stopped:
		// A shutdown spends no retry, and so would start the command again even under "retryCount: 0".
		return a.unseen(cause)
	case end.Signal != "":
		return fmt.Errorf("the command was ended by a signal (%s)", end.Signal)
	case end.Status != 0 && last == "":
		return fmt.Errorf("the command exited with status %d", end.Status)
	case end.Status != 0:
		return fmt.Errorf("the command exited with status %d: %s", end.Status, last)
	}
	if err = a.resultOfFile(filepath.Join(c.Scratch, resultFile)); err == nil {
		return nil
	}
	// As a success it would hand the next steps nothing, without a word. A retry would do the work again.
	if err = fmt.Errorf("the command exited with status 0, but its result cannot be kept: %w", err); a.Idempotent {
		return err
	}
	return ledger.Fail(protocol.ReasonPartial, err)
}

// prepare makes the folder Scratch, which only the agent's user can open, even if it then fails.
func (a attempt) prepare() (c keeper.Command, err error) {
	c = keeper.Command{Args: a.Command, Dir: a.Dir, Input: a.run.Params}
	if c.Path, err = a.program(); err != nil {
		return c, err
	}
	if c.Scratch, err = os.MkdirTemp("", "nacron-agent-"); err != nil {
		return c, err
	}
	if c.Scratch, err = filepath.Abs(c.Scratch); err != nil {
		return c, err
	}
	upstream := map[string]protocol.Upstream{}
	for _, u := range a.outside.Trigger.Upstream {
		upstream[u.TaskID] = u
	}
	// Results may be larger than a variable can be.
	for name, value := range map[string]any{parentFile: a.run.Parent, upstreamFile: upstream} {
		text, err := wire.Encode(value)
		if err := cmp.Or(err, os.WriteFile(filepath.Join(c.Scratch, name), text, 0o600)); err != nil {
			return c, err
		}
	}
	for name, value := range a.values {
		c.Env = append(c.Env, name+"="+value)
	}
	c.Env = append(c.Env,
		"NACRON_BATCH_ID="+a.run.BatchID,
		"NACRON_TASK_ID="+a.run.TaskID,
		"NACRON_TRIGGER_TIME="+strconv.FormatInt(a.run.TriggerTime.UnixMilli(), 10),
		"NACRON_ATTEMPT="+strconv.Itoa(a.run.Attempt),
		"NACRON_SHARD_INDEX="+strconv.Itoa(a.run.ShardIndex),
		"NACRON_SHARD_TOTAL="+strconv.Itoa(a.run.ShardTotal),
		"NACRON_RESULT_FILE="+filepath.Join(c.Scratch, resultFile),
		"NACRON_PARENT_FILE="+filepath.Join(c.Scratch, parentFile),
		"NACRON_UPSTREAM_FILE="+filepath.Join(c.Scratch, upstreamFile))
	return c, nil
}
