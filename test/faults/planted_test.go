package faults_test

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/rig"
	"sluice/test/rig/child"
)

// Each bug is one edit to a script, and breaks a different promise.
var plantedBugs = []struct{ script, sound, broken, violation string }{
	{"lease/fail.lua", "attempts.spend(m, o.retryInMs or 0, attempts.reasonOf(o))", `state.finish(m, "done")`, lost},
	{"lease/grant.lua", "c.cap or demand.cap or 0", "(c.cap or demand.cap or -1) + 1", overCap},
	{"message/line.lua", "line.followers(key, 1)[1]", "table.remove(line.followers(key, 2))", outOfOrder},
	{"limit/places.lua", "count = l.rules.concurrency", "count = l.rules.concurrency + 1", overLimit},
	{"limit/groupplaces.lua", "count = l.rules.groupConcurrency", "count = l.rules.groupConcurrency + 1", overGroup},
}

// The suite runs itself, on a gateway that is built with the edited scripts laid over the real ones.
// It has no faults and no traffic: filling the queues must expose every bug, whatever the timing.
func TestTheCheckerFailsABuildWithPlantedBugs(t *testing.T) {
	t.Parallel()
	dir, replacements := t.TempDir(), map[string]string{}
	for _, bug := range plantedBugs {
		path := filepath.Join(rig.Root(t), "queue", "scripts", bug.script)
		source, err := os.ReadFile(path)
		must(t, err)
		if strings.Count(string(source), bug.sound) != 1 {
			t.Fatalf("%s no longer has %q just once; plant the bug anew", bug.script, bug.sound)
		}
		replacements[path] = filepath.Join(dir, filepath.Base(path))
		edited := strings.Replace(string(source), bug.sound, bug.broken, 1)
		must(t, os.WriteFile(replacements[path], []byte(edited), 0o600))
	}
	overlay, err := json.Marshal(rig.JSON{"Replace": replacements})
	must(t, err)
	overlayPath := filepath.Join(dir, "overlay.json")
	must(t, os.WriteFile(overlayPath, overlay, 0o600))

	suite := exec.CommandContext(t.Context(), os.Args[0],
		"-test.run=^TestThePromisesHoldThroughFaults$/^redis$", "-faults=0", "-messages=0")
	suite.Env = append(os.Environ(), "GOFLAGS=-overlay="+overlayPath+" "+os.Getenv("GOFLAGS"))
	output, err := suite.CombinedOutput()
	var missed []string
	for _, bug := range plantedBugs {
		if err == nil || !strings.Contains(string(output), bug.violation) {
			missed = append(missed, fmt.Sprintf("%s (%s)", bug.violation, bug.script))
		}
	}
	if missed != nil {
		// The gateways' logs come last, and would bury what the suite said.
		said, _, _ := strings.Cut(string(output), "the log of ")
		t.Errorf("%s\nthe suite did not report that %s", child.Tail(said), strings.Join(missed, ", nor that "))
	}
}
