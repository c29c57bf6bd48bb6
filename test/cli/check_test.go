package cli_test

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"sluice/test/redistest"
	"sluice/test/rig"
)

func TestARepairBringsBackStrandedMessagesWhileTheGatewayRuns(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := start(t, rig.Embedded, "REDIS_URL="+server.URL)
	receiver := rig.NewReceiver(t, rig.Accept)
	for i := range 20 {
		s.Publish("orders", rig.JSON{"data": i})
	}
	wantText(t, s.ok("check"), "Checked 1 queue, and found nothing wrong.")

	client := redis.NewClient(&redis.Options{Addr: server.Addr})
	defer client.Close() //nolint:errcheck // its command has been answered
	if err := client.Del(t.Context(), "sluice:{q:orders}:ready").Err(); err != nil {
		t.Fatal(err)
	}
	found := s.exits(failed, "check")
	wantText(t, found.Stdout, `orders: The key "ready" does not agree with the records: 20 missing`)
	wantText(t, found.Stderr, "gateway check --repair")

	wantText(t, s.ok("check", "--repair"), "Checked 1 queue, and repaired 1.")
	s.ok("check")
	s.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL})
	receiver.Take(20)
}

// flipBit changes one bit, some bytes after every copy of a text in the embedded store's file.
func flipBit(t *testing.T, dir, text string, after int) {
	t.Helper()
	path := filepath.Join(dir, "sluice.db")
	file := []byte(rig.ReadFile(t, path))
	for rest := file; bytes.Contains(rest, []byte(text)); {
		rest = rest[bytes.Index(rest, []byte(text))+len(text):]
		rest[after] ^= 1
	}
	if err := os.WriteFile(path, file, 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestAFlippedBitCostsOneMessage(t *testing.T) {
	t.Parallel()
	// A message's record begins with its id and its state.
	for name, text := range map[string]string{"record": "\xa2m2\xa5ready", "payload": "payload 2 "} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, rig.Embedded)
			var batch []rig.JSON
			for i := range 200 {
				batch = append(batch, rig.JSON{"id": fmt.Sprint("m", i), "data": fmt.Sprint("payload ", i, " of 200")})
			}
			s.Post("/queues/orders/batch", rig.JSON{"messages": batch})
			wantText(t, s.exits(conflict, "check").Stderr, "stop its gateway")
			s.Stop()
			flipBit(t, s.DataDir, text, 1)
			wantText(t, s.exits(failed, "check").Stderr, "gateway check --repair")

			s.Restart()
			receiver := rig.NewReceiver(t, rig.Accept)
			s.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 10})
			receiver.Take(199)
			dead := string(s.Get("/queues/orders/messages/m2").Body)
			wantText(t, dead, `"state":"dead"`)
			wantText(t, dead, `"verdict":"unreadable"`)
			s.Delete("/queues/orders/messages/m2")

			s.Stop()
			s.ok("check", "--repair")
			s.ok("check")
		})
	}
}

func TestCheckMakesNoStoreWhereThereIsNone(t *testing.T) {
	t.Parallel()
	result := rig.Run(t, nil, "check")
	if result.Code != notFound || !strings.Contains(result.Stderr, "set DATA_DIR or REDIS_URL") {
		t.Fatalf("got %+v", result)
	}
}
