//go:build unix && !linux

package keeper

import "syscall"

func adopt() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }

// groups returns the leader's process group, if that is alive.
func groups(leader int) []int {
	if syscall.Kill(-leader, 0) != nil {
		return nil
	}
	return []int{leader}
}
