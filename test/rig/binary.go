// Package rig drives the built gateway from outside, as its users do.
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestAMessageArrives(t *testing.T) {
//		rig.EachStore(t, func(t *testing.T, store rig.Store) {
//			gateway, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Accept)
//			gateway.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL})
//			gateway.Publish("orders", rig.JSON{"id": "order-42", "data": 1})
//			push := receiver.Next()
//			gateway.AwaitDrained("orders")
//		})
//	}
//
// Whatever goes wrong fails the test, so call the rig from the test's own
// goroutine. [Client.Try] is the exception.
package rig

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig/child"
)

var (
	buildDir string
	binary   = sync.OnceValues(build)
	root     = sync.OnceValues(func() (string, error) {
		dir, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sluice").Output()
		return strings.TrimSpace(string(dir)), err
	})
)

// Main runs the tests, removes the binary and the shared Redis, and returns the exit code.
func Main(m *testing.M) int {
	code := redistest.Main(m)
	if err := os.RemoveAll(buildDir); err != nil {
		fmt.Fprintln(os.Stderr, "remove the gateway binary:", err)
	}
	return code
}

// Root is the top of the checkout.
func Root(t testing.TB) string {
	t.Helper()
	dir, err := root()
	if err != nil {
		t.Fatalf("find the checkout: %v", err)
	}
	return dir
}

// Binary is the path of the gateway. It is built from the checkout, with the race detector if the test has it.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := binary()
	if err != nil {
		t.Fatal(err)
	}
	return path
}

func build() (string, error) {
	dir, err := root()
	if err != nil {
		return "", fmt.Errorf("find the checkout: %w", err)
	}
	if err := dependOnSources(dir); err != nil {
		return "", err
	}
	if buildDir, err = os.MkdirTemp("", "sluice-rig-"); err != nil {
		return "", err
	}
	info, _ := debug.ReadBuildInfo()
	race := slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"})
	path := filepath.Join(buildDir, "gateway")
	// Unlike go build, go run keeps the linked program in Go's build cache. So all suites share one
	// link, and Go itself knows when it is stale. With -exec cp, the program is copied and not run.
	cmd := exec.Command("go", "run", fmt.Sprint("-race=", race), "-exec", "cp", "./cmd/gateway", path)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("build the gateway: %w\n%s", err, output)
	}
	return path, nil
}

// dependOnSources lists every folder. Go's test cache watches what a test opens,
// and would otherwise replay a pass after the gateway's code had changed.
func dependOnSources(dir string) error {
	return filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil // another step of make has removed a folder that it builds
		}
		if err == nil && entry.IsDir() && (entry.Name() == ".git" || entry.Name() == "node_modules") {
			return filepath.SkipDir
		}
		return err
	})
}

// Result is how a command ended.
type Result struct {
	Code           int
	Stdout, Stderr string
}

// Run runs the binary to its end, in an empty folder, with settings of the form "NAME=value".
func Run(t testing.TB, settings []string, args ...string) Result {
	t.Helper()
	Binary(t) // the build is not the command's time
	ctx, cancel := context.WithTimeout(t.Context(), child.Patience)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := command(ctx, t, nil, settings, args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	_, exited := errors.AsType[*exec.ExitError](err)
	if ctx.Err() != nil || err != nil && !exited {
		t.Fatalf("gateway %s did not run to its end: %v\n%s%s", strings.Join(args, " "), err, &stdout, &stderr)
	}
	return Result{Code: cmd.ProcessState.ExitCode(), Stdout: stdout.String(), Stderr: stderr.String()}
}

// command inherits no environment, so a developer's own REDIS_URL is never used.
// Of two settings with one name the later wins, and an empty value unsets.
// A nil program is the binary built from the checkout.
func command(ctx context.Context, t testing.TB, program, settings []string, args ...string) *exec.Cmd {
	t.Helper()
	if program == nil {
		program = []string{Binary(t)}
	}
	cmd := exec.CommandContext(ctx, program[0], slices.Concat(program[1:], args)...)
	cmd.Dir = t.TempDir()
	cmd.Env = append([]string{"HOME=" + cmd.Dir, "TMPDIR=" + cmd.Dir, "GORACE=atexit_sleep_ms=0"}, settings...)
	cmd.Env = slices.DeleteFunc(cmd.Environ(), func(setting string) bool {
		_, value, _ := strings.Cut(setting, "=")
		return value == ""
	})
	return cmd
}
