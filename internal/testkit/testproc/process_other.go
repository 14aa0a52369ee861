//go:build !linux

package testproc

import "os/exec"

// dieWithParent needs a feature of Linux.
func dieWithParent(*exec.Cmd) {}
