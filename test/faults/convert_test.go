package faults_test

import (
	"compress/gzip"
	"io"
	"os"
	"path/filepath"
	"testing"

	"sluice/queue/embedded"
	"sluice/test/rig"
)

func TestAConversionWithoutRoomIsRefusedAndWorksOnceThereIsRoom(t *testing.T) {
	t.Parallel()
	sample, err := os.Open(filepath.Join(rig.Root(t), "test", "format", "testdata", "1-full", "sluice.db.gz"))
	must(t, err)
	defer sample.Close() //nolint:errcheck // it was only read
	reader, err := gzip.NewReader(sample)
	must(t, err)
	content, err := io.ReadAll(reader)
	must(t, err)

	const size = 8 << 20
	dir := smallDisk(t, size)
	path, filler := filepath.Join(dir, embedded.FileName), filepath.Join(dir, "filler")
	must(t, os.WriteFile(path, content, 0o600))
	must(t, os.WriteFile(filler, make([]byte, size-len(content)-32<<10), 0o600))

	settings := []string{"API_PORT=0", "API_TOKEN=" + rig.Token, "DATA_DIR=" + dir}
	wantRefusal(t, rig.Run(t, settings), "the disk has too little room")
	if rig.ReadFile(t, path) != string(content) {
		t.Error("the file was changed")
	}
	must(t, os.Remove(filler))
	rig.Start(t, rig.Embedded, "DATA_DIR="+dir).Message("orders", "large")
}
