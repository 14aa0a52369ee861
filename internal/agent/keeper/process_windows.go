package keeper

import (
	"bytes"
	"os"
	"os/exec"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// apart keeps a Ctrl-C from the keeper and its command.
func apart() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}

// process is a command in the keeper's job object. The system kills all that is in there when the keeper exits.
type process struct{ cmd *exec.Cmd }

// limits is no local, since its address goes to the system as a number, and a stack may move.
var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION

func start(c Command) (*process, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return nil, err
	}
	// The keeper joins first, so that the command is inside from its first instruction.
	if err := windows.AssignProcessToJobObject(job, windows.CurrentProcess()); err != nil {
		return nil, err
	}
	cmd := &exec.Cmd{Path: c.Path, Args: c.Args, Env: c.Env, Dir: c.Dir, Stdin: bytes.NewReader(c.Input), Stdout: os.Stdout, Stderr: os.Stdout,
		WaitDelay: time.Second}
	return &process{cmd}, cmd.Start()
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// await gives no warning before the kill, as Windows has no signal for that.
func (p *process) await(stop <-chan struct{}) (e Ending) {
	exited := make(chan struct{})
	go func() {
		_ = p.cmd.Wait() // the state has the exit status
		close(exited)
	}()
	select {
	case <-exited:
	case <-stop:
		e.Stopped = true
		_ = p.cmd.Process.Kill()
		<-exited
	}
	e.Status = p.cmd.ProcessState.ExitCode()
	return e
}

// killOrphans has nothing to do, since the job object has died with the keeper.
func killOrphans(int) {}
