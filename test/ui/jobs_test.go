package ui_test

import (
	"fmt"
	"net/http"
	"testing"

	"sluice/test/rig"
)

type lease struct{ ID, LeaseURL string }

func pull(gateway *rig.Gateway, queue string, count int) []lease {
	reply := gateway.Post("/queues/"+queue+"/consume", rig.JSON{
		"count": count, "prefetch": count, "visibilityTimeoutMs": 3_600_000,
	})
	return rig.As[struct{ Messages []lease }](reply).Messages
}

// seeTiles waits until the page's large numbers read so.
func (b *tab) seeTiles(want string) {
	b.t.Helper()
	b.await("the tiles to read "+want, `(want) => want === [...document.querySelectorAll('.tiles > *')]
		.map((tile) => tile.textContent).join(', ')`, want)
}

func TestAJobShowsItsProgressAndCanBeClosed(t *testing.T) {
	const id = "<i>crawl</i> 7/?&"
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store)
		gateway.Patch("/queues/pages", oneAttempt)
		gateway.PublishMany("pages", 5, func(i int) rig.JSON {
			return rig.JSON{
				"id": fmt.Sprint("page-", i), "data": i, "then": "reports", "job": rig.JSON{"id": id, "total": 8},
			}
		})
		gateway.Publish("pages", rig.JSON{"id": "outsider", "data": 1, "delayMs": 1e9})

		b := signedIn(t, gateway.URL, gateway.Token)
		b.press("pages")
		b.press("Jobs")
		b.press(id)
		b.see("0 of 8 have ended.", "reports (not created yet)")
		gateway.Delete("/queues/pages/messages/page-4")
		leases := pull(gateway, "pages", 4)
		gateway.Post(leases[0].LeaseURL+"/ack", nil)
		gateway.Post(leases[1].LeaseURL+"/ack", nil)
		gateway.Post(leases[2].LeaseURL+"/fail", nil)
		b.seeTiles("Done 2, Dead 1, Deleted 1, Waiting or running 1, Not yet published 3, Total 8")
		b.inspect("open-job")

		b.press("Dead messages")
		b.seeRow(leases[2].ID, id)
		b.press("Jobs")
		b.seeRow("Open", id)
		b.inspect("open-jobs")
		b.fill("A job's id", id)
		b.press("Open")
		b.press("All its messages")
		b.see("page-0", "page-3")
		b.wantAbsent("outsider")

		b.press(id)
		b.press("Close job…")
		b.see("reported with 3 messages missing")
		b.press("Close job")
		b.see("The job is closed")
		b.wantAbsent("Close job…")
		gateway.Post(leases[3].LeaseURL+"/ack", nil)
		b.see("The job has been reported.")
		b.seeTiles("Done 3, Dead 1, Deleted 1, Waiting or running 0, Missing 3, Total 8")
		b.inspect("finished-job")
		b.press("reports")
		b.press("Messages")
		b.enter("tbody .name")
		b.see(`"type": "job.finished"`, `"missing": 3`)
	})
}

func TestAJobThatFilledUpOrIsUnknownIsNotClosed(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	member := rig.JSON{"data": 1, "then": "reports", "job": rig.JSON{"id": "pair", "total": 2}}
	gateway.Publish("pages", member)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("job?queue=pages&id=pair")
	b.press("Close job…")
	gateway.Publish("pages", member)
	b.expectRefusal(http.StatusConflict)
	b.press("Close job")
	b.see("nothing to close")

	b.visit("settings?queue=pages")
	b.press("Delete queue…")
	b.see("Its 1 open job will be reported")

	b.expectRefusal(http.StatusNotFound)
	b.visit("job?queue=pages&id=unknown")
	b.see("unknown")
}
