// Package format_test opens what earlier releases stored. A sample is never regenerated:
// a new format gets a new folder, and must still open the old ones.
package format_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	standard "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// credentials are what the sample's own gateway handed out. They are good for nothing else.
type credentials struct{ Secret, KeyToken, LeasePath, SourcePath string }

func TestFormat1OpensWholeAndDeliversItsMessages(t *testing.T) {
	t.Parallel()
	var given map[string]credentials
	text, err := os.ReadFile(filepath.Join("testdata", "1", "credentials.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &given))

	for name, store := range storesOf("1") {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			gateway, given := rig.Start(t, store), given[name]
			receiver := rig.NewReceiver(t, rig.Accept)

			for path, want := range map[string]string{
				"/queues/orders":                   `"rate":{"limit":1000,"perMs":1000}`,
				"/queues/orders/messages/dead":     `"verdict":"fail","status":0`,
				"/queues/orders/messages/far":      `"availableAt":4102444800000`,
				"/queues/orders/schedules/nightly": `"cron":"0 3 * * *","timezone":"Europe/Berlin"`,
			} {
				got := string(gateway.Get(path).Body)
				if !strings.Contains(got, want) {
					t.Errorf("%s is %s, want %s in it", path, got, want)
				}
			}
			gateway.Post(given.LeasePath+"/ack", nil)
			gateway.Post("/queues/orders/messages/dead/replay", nil)
			gateway.WithToken(given.KeyToken).Publish("orders", rig.JSON{"id": "by-key", "data": 1})
			gateway.Post(given.SourcePath, `{"id":1,"again":true}`)
			gateway.Patch("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL, "paused": false})

			verifier, err := standard.NewWebhook(given.Secret)
			must(t, err)
			var got []string
			for _, push := range receiver.Take(7) {
				must(t, verifier.Verify(push.Body, push.Header))
				got = append(got, fmt.Sprintf("%s %.30s %d", push.MessageID, push.Data, len(push.Data)))
			}
			second, third := slices.Index(got, `second 2 1`), slices.Index(got, `third 3 1`)
			slices.Sort(got)
			if want := []string{
				`by-key 1 1`, `dead "dead" 6`, `due {"z":1.10, "a":"<&>"} 21`,
				`large "` + strings.Repeat("x", 29) + ` 10002`,
				`second 2 1`, `shop:1 {"id":1} 8`, `third 3 1`,
			}; !slices.Equal(got, want) || second > third {
				t.Errorf("delivered %q, want %q with the key in order", got, want)
			}

			gateway.Put("/queues/chat/targets/bot", rig.JSON{"url": receiver.URL})
			batch := receiver.Next()
			if string(batch.Data) != `["a","b"]` {
				t.Errorf("the debounced batch is %s", batch.Body)
			}
		})
	}
}
