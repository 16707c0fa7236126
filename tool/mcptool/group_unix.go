//go:build unix

package mcptool

import (
	"io"
	"os/exec"
	"syscall"
)

// inherited is what a server gets of this process's environment.
var inherited = []string{"PATH", "HOME", "USER", "LOGNAME", "SHELL", "TMPDIR", "LANG", "LC_ALL", "TZ"}

// watchScript waits for the end of a pipe that only this process holds open,
// which comes however this process ends. Then it ends its own process group.
const watchScript = `trap '' TERM HUP; read -r line; kill -s TERM 0; sleep 1; kill -s KILL 0`

// A group is the process group of a server and its descendants. Its leader is
// a shell that runs watchScript. Linux's parent-death signal would reach no
// grandchild, and macOS has none.
type group struct {
	id       int
	watcher  *exec.Cmd // nil on a system without a shell
	lifeline io.Closer
}

func startGroup(cmd *exec.Cmd) (*group, error) {
	watcher := exec.Command("/bin/sh", "-c", watchScript)
	watcher.Env = []string{"PATH=/usr/bin:/bin"}
	watcher.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	lifeline, err := watcher.StdinPipe()
	if err != nil {
		return nil, err
	}
	g := &group{}
	if watcher.Start() == nil {
		g = &group{watcher.Process.Pid, watcher, lifeline}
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
	if g.watcher != nil {
		_ = g.lifeline.Close()
		_ = g.watcher.Wait() // until now it kept the group's id from being reused
	}
}

func (g *group) signal(signal syscall.Signal) {
	if g.id != 0 {
		_ = syscall.Kill(-g.id, signal) // it fails if all have ended
	}
}
