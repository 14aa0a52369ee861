package testproc

import (
	"os/exec"
	"syscall"
)

// DieWithParent covers the test that times out or is interrupted, and so runs no cleanup.
func DieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
