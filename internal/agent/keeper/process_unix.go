//go:build unix

package keeper

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"
)

const (
	// straggle is how long a command's other processes may go on after it, as a tee does that has yet to write its end.
	straggle = time.Second
	// maxPipeBytes is the most that a pipe holds.
	maxPipeBytes = 1 << 20
)

// apart keeps a Ctrl-C, or a kill of the agent's process group, from the keeper.
func apart() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// process is a command that leads a session, and so a process group, of its own.
type process struct {
	leader int
	exited chan syscall.WaitStatus
	// output is copied to the keeper's own until relayed is closed.
	output  *os.File
	relayed chan struct{}
}

func start(c Command) (*process, error) {
	// Only the agent says when to stop. These are caught and not ignored, which the command would inherit.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE)
	r, w, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer w.Close()
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: c.Env, Dir: c.Dir, Stdin: bytes.NewReader(c.Input), Stdout: w, Stderr: w, SysProcAttr: adopt()}
	switch err := cmd.Start(); {
	case errors.Is(err, syscall.ENOEXEC):
		return nil, errors.New(c.Path + " is no program for this machine; a script needs a first line such as #!/bin/sh")
	case err != nil:
		return nil, err
	}
	p := &process{leader: cmd.Process.Pid, exited: make(chan syscall.WaitStatus, 1), output: r, relayed: make(chan struct{})}
	go p.reap()
	go p.relay()
	return p, nil
}

func (p *process) pid() int { return p.leader }

// reap also waits for the orphans that the keeper has adopted.
func (p *process) reap() {
	for {
		var status syscall.WaitStatus
		switch pid, err := syscall.Wait4(-1, &status, 0, nil); {
		case pid == p.leader:
			p.exited <- status
		case err != nil && !errors.Is(err, syscall.EINTR):
			return
		}
	}
}

// relay goes on reading after the agent has died. Otherwise a script that prints as it cleans up would die of SIGPIPE.
func (p *process) relay() {
	defer close(p.relayed)
	buffer := make([]byte, 64<<10)
	for {
		n, err := p.output.Read(buffer)
		_, _ = os.Stdout.Write(buffer[:n])
		if err != nil {
			return
		}
	}
}

// drain takes what is in the pipe, and does not wait for its end: a daemon that has left the session may hold it for ever.
func (p *process) drain() {
	_ = p.output.SetReadDeadline(time.Now()) // a pipe has deadlines
	<-p.relayed
	if raw, err := p.output.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _, _ = io.CopyN(os.Stdout, withoutWaiting(fd), maxPipeBytes) })
	}
}

// withoutWaiting reads a descriptor that does not block.
type withoutWaiting int

func (fd withoutWaiting) Read(buffer []byte) (int, error) {
	if n, _ := syscall.Read(int(fd), buffer); n > 0 {
		return n, nil
	}
	return 0, io.EOF
}

func (p *process) await(stop <-chan struct{}) (e Ending) {
	var status syscall.WaitStatus
	select {
	case status = <-p.exited:
		if e.LeftOthers = !p.goneWithin(straggle, stop); e.LeftOthers {
			p.end()
		}
	case <-stop:
		e.Stopped = true
		p.end()
		status = <-p.exited
	}
	_ = syscall.Kill(-p.leader, syscall.SIGKILL) // for one that was forking while the group was searched
	p.drain()
	if e.Status = status.ExitStatus(); status.Signaled() {
		e.Signal = status.Signal().String()
	}
	return e
}

// end does not give up on a process that cannot be killed, so that its run goes on holding the task.
func (p *process) end() {
	signalAll(p.leader, syscall.SIGTERM)
	signalAll(p.leader, syscall.SIGCONT)
	for patience := Grace; !p.goneWithin(patience, nil); patience = time.Second {
		signalAll(p.leader, syscall.SIGKILL)
	}
}

func (p *process) goneWithin(patience time.Duration, stop <-chan struct{}) bool {
	over := time.After(patience)
	for pause := time.Millisecond; len(groups(p.leader)) > 0; pause = min(2*pause, 200*time.Millisecond) {
		select {
		case <-time.After(pause):
		case <-over:
			return false
		case <-stop:
			return false
		}
	}
	return true
}

func signalAll(leader int, s syscall.Signal) {
	for _, group := range groups(leader) {
		_ = syscall.Kill(-group, s) // it may have ended since
	}
}

// killOrphans is for the agent, when a keeper has died. leader is 0 if that had not told it.
func killOrphans(leader int) {
	if leader > 1 {
		signalAll(leader, syscall.SIGKILL)
	}
}
