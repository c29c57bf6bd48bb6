package e2e_test

import (
	"regexp"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestPortZeroPicksAFreeLoopbackPortAndLogsIt(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded, "API_PORT=0")
	if !strings.HasPrefix(gateway.URL, "http://127.0.0.1:") {
		t.Fatalf("the gateway listens on %s, want loopback", gateway.URL)
	}
	gateway.WithToken("").AwaitReady()
}

func TestTheDemoShowsTheCapHoldingAndRetriesSucceeding(t *testing.T) {
	t.Parallel()
	summary := regexp.MustCompile(
		`40 of 40 delivered, 0 dead.* more than [1-4] at once \(cap 4\); [1-9]\d* runs failed`)
	result := rig.Run(t, nil, "demo", "--once")
	if result.Code != 0 || !summary.MatchString(result.Stdout) {
		t.Fatalf("the demo ended with code %d:\n%s%s", result.Code, result.Stdout, result.Stderr)
	}
}
