package faults_test

import (
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

func TestNoCommandPrintsARedisPassword(t *testing.T) {
	t.Parallel()
	// This server quotes the arguments of a command that it does not know.
	addr := redistest.Start(t, "--rename-command", "auth", "", "--rename-command", "hello", "").Addr
	for _, url := range []string{"redis://:/Wc903z@" + addr + "/0", "redis://:Wc903z@" + addr} {
		for _, args := range [][]string{
			{},
			{"token"},
			{"import", "rsmq", "--dry-run", "--from", url},
			{"import", "themq", "--dry-run", "--from", url},
			{"import", "rsmq", url},
		} {
			result := rig.Run(t, []string{"API_PORT=0", "API_TOKEN=", "REDIS_URL=" + url}, args...)
			if result.Code == 0 || strings.Contains(result.Stdout+result.Stderr, "Wc903z") {
				t.Errorf("gateway %s ended with %+v", args, result)
			}
		}
	}
}
