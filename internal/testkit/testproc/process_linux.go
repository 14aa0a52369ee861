package testproc

import (
	"os/exec"
	"syscall"
)

// dieWithParent covers the test that times out or is interrupted, and so runs no cleanup.
func dieWithParent(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
