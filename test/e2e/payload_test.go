package e2e_test

import (
	"net/http"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"sluice/test/rig"
)

// payload has everything that decoding and encoding JSON would change.
const payload = `{"z": 1.10, "a":9223372036854775807,"u":18446744073709551615, "e":1E+2,"zero":-0.0,
	"html":"<&>","escaped":"\u00e9\/\u003c","plain":"é🌊", "nested":[ {"b":null,"a":[]} ]}`

func verify(t *testing.T, secret string, push rig.Push) error {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		t.Fatalf("the library refuses the secret %q: %v", secret, err)
	}
	return verifier.Verify(push.Body, push.Header)
}

func TestEveryAttemptAndReplayIsSignedAndKeepsThePublishedBytes(t *testing.T) {
	formats := map[string]func(rig.Push) []byte{
		"envelope": func(push rig.Push) []byte { return push.Data },
		"raw":      func(push rig.Push) []byte { return push.Body },
	}
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		for format, dataOf := range formats {
			t.Run(format, func(t *testing.T) {
				gateway := rig.Start(t, store)
				receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
					return rig.Answer{Status: http.StatusInternalServerError}
				})
				gateway.Patch(queuePath, attempts(2))
				secret := rig.As[rig.Target](gateway.Put(targetPath, rig.JSON{
					"url": receiver.URL, "format": format,
				})).Secret

				gateway.Post(messagesPath, `{"id":"single","data":`+payload+`}`)
				gateway.Post(queuePath+"/batch", `{"messages":[{"id":"batched","data":`+payload+`}]}`)
				gateway.AwaitDrained(queue)
				if stored := gateway.Message(queue, "single").Data; string(stored) != payload {
					t.Errorf("the API shows\n%s\nwant\n%s", stored, payload)
				}
				gateway.Post(messagesPath+"/single/replay", nil)

				// Two attempts each: the single message, the batched one and the replay.
				for i, push := range receiver.Take(6) {
					if err := verify(t, secret, push); err != nil {
						t.Errorf("push %d does not verify: %v", i, err)
					}
					if data := dataOf(push); string(data) != payload {
						t.Errorf("push %d carries\n%s\nwant\n%s", i, data, payload)
					}
				}
			})
		}
	})
}

func TestAfterARotationBothSecretsVerifyAndNoOtherDoes(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Accept)
		target := rig.JSON{"url": receiver.URL}
		foreign := rig.As[rig.Target](gateway.Put("/queues/other/targets/shop", target)).Secret
		old := rig.As[rig.Target](gateway.Put(targetPath, target)).Secret
		rotated := rig.As[rig.Target](gateway.Post(targetPath+"/rotate", nil)).Secret
		if rotated == old {
			t.Fatal("the rotation kept the secret")
		}

		gateway.Publish(queue, order(0))
		push := receiver.Next()

		for name, secret := range map[string]string{"old": old, "new": rotated} {
			if err := verify(t, secret, push); err != nil {
				t.Errorf("the %s secret does not verify the push: %v", name, err)
			}
		}
		if verify(t, foreign, push) == nil {
			t.Error("another target's secret verifies the push")
		}
	})
}
