package ui_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"sluice/test/rig"
)

var oneAttempt = rig.JSON{"retry": rig.JSON{"maxAttempts": 1}}

func TestAnOperatorFindsAndFixesADeadMessage(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
			if push.URI != "/right" {
				return rig.Answer{Status: http.StatusInternalServerError, Body: "this workflow has no such node"}
			}
			return rig.Answer{Body: "thank you"}
		})
		gateway := rig.Start(t, store)
		b := signedIn(t, gateway.URL, gateway.Token)

		b.see("Make a first delivery")
		b.fill("Webhook URL", receiver.URL+"/wrong")
		b.press("Add target")
		secret := b.copied()
		if !strings.HasPrefix(secret, "whsec_") {
			t.Fatalf("the secret shown is %q", secret)
		}
		b.press("Go to the queue")
		b.press("Settings")
		b.fill("Attempts", "2")
		b.fill("First wait", "0.05")
		b.press("Save settings")

		b.press("Publish")
		b.fill("Data", `{"total": 12345678901234567890}`)
		b.enter("button.primary")
		b.see("It stays until it is replayed or deleted.", "2 attempts spent")

		b.press("Sluice")
		b.see("1 queue needs attention")
		b.press("See why")
		b.see("Failed with 500: this workflow has no such node")

		b.press("Targets")
		b.press("webhook")
		b.wantAbsent(secret)
		b.fill("URL", receiver.URL+"/right")
		b.press("Save target")
		b.press("Send test")
		b.see("Test: Succeeded with 200", "thank you")
		b.press("Replay all")
		b.see("Replayed 1 message.")

		b.press("Sluice")
		b.see("Nothing is stuck")
		gateway.AwaitDrained("orders")
		b.press("orders")
		b.see("1 done", "2 attempts")
		pushes := receiver.Pushes()
		last := pushes[len(pushes)-1]
		if len(pushes) != 4 || last.URI != "/right" || string(last.Data) != `{"total": 12345678901234567890}` {
			t.Errorf("got %d pushes, the last to %s with %s; want two failures, the test and the replay",
				len(pushes), last.URI, last.Data)
		}
	})
}

func TestWhatUsersAndReceiversWriteStaysText(t *testing.T) {
	t.Parallel()
	const markup = `<img src=x id=planted>"'</textarea></title>`
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
		return rig.Answer{Status: http.StatusBadRequest, Body: "answer " + markup}
	})
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	see := func(texts ...string) {
		t.Helper()
		b.see(texts...)
		b.await("no planted element", `() => !document.getElementById('planted')`)
	}

	long := strings.Repeat("W", 200)
	for _, name := range []string{markup + " a/b?c=%2F&d#+é", "..", long} {
		id, target := "../id "+name, "t"+name[:min(len(name), 199)]
		b.visit("new-target")
		b.fill("Queue", name)
		b.fill("Name", target)
		b.fill("URL", receiver.URL)
		b.press("Add target")
		b.press("Go to the queue")
		b.press("Settings")
		b.fill("Attempts", "1")
		b.press("Save settings")

		b.visit("publish?queue=" + url.QueryEscape(name))
		b.fill("Data", fmt.Sprintf("%q", "data "+markup))
		b.click("Id, key and time")
		b.fill("Id", id)
		b.fill("Key", "key "+name)
		b.enter("#id")
		see(name, id, "key "+name, "answer "+markup, "data <img src=x id=planted>", "It stays until")
		if name == long {
			b.inspect("long-message")
			b.tour("long-", "", "targets", "queue?queue="+long, "messages?queue="+long)
			continue
		}
		b.press("Edit")
		b.wantValue("Data", fmt.Sprintf("%q", "data "+markup))

		b.press("Sluice")
		b.press(name)
		see(target, "answer "+markup)
		b.press(target)
		b.press("Send test")
		see("answer " + markup)
		b.press("Messages")
		b.click("Select " + id)
		b.press("Delete…")
		see(id)
		b.press("Delete")
		see("Deleted 1 message.", "No messages.")
	}
}
