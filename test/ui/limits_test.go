package ui_test

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"sluice/test/rig"
)

// seeRow waits until one row of a table has all these texts.
func (b *tab) seeRow(texts ...string) {
	b.t.Helper()
	b.await(fmt.Sprintf("a row with %q", texts), `(texts) => [...document.querySelectorAll('tbody tr')]
		.some((row) => texts.every((text) => row.innerText.replaceAll(/\s+/g, ' ').includes(text)))`, texts)
}

func TestALimitIsMadeSharedEditedAndDeleted(t *testing.T) {
	t.Parallel()
	const name = `<i>open</i>, ai/?&`
	path := "/limits/" + url.PathEscape(name)
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/summaries", nil)
	b := signedIn(t, gateway.URL, gateway.Token)

	b.press("Limits")
	b.press("New limit")
	b.refused("Add limit", "Name", "Limit name")
	b.fill("Name", " "+name+" ")
	b.fill("Concurrency", "5")
	b.fill("Rate limit", "60")
	b.fill("Rate window", "60")
	b.fill("A group's concurrency", "-2")
	b.refused("Add limit", "A group's concurrency", ">=0")
	b.fill("A group's concurrency", "2")
	b.fill("A group's rate limit", "10")
	b.refused("Add limit", "A group's rate window", ">=1 ms")
	b.fill("A group's rate window", "1.5")
	b.press("Add limit")
	b.see(name, "In all, 5 at once and 60 every 1 min. For each group, 2 at once and 10 every 1500 ms.",
		"No queue names this limit.")

	b.visit("new-limit")
	b.fill("Name", name)
	b.refused("Add limit", "Name", "already a limit of this name")

	b.visit("settings?queue=summaries")
	b.click(name)
	b.fill("Expire after", "10")
	b.press("Save settings")
	wantIn(t, gateway.Get("/queues/summaries"), `"expireAfterMs":600000`)
	b.press("Limits")
	b.seeRow(name, "summaries", "0 of 5")

	b.press(name)
	gateway.Put(path, rig.JSON{"concurrency": 7, "rate": rig.JSON{"limit": 60, "perMs": 60_000}})
	b.fill("Rate limit", "")
	b.press("Save limit")
	wantIn(t, gateway.Get(path), `"concurrency":7,"rate":null`)

	b.expectRefusal(http.StatusConflict)
	b.press("Delete…")
	b.see("is named by 1 queue, such as summaries")
	b.visit("settings?queue=summaries")
	b.click(name)
	b.press("Save settings")
	b.press("Limits")
	b.press(name)
	b.press("Delete…")
	b.press("Delete limit")
	b.see("No limits yet.")
	wantStatus(t, gateway.Do(http.MethodGet, path, nil), http.StatusNotFound)
}

func TestSavingSettingsKeepsLimitsThatWereNotTouched(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		gateway.Put("/limits/"+name, rig.JSON{"concurrency": 1})
	}
	gateway.Patch("/queues/orders", rig.JSON{"limits": []string{"a"}, "expireAfterMs": 1234})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("settings?queue=orders")
	gateway.Patch("/queues/orders", rig.JSON{"limits": []string{"d", "c", "b", "a"}})
	b.fill("Concurrency", "3")
	b.press("Save settings")
	wantIn(t, gateway.Get("/queues/orders"), `"concurrency":3`, `"limits":["d","c","b","a"]`, `"expireAfterMs":1234`)

	b.click("e")
	b.expectRefusal(http.StatusBadRequest)
	b.press("Save settings")
	b.see("A queue can name at most 4 limits.")
	b.inspect("limits-settings")
	b.click("a")
	b.press("Save settings")
	wantIn(t, gateway.Get("/queues/orders"), `"limits":["b","c","d","e"]`)
}

func TestAWaitingQueueLeadsToItsLimitAndWhoIsUsingIt(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		release := make(chan struct{})
		receiver := rig.NewReceiver(t, rig.Hold(release))
		gateway := rig.Start(t, store)
		gateway.Put("/limits/openai", rig.JSON{
			"concurrency": 3, "perGroup": rig.JSON{"concurrency": 2, "rate": rig.JSON{"limit": 50, "perMs": 60_000}},
		})
		for _, name := range []string{"summaries", "translations"} {
			gateway.Patch("/queues/"+name, rig.JSON{"limits": []string{"openai"}})
			gateway.Put("/queues/"+name+"/targets/n8n", rig.JSON{"url": receiver.URL, "concurrency": 10})
		}
		gateway.PublishMany("summaries", 4, func(i int) rig.JSON { return rig.JSON{"data": i, "group": "<b>acme</b>"} })
		receiver.Take(2)
		gateway.PublishMany("translations", 2, func(i int) rig.JSON { return rig.JSON{"data": i, "group": "globex"} })
		receiver.Next()

		b := signedIn(t, gateway.URL, gateway.Token)
		b.see("Nothing is stuck")
		b.seeRow("Limited", "translations", "waits for openai")
		b.inspect("limited-overview")
		b.press("translations")
		b.see(`Limit "openai" has reached its cap of 3 at once.`, `"summaries" (2 running)`)
		b.inspect("limited-queue")
		b.tour("limited-", "limits")
		b.seeRow("Full", "openai", "summaries (2), translations (1)", "3 of 3")

		b.visit("queue?queue=translations")
		b.press("See the limit")
		b.seeRow("translations", "Waits for a place")
		b.seeRow("<b>acme</b>", "At its allowance", "2 of 50", "2 of 2")
		b.inspect("limited-limit")

		b.fill("Concurrency", "4")
		b.press("Save limit")
		receiver.Next()
		b.seeRow("globex", "2 of 2")
		close(release)
		b.see("Idle", "0 of 4")
	})
}

func TestLongNamesFitThePagesOfLimitsAndJobs(t *testing.T) {
	t.Parallel()
	long, longer := strings.Repeat("W", 200), strings.Repeat("W", 500)
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/limits/"+long, rig.JSON{"concurrency": 1, "perGroup": rig.JSON{"concurrency": 1}})
	gateway.Patch("/queues/"+long, rig.JSON{"limits": []string{long}})
	gateway.PublishMany(long, 2, func(i int) rig.JSON {
		return rig.JSON{
			"id": fmt.Sprint(i), "data": i, "group": longer, "then": long[1:],
			"job": rig.JSON{"id": longer, "total": 1e6},
		}
	})
	pull(gateway, long, 1)

	b := signedIn(t, gateway.URL, gateway.Token)
	inQueue := "?queue=" + long
	b.tour("long-limit-", "", "limits", "limit?name="+long, "queue"+inQueue, "settings"+inQueue, "messages"+inQueue,
		"message"+inQueue+"&id=1", "jobs"+inQueue, "job"+inQueue+"&id="+longer)
}
