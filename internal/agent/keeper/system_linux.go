package keeper

import (
	"bytes"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

// self is this very program, even after an upgrade has replaced its file.
func self() (string, error) { return "/proc/self/exe", nil }

// HideEnvironment keeps commands, which run as the agent's user, from reading its variables and memory through /proc.
func HideEnvironment() { _ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) }

// adopt has the command's orphans come to the keeper, since in a container no init may reap them.
func adopt() *syscall.SysProcAttr {
	_ = os.WriteFile("/proc/self/comm", []byte(name), 0) // or top would call it "exe"
	_ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
	return &syscall.SysProcAttr{Setsid: true, Pdeathsig: syscall.SIGKILL}
}

// groups returns the process groups that are alive in the leader's session. There may be several, since timeout(1) and a
// shell with job control make their own.
func groups(leader int) (found []int) {
	sawZombie := false
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		if session, err := unix.Getsid(pid); err != nil || session != leader {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		if bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z")) {
			sawZombie = true
		} else if group, err := syscall.Getpgid(pid); err == nil && group > 1 && !slices.Contains(found, group) {
			found = append(found, group)
		}
	}
	// The search can miss a process that forks and exits meanwhile. A signal cannot, but it takes a zombie for alive, and
	// one whose parent has left the session may never be reaped.
	if !sawZombie && !slices.Contains(found, leader) && syscall.Kill(-leader, 0) == nil {
		found = append(found, leader)
	}
	return found
}
