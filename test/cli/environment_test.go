package cli_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"sluice/test/rig"
)

// fromWindows gives settings as a .env file with Windows line ends does.
func fromWindows(settings ...string) []string {
	for i := range settings {
		settings[i] += "\r"
	}
	return settings
}

func TestASettingEndsBeforeAWindowsLineEnd(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		plain := append(store(t), "DATA_DIR="+filepath.Join(t.TempDir(), "data"),
			"API_HOST=127.0.0.1", "MAX_MESSAGE_BYTES=2048", "DEFAULT_PREFETCH=5")
		gateway := rig.Start(t, rig.Embedded, fromWindows(append([]string{}, plain...)...)...)
		gateway.Publish("q", rig.JSON{"id": "a", "data": 1})
		gateway.Restart(plain...)
		gateway.Get("/queues/q/messages/a")
	})
}

func TestAStoreWhoseNameEndsInALineEndStaysInUse(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		settings := fromWindows(append(store(t), "DATA_DIR="+filepath.Join(t.TempDir(), "data"))...)
		// A flag is taken as it is, and so can make such a store.
		program := []string{rig.Binary(t)}
		for _, setting := range settings {
			name, value, _ := strings.Cut(setting, "=")
			if name != "REDIS_URL" {
				program = append(program, "--"+strings.ToLower(strings.ReplaceAll(name, "_", "-"))+"="+value)
			}
		}
		earlier := rig.StartProgram(t, program, rig.Embedded, settings...)
		earlier.Publish("q", rig.JSON{"id": "a", "data": 1})
		earlier.Stop()
		rig.Start(t, rig.Embedded, settings...).Get("/queues/q/messages/a")
	})
}

func TestPipedInputWithNoTemporaryFolderNamesTheRemedy(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	settings := []string{"SLUICE_URL=" + gateway.URL, "API_TOKEN=" + rig.Token, "TMPDIR=" + os.DevNull}
	wantText(t, rig.Run(t, settings, "restore", "-").Stderr, "TMPDIR")
}
