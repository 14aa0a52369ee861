// Package testproc builds this module's programs and runs them as real processes for tests. It signals only the
// processes that it started, and ends them with the test. It imports nothing of the module.
package testproc

import (
	"net"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"testing"
	"time"
)

// Patience is how long a test waits for something that should happen. It is no measure of speed.
const Patience = 60 * time.Second

// Build compiles a main package, named by its import path, into dir and returns the program's path.
func Build(dir, pkg string) (string, error) {
	program := filepath.Join(dir, path.Base(pkg))
	build := exec.Command("go", "build", "-o", program, pkg)
	build.Stderr = os.Stderr
	return program, build.Run()
}

// Process is a running program.
type Process struct {
	t    testing.TB
	name string
	cmd  *exec.Cmd
	done chan struct{}

	output Log
}

// Start runs a program with further environment variables. If the test fails, the end of its output is logged.
func Start(t testing.TB, name string, env []string, program string, args ...string) *Process {
	t.Helper()
	p := &Process{t: t, name: name, cmd: exec.Command(program, args...), done: make(chan struct{})}
	p.cmd.Env, p.cmd.Stdout, p.cmd.Stderr = append(os.Environ(), env...), &p.output, &p.output
	dieWithParent(p.cmd)
	if err := p.cmd.Start(); err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	go func() {
		_ = p.cmd.Wait() // Wait gives the exit code
		close(p.done)
	}()
	t.Cleanup(func() {
		p.Kill()
		if output := p.Output(); t.Failed() {
			t.Logf("the output of %s ends:\n%s", name, output[max(0, len(output)-6000):])
		}
	})
	return p
}

// Output returns stdout and stderr so far.
func (p *Process) Output() string { return p.output.String() }

// Await waits until the output contains text.
func (p *Process) Await(text string) {
	p.t.Helper()
	p.until("prints "+text, func() bool {
		exited := p.Exited()
		found := p.output.Holds(text)
		if exited && !found {
			p.t.Fatalf("%s exited without printing %q", p.name, text)
		}
		return found
	})
}

// until is [Eventually] for what the program does. One that still prints is making progress, as a JVM does that starts
// on a busy machine, so [Patience] counts from its last output, for up to four times as long in all.
func (p *Process) until(what string, holds func() bool) {
	p.t.Helper()
	start := time.Now()
	for seen, progress := 0, start; !holds(); time.Sleep(50 * time.Millisecond) {
		if printed := len(p.Output()); printed > seen {
			seen, progress = printed, time.Now()
		}
		if time.Since(progress) > Patience || time.Since(start) > 4*Patience {
			p.t.Fatalf("waited %s until %s %s, in vain", time.Since(start).Round(time.Second), p.name, what)
		}
	}
}

// Pid returns the program's process ID.
func (p *Process) Pid() int { return p.cmd.Process.Pid }

// Exited reports whether the program has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the program has ended.
func (p *Process) Signal(signal os.Signal) { _ = p.cmd.Process.Signal(signal) }

// Kill ends the program as kill -9 does, and waits until it has gone.
func (p *Process) Kill() {
	p.Signal(os.Kill)
	<-p.done
}

// Wait returns the exit code once the program has ended.
func (p *Process) Wait() int {
	p.t.Helper()
	p.until("exits", p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// Eventually polls until the condition holds, and fails the test if it does not within [Patience].
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Patience); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited %s until %s, in vain", Patience, what)
		}
	}
}

// FreeAddr returns a loopback address on which nothing listens.
func FreeAddr(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
