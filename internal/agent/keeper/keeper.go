// Package keeper runs a command so that none of its processes outlives it, or outlives the agent.
//
// A process that is killed can clean nothing up. So each command is the child of a keeper: a second copy of this program,
// whose standard input is a pipe from the agent. The system closes that pipe however the agent ends, and a timeout or a
// cancel closes it too, so there is one way to stop a command.
//
// Importing the package is what lets a program serve as its own keeper. It imports nothing of this module.
package keeper

import (
	"context"
	"encoding/gob"
	"errors"
	"io"
	"os"
	"os/exec"
	"time"
)

const (
	// Grace is between the signal and the kill. It is well inside the 6 s that a dead agent's lease has left at least, so
	// that a command has gone before another agent can take its run over.
	Grace = 4 * time.Second
	// name is a keeper's argv[0]. It lacks "nacron", so that a pkill of the agent leaves the keepers to do their work.
	name = "job-keeper"
)

// ErrLost says that a command may have started, and that its end was not seen.
var ErrLost = errors.New("the process that watched the command was killed")

// Command is what to run.
type Command struct {
	// Path is absolute. Args starts with the program's name, and Env is the whole environment.
	Path      string
	Args, Env []string
	Dir       string
	Input     []byte
	// Scratch is a folder that the keeper removes if the agent has died.
	Scratch string
}

// Ending is how a command ended.
type Ending struct {
	// Status is the exit status, unless Signal names what killed it.
	Status int
	Signal string
	// Stopped: it was still running when the context ended, so its status says nothing of its work.
	Stopped bool
	// LeftOthers: it exited before some of its processes, which had to be ended.
	LeftOthers bool
}

// report goes from a keeper's standard error to the agent: first with Pid or Refusal, and then with Ending.
type report struct {
	Pid     int
	Refusal string
	Ending  Ending
}

func init() {
	if len(os.Args) > 0 && os.Args[0] == name {
		keep()
		os.Exit(0)
	}
}

// Run returns once the command and all its processes have ended, and output has had what they wrote. After an error other
// than [ErrLost], the command has not started.
func Run(ctx context.Context, c Command, output io.Writer) (Ending, error) {
	program, err := self()
	if err != nil {
		return Ending{}, err
	}
	keeper := &exec.Cmd{Path: program, Args: []string{name}, Env: []string{}, Stdout: output, SysProcAttr: apart()}
	lifeline, err := keeper.StdinPipe()
	if err != nil {
		return Ending{}, err
	}
	reports, err := keeper.StderrPipe()
	if err != nil {
		_ = lifeline.Close()
		return Ending{}, err
	}
	if err := keeper.Start(); err != nil {
		return Ending{}, err
	}
	defer func() { _ = keeper.Wait() }() // its reports say more than its exit status
	defer context.AfterFunc(ctx, func() { _ = lifeline.Close() })()
	if err := gob.NewEncoder(lifeline).Encode(c); err != nil {
		_ = lifeline.Close()
		return Ending{}, err
	}

	var started, ended report
	decoder := gob.NewDecoder(reports)
	if err = decoder.Decode(&started); err == nil && started.Refusal != "" {
		return Ending{}, errors.New(started.Refusal)
	}
	if err != nil || decoder.Decode(&ended) != nil {
		_ = keeper.Process.Kill() // it has gone already, unless it is writing something other than a report
		killOrphans(started.Pid)
		return Ending{}, ErrLost
	}
	return ended.Ending, nil
}

// keep is a keeper's whole life. It runs during init, and so on the main thread.
func keep() {
	var c Command
	if gob.NewDecoder(os.Stdin).Decode(&c) != nil {
		return
	}
	stop := make(chan struct{})
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin)
		close(stop)
	}()
	var last report
	reports := gob.NewEncoder(os.Stderr)
	if p, err := start(c); err != nil {
		last.Refusal = err.Error()
	} else {
		_ = reports.Encode(report{Pid: p.pid()}) // if the agent has died, stop says so
		last.Ending = p.await(stop)
	}
	if reports.Encode(last) != nil && c.Scratch != "" {
		_ = os.RemoveAll(c.Scratch) // nobody is left to tell
	}
}
