package ui_test

import (
	"fmt"
	"testing"

	"github.com/chromedp/chromedp"

	"sluice/test/rig"
)

func TestTheOverviewStaysLiveWithoutLosingWhatIsTypedOrTicked(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	for i := range 60 {
		gateway.Put(fmt.Sprintf("/queues/idle-%02d", i), nil)
	}
	b := signedIn(t, gateway.URL, gateway.Token)
	b.see("Nothing is stuck", "1 to 50 of 60")
	b.press("Next")
	b.see("idle-59")
	b.press("Previous")

	gateway.Publish("zebra", rig.JSON{"id": "first", "data": 1})
	b.see("1 queue needs attention", "No target or subscriber takes from this queue.")
	b.await("trouble to sort first", `() => document.querySelector('tbody .name').innerText === 'zebra'`)

	b.await("/ to go to the filter",
		`() => !document.body.dispatchEvent(new KeyboardEvent('keydown', { key: '/', bubbles: true, `+
			`cancelable: true }))`)
	b.do(chromedp.KeyEvent("ZEB"))
	b.await("one row", `() => document.querySelectorAll('tbody tr').length === 1 && location.search === '?q=ZEB'`)
	gateway.Publish("zebra", rig.JSON{"data": 2})
	b.see("2 ready")
	b.await("the filter to keep its text and focus", `() => document.activeElement.value === 'ZEB'`)

	b.visit("messages?queue=zebra")
	b.click("Select first")
	gateway.Publish("zebra", rig.JSON{"data": 3})
	b.see("Ready 3", "1 selected")
	b.await("the tick to stay", `() => document.querySelector('[value=first]').checked`)

	b.press("Pause queue")
	b.press("Sluice")
	b.press("Resume")
	b.see("Resumed zebra.")
	if gateway.Queue("zebra").Waiting.Reason != "no_consumer" {
		t.Errorf("the queue waits for %+v", gateway.Queue("zebra").Waiting)
	}
}

func TestARefreshGivesWayToAPreviewAndToAForm(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/reports/schedules/daily", rig.JSON{"cron": "0 9 * * *", "data": 1})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("schedule?queue=reports&name=daily")

	b.await("previews to be slower than refreshes", `() => {
		const real = fetch;
		window.fetch = async (url, { method, body, headers }) => {
			if (method === 'POST') await new Promise((resolve) => setTimeout(resolve, 3000));
			return real(url, { method, body, headers });
		};
		return true;
	}`)
	b.fill("Cron expression", "30 4 29 2 *")
	b.see("29 Feb")

	b.await("a refresh to be called off by a form that is sent during it", `() => {
		window.fetch = async (_, { signal }) => {
			document.querySelector('[data-preview]').dispatchEvent(new Event('submit', { bubbles: true }));
			window.calledOff = signal.aborted;
			throw signal.reason;
		};
		return window.calledOff === true;
	}`)
}
