// Package cli_test runs the subcommands, and scrapes the metrics, of the built binary.
package cli_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

func TestMain(m *testing.M) { rig.Main(m) }

// The exit codes, as docs/cli.md has them.
const (
	failed   = 1
	badInput = 3
	notFound = 4
	conflict = 5
	denied   = 6
	tryAgain = 7
	notDone  = 8
	notEnded = 9
	usage    = 80
)

// A shell runs commands against one gateway.
type shell struct {
	*rig.Gateway
	t *testing.T
}

func start(t *testing.T, store rig.Store, settings ...string) shell {
	t.Helper()
	return shell{rig.Start(t, store, settings...), t}
}

// ok expects success, and gives the standard output.
func (s shell) ok(args ...string) string {
	s.t.Helper()
	return s.exits(0, args...).Stdout
}

func (s shell) exits(code int, args ...string) rig.Result {
	s.t.Helper()
	result := s.Run(args...)
	if result.Code != code {
		s.t.Fatalf("gateway %q: got %+v, want exit code %d", args, result, code)
	}
	return result
}

// feed expects success with the given standard input.
func (s shell) feed(stdin string, args ...string) {
	s.t.Helper()
	wantExit(s.t, s.Spawn(strings.NewReader(stdin), args...), 0)
}

func wantExit(t *testing.T, process *child.Process, want int) {
	t.Helper()
	if code, err := process.Wait(); err != nil || code != want {
		t.Fatalf("exit code %d (%v), want %d:\n%s", code, err, want, process.Output())
	}
}

func awaitLine(t *testing.T, process *child.Process, text string) string {
	t.Helper()
	line, err := process.Line(text)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

// payloads gives the exact bytes of a queue's first messages, in order.
func (s shell) payloads(queue string) (all []string) {
	s.t.Helper()
	for _, m := range rig.As[struct{ Messages []rig.Message }](s.Get("/queues/" + queue +
		"/messages?limit=1000")).Messages {
		all = append(all, string(m.Data))
	}
	return all
}

func jsonLines[T any](t *testing.T, output string) (values []T) {
	t.Helper()
	for line := range strings.Lines(output) {
		var value T
		if err := json.Unmarshal([]byte(line), &value); err != nil {
			t.Fatalf("%q is not JSON: %v", line, err)
		}
		values = append(values, value)
	}
	return values
}

func fileWith(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.jsonl")
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func wantText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from:\n%.4000s", part, got)
		}
	}
}

func wantNoText(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if strings.Contains(got, part) {
			t.Errorf("%q must not be in:\n%.4000q", part, got)
		}
	}
}

func wantEqual[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\ngot  %v\nwant %v", what, got, want)
	}
}
