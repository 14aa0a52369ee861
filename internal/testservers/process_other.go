//go:build !linux

package testservers

import "os/exec"

// dieWithParent needs a feature of Linux.
func dieWithParent(*exec.Cmd) {}
