//go:build !linux

package testproc

import "os/exec"

// DieWithParent needs a feature of Linux.
func DieWithParent(*exec.Cmd) {}
