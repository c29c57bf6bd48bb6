package redistest

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"testing"

	"sluice/test/rig/child"
)

const program = "redis-server"

// Server is a Redis that belongs to one test, which may crash and restart it.
type Server struct {
	URL  string // redis://127.0.0.1:PORT
	Addr string // 127.0.0.1:PORT
	Dir  string

	t       testing.TB
	args    []string
	process *child.Process
}

// Start runs a private redis-server with the append-only file on, until the
// test ends. Arguments override its settings: Start(t, "--appendfsync", "always").
func Start(t testing.TB, args ...string) *Server {
	t.Helper()
	s, err := launch(t.TempDir(), args)
	if err != nil {
		t.Fatal(err)
	}
	s.t = t
	t.Cleanup(s.Kill)
	return s
}

func launch(dir string, args []string, portsAbove ...int) (*Server, error) {
	port, err := child.FreePort(portsAbove...)
	if err != nil {
		return nil, err
	}
	addr := fmt.Sprint("127.0.0.1:", port)
	// A slow disk would stall Redis in its syncs, and a killed process loses nothing without them.
	s := &Server{URL: "redis://" + addr, Addr: addr, Dir: dir, args: append([]string{
		"--bind", "127.0.0.1", "--port", strconv.Itoa(port), "--dir", dir,
		"--appendonly", "yes", "--appendfsync", "no", "--save", "",
	}, args...)}
	return s, s.run()
}

func (s *Server) run() error {
	process, err := child.Start(exec.Command(program, s.args...))
	if err != nil {
		return fmt.Errorf("start a private Redis (`make test` installs it): %w", err)
	}
	s.process = process
	if _, err := process.Line("Ready to accept connections"); err != nil {
		process.Kill()
		return err
	}
	return nil
}

// Kill is kill -9, and returns once the server is gone.
func (s *Server) Kill() { s.process.Kill() }

// Restart kills the server if it still runs, and starts it on the same port and data.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	if err := s.run(); err != nil {
		s.t.Fatal(err)
	}
}

// Signal can freeze the server (SIGSTOP) and thaw it (SIGCONT).
func (s *Server) Signal(sig os.Signal) {
	s.t.Helper()
	if err := s.process.Signal(sig); err != nil {
		s.t.Fatalf("signal Redis: %v", err)
	}
}

func (s *Server) PID() int { return s.process.PID() }
