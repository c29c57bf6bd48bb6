// Package ship_test runs Sluice as users get it: from the archive, from a clone, by the README.
package ship_test

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"

	"sluice/test/rig"
)

// scratch outlives single tests, which share the archive.
var scratch string

func TestMain(m *testing.M) {
	var err error
	if scratch, err = os.MkdirTemp("", "sluice-ship-"); err != nil {
		panic(err)
	}
	code := rig.Main(m)
	_ = os.RemoveAll(scratch)
	os.Exit(code)
}

func run(t *testing.T, dir string, program ...string) string {
	t.Helper()
	cmd := exec.Command(program[0], program[1:]...)
	cmd.Dir = dir
	output, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", program, err, output)
	}
	return string(output)
}

const archiveName = "sluice-v0-test-" + runtime.GOOS + "-" + runtime.GOARCH

var unpacking sync.Once

// released gives the binary from this platform's archive.
func released(t *testing.T) string {
	unpacking.Do(func() {
		run(t, rig.Root(t), "make", "archives", "DIST="+scratch, "VERSION=v0-test",
			"PLATFORMS="+runtime.GOOS+"/"+runtime.GOARCH)
		run(t, scratch, "tar", "-xzf", archiveName+".tar.gz")
	})
	return filepath.Join(scratch, archiveName, "gateway")
}

// doesTheMainJob runs the binary in an empty folder, with nothing of the checkout near it.
func doesTheMainJob(t *testing.T, binary string) {
	gateway := rig.StartProgram(t, []string{binary}, rig.Embedded)
	receiver := rig.NewReceiver(t, rig.Accept)
	gateway.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 3})
	gateway.PublishMany("orders", 50, func(i int) rig.JSON { return rig.JSON{"data": i} })
	if q := gateway.AwaitDrained("orders"); q.Acked != 50 || receiver.Peak() > 3 {
		t.Errorf("ended as %+v with a peak of %d", q, receiver.Peak())
	}

	page := string(gateway.Get("/ui").Body)
	_, script, _ := strings.Cut(page, `assets/`)
	script, _, _ = strings.Cut(script, `"`)
	if !strings.Contains(page, ">orders<") || len(gateway.Get("/ui/assets/"+script).Body) == 0 {
		t.Errorf("the UI is not whole: %s", page)
	}
	run(t, t.TempDir(), binary, "health", "--url", gateway.URL)
}

func TestTheBinaryFromTheArchiveDoesTheMainJob(t *testing.T) {
	t.Parallel()
	binary := released(t)
	archive, err := os.ReadFile(filepath.Join(scratch, archiveName+".tar.gz"))
	sums, sumsErr := os.ReadFile(filepath.Join(scratch, "SHA256SUMS"))
	if want := fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256(archive), archiveName); err != nil || string(sums) != want {
		t.Errorf("checksums are %q (%v, %v), want %q", sums, err, sumsErr, want)
	}
	if version := run(t, scratch, binary, "--version"); !strings.HasPrefix(version, "sluice v0-test,") {
		t.Errorf("--version says %q", version)
	}
	doesTheMainJob(t, binary)
}

func TestABinaryInstalledFromACloneDoesTheMainJob(t *testing.T) {
	t.Parallel()
	clone, bin := t.TempDir(), t.TempDir()
	run(t, clone, "git", "clone", "--quiet", "file://"+rig.Root(t), ".")
	commit := run(t, clone, "git", "rev-parse", "HEAD")[:12]
	run(t, clone, "env", "GOBIN="+bin, "go", "install", "-buildvcs=true", "./cmd/gateway")
	if err := os.RemoveAll(clone); err != nil {
		t.Fatal(err)
	}

	binary := filepath.Join(bin, "gateway")
	version := run(t, bin, binary, "--version")
	if !strings.Contains(version, commit) && !strings.HasPrefix(version, "sluice v") {
		t.Errorf("--version says %q, want the commit %s or its tag", version, commit)
	}
	doesTheMainJob(t, binary)
}
