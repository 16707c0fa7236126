// Package testservice starts real back ends for tests. Each server listens on
// a private loopback port, asks for [Password], and ends with its test. On
// Linux it also dies with the test's process. A test that lacks a server's
// program is skipped; see [testenv.Missing].
package testservice

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// Password is the password or secret key of every server, so that a test can
// look for it where it must not be.
const Password = "testservice-secret"

const (
	host         = "127.0.0.1"
	startTimeout = time.Minute
)

// A Server is a running back end.
type Server struct {
	// URL names a store on the server, for store.Open.
	URL string
	// Addr is the host and port that it listens on.
	Addr string

	t       testing.TB
	dir     string
	account *account       // whom it runs as, or nil for the test's own user
	kill    syscall.Signal // ends it at once
	command []string
	ready   func(context.Context) error
	create  func(ctx context.Context, name string) (url string, err error)

	stores  atomic.Int64
	process *os.Process
	exited  chan struct{}
}

type account struct{ uid, gid int }

func newServer(t testing.TB, kill syscall.Signal) *Server {
	t.Helper()
	// t.TempDir is closed to other accounts, and its path is too long for a socket.
	dir, err := os.MkdirTemp("", "testservice")
	s := &Server{t: t, dir: dir, kill: kill, Addr: net.JoinHostPort(host, strconv.Itoa(freePort()))}
	s.must(err)
	t.Cleanup(func() {
		s.Stop()
		os.RemoveAll(dir)
	})
	return s
}

func (s *Server) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) port() string {
	_, port, _ := net.SplitHostPort(s.Addr) // made by JoinHostPort
	return port
}

// freePort picks from below the range that the system hands to clients, so the
// port is still free when a server restarts.
func freePort() int {
	for {
		port := 12000 + rand.IntN(20000)
		if listener, err := net.Listen("tcp", net.JoinHostPort(host, strconv.Itoa(port))); err == nil {
			listener.Close()
			return port
		}
	}
}

func (s *Server) launch() *Server {
	s.t.Helper()
	s.Start()
	s.URL = s.NewStore(s.t)
	return s
}

// NewStore returns the URL of another empty store on the server.
func (s *Server) NewStore(t testing.TB) string {
	t.Helper()
	url, err := s.create(t.Context(), fmt.Sprint("store", s.stores.Add(1)))
	if err != nil {
		t.Fatal(err)
	}
	return url
}

func (s *Server) cmd(command ...string) *exec.Cmd {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Dir, cmd.SysProcAttr = s.dir, processAttributes(s.account, s.kill)
	return cmd
}

// Start starts a stopped server again, with its port and its data, and waits
// until it answers.
func (s *Server) Start() {
	s.t.Helper()
	log, err := os.Create(filepath.Join(s.dir, "log"))
	s.must(err)
	defer log.Close()
	cmd := s.cmd(s.command...)
	cmd.Stdout, cmd.Stderr = log, log

	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux sends Pdeathsig when the OS thread that forked ends, so keep that thread.
		runtime.LockOSThread()
		defer close(exited)
		started <- cmd.Start()
		_ = cmd.Wait() // it is killed, or its log tells why it ended
		cancel()
	}()
	s.must(<-started)
	s.process, s.exited = cmd.Process, exited

	var notReady error
	_, err = backoff.Retry(ctx, func() (struct{}, error) {
		notReady = s.ready(ctx)
		return struct{}{}, notReady
	}, backoff.WithBackOff(backoff.NewConstantBackOff(25*time.Millisecond)))
	if err != nil {
		output, _ := os.ReadFile(log.Name())
		s.t.Fatalf("%s did not start: %v\n%s", s.command[0], notReady, output)
	}
}

// Stop ends the server as a crash would. What it had acknowledged is kept.
func (s *Server) Stop() {
	if s.process == nil {
		return
	}
	if s.process.Signal(s.kill) != nil {
		_ = s.process.Kill() // fails only if it has ended
	}
	<-s.exited
	s.process = nil
}
