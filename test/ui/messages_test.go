package ui_test

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"sluice/test/rig"
)

func TestMessagesAreSearchedPagedAndChangedInBulk(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.PublishMany("orders", 70, func(i int) rig.JSON {
		return rig.JSON{
			"id": fmt.Sprintf("m-%02d", i), "data": []string{"apple", "pear"}[i%2], "delayMs": (100 - i) * 3_600_000,
		}
	})
	gateway.Publish("orders", rig.JSON{"id": "two\r\nlines", "data": "plum", "delayMs": 1e9})
	b := signedIn(t, gateway.URL, gateway.Token)
	want := func(ready, delayed int) {
		t.Helper()
		if q := gateway.Queue("orders"); q.Ready != ready || q.Delayed != delayed {
			t.Fatalf("the queue is %+v, want %d ready and %d delayed", q, ready, delayed)
		}
	}

	b.press("71")
	b.await("the next to fall due to come first", `() => document.querySelector('tbody .name').innerText === 'm-69'`)
	b.wantAbsent("m-00")
	b.press("Next")
	b.click("Select m-00")
	b.click("Select m-01")
	b.press("Run now")
	want(2, 69)

	b.fill("Find", "PLUM")
	b.press("Search")
	b.click("Select all")
	b.press("Delete…")
	b.press("Cancel")
	want(2, 69)
	b.click("Select all")
	b.press("Delete…")
	b.press("Delete")
	want(2, 68)

	b.fill("Find", "pear")
	b.press("Search")
	b.press("Purge all matches…")
	b.see("every delayed message that matches the search")
	b.press("Purge")
	b.see("Purged 34 messages.")
	want(2, 34)

	b.fill("Find", "m-01")
	b.press("Search")
	b.press("Open it")
	b.see(`"pear"`, "No target or subscriber")

	b.press("Settings")
	b.press("Delete queue…")
	b.see("36 unfinished messages")
	b.press("Delete queue")
	b.see("Make a first delivery")
}

func TestEditingAMessageKeepsItsDueTimeAndOthersChanges(t *testing.T) {
	t.Parallel()
	const path = "/queues/orders/messages/m"
	due := time.Date(2099, 7, 1, 10, 0, 0, 123e6, time.UTC)
	gateway := rig.Start(t, rig.Embedded)
	gateway.Patch("/queues/orders", rig.JSON{"delayMs": 5000})
	gateway.Publish("orders", rig.JSON{"id": "m", "key": "k", "data": "old", "runAt": due.UnixMilli()})
	want := func(data string, due time.Time) {
		t.Helper()
		type message struct {
			Data, Key   string
			AvailableAt int64
		}
		if got, wanted := rig.As[message](gateway.Get(path)), (message{data, "k", due.UnixMilli()}); got != wanted {
			t.Fatalf("the message is %+v, want %+v", got, wanted)
		}
	}

	b := signedIn(t, gateway.URL, gateway.Token)
	_, err := chromedp.Call(b.ctx, emulation.SetTimezoneOverride,
		emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Tokyo"})
	if err != nil {
		t.Fatal(err)
	}
	b.visit("message?queue=orders&id=m")
	b.press("Edit")
	b.wantValue("Due at", "2099-07-01T19:00")
	b.fill("Data", `{"unclosed": `)
	b.refused("Save", "Data", "This is not valid JSON")
	b.fill("Data", `"new"`)
	b.press("Save")
	want("new", due)

	b.press("Edit")
	b.fill("Due at", "2099-07-01T21:30")
	b.press("Save")
	due = time.Date(2099, 7, 1, 12, 30, 0, 0, time.UTC)
	want("new", due)

	b.press("Edit")
	gateway.Publish("orders", rig.JSON{"id": "m", "data": "theirs", "upsert": true, "runAt": due.UnixMilli()})
	b.fill("Data", `"mine"`)
	b.expectRefusal(http.StatusBadRequest)
	b.press("Save")
	b.see("Someone has changed this message")
	want("theirs", due)
	b.press("Save")
	want("mine", due)

	b.press("Edit")
	gateway.Delete(path)
	b.fill("Data", `"too late"`)
	b.expectRefusal(http.StatusNotFound)
	b.press("Save")
	if reply := gateway.Do(http.MethodGet, path, nil); reply.Status != http.StatusNotFound {
		t.Errorf("the edit brought a deleted message back: %s", reply)
	}
}

func TestADeadMessageIsCorrectedAndADoneOneReplayed(t *testing.T) {
	t.Parallel()
	receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
		if string(push.Data) == `"bad"` {
			return rig.Answer{Status: http.StatusUnprocessableEntity}
		}
		return rig.Answer{}
	})
	gateway := rig.Start(t, rig.Embedded)
	gateway.Patch("/queues/orders", oneAttempt)
	gateway.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL})
	gateway.Publish("orders", rig.JSON{"id": "m", "data": "bad"})
	gateway.AwaitDrained("orders")

	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("edit-message?queue=orders&id=m")
	b.fill("Data", `"good"`)
	b.press("Save and replay")
	b.see("Succeeded with 200")
	b.press("Replay")
	if pushes := receiver.Take(3); string(pushes[1].Data) != `"good"` || string(pushes[2].Data) != `"good"` {
		t.Errorf("the later pushes had %s and %s", pushes[1].Data, pushes[2].Data)
	}
}
