//go:build unix

package mcptool

import (
	"io"
	"os/exec"
	"syscall"
)

// inherited is what a server gets of this process's environment.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_ALL", "TZ"}

// cleanupScript waits for the end of a pipe that only this process holds open,
// and so for this process to end in any way. Then it ends its own process group.
const cleanupScript = `trap '' TERM HUP; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0`

// A group is the process group of a server and its descendants. Its leader is
// a shell that runs cleanupScript. Linux's parent-death signal would reach no
// grandchild, and macOS has none.
type group struct {
	id     int
	leader *exec.Cmd // nil on a system without a shell
	pipe   io.Closer
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	leader := exec.Command("/bin/sh", "-c", cleanupScript)
	leader.Env = []string{"PATH=/usr/bin:/bin"}
	leader.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	pipe, err := leader.StdinPipe()
	if err != nil {
		return nil, err
	}
	g := &group{}
	if leader.Start() == nil {
		g = &group{leader.Process.Pid, leader, pipe}
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.id}
	if err := cmd.Start(); err != nil {
		g.kill()
		return nil, err
	}
	if g.id == 0 {
		g.id = cmd.Process.Pid
	}
	return g, nil
}

func (g *group) terminate() { g.signal(syscall.SIGTERM) }

func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	if g.leader != nil {
		_ = g.pipe.Close()
		_ = g.leader.Wait() // until now it kept the group's id from being reused
	}
}

func (g *group) signal(signal syscall.Signal) {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal) // it fails if all have ended
	}
}
