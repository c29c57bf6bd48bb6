package ui_test

import (
	"net/http"
	"reflect"
	"testing"

	"sluice/test/rig"
)

func TestAMessageIsPublishedWithItsOptionsAndKeepsThemWhenEdited(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.Publish("pages", rig.JSON{"id": "other", "data": 1, "group": "globex"})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("publish?queue=pages")
	for _, section := range []string{"Id, key and time", "Group, priority and expiry", "Result and job"} {
		b.click(section)
	}
	b.fill("Id", "m")
	b.fill("Group", " <b>acme</b> ")
	b.fill("Priority", "101")
	b.fill("Expire after", "90")
	b.fill("Job", "crawl")
	b.fill("Messages in the job", "2")
	b.inspect("options-publish")
	b.refused("Publish message", "Priority", "100")
	b.fill("Priority", "-7")
	b.refused("Publish message", "Then report to queue", "A job needs then")
	b.fill("Then report to queue", "reports")
	b.press("Publish message")
	b.see("<b>acme</b>", "-7", "crawl, of 2 messages", "Kept once it has ended")
	b.inspect("options-message")

	b.press("Edit")
	b.fill("Data", `"edited"`)
	b.press("Save")
	message := gateway.Get("/queues/pages/messages/m")
	wantIn(t, message, `"edited"`, `acme`, `"priority":-7`, `"then":"reports"`, `"id":"crawl"`)
	times := rig.As[struct{ AvailableAt, ExpiresAt int64 }](message)
	if times.ExpiresAt-times.AvailableAt != 90*60_000 {
		t.Errorf("the edit changed the expiry: %s", message)
	}

	b.press("<b>acme</b>")
	b.seeRow("Group <b>acme</b>", "Priority -7", "Job crawl", "Expires in")
	b.wantAbsent("globex")
	b.inspect("options-messages")
	b.fill("Group", "globex")
	b.press("Search")
	b.press("Purge all matches…")
	b.press("Purge")
	b.see("Purged 1 message.")
	gateway.Get("/queues/pages/messages/m")
}

func TestAnExpiredMessageIsTooLateUntilItIsReplayed(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/codes", nil)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("publish?queue=codes")
	b.click("Group, priority and expiry")
	b.fill("Or expire at", "2020-01-01T12:00")
	b.fill("Expire after", "5")
	b.refused("Publish message", "Or expire at", "not both")
	b.fill("Expire after", "")
	b.press("Publish message")
	b.see("Too late", "It stays until it is replayed")
	b.inspect("late-message")
	b.press("Replay")
	b.see("Ready")
	if q := gateway.Queue("codes"); q.Ready != 1 {
		t.Errorf("the replay left %+v", q)
	}
}

func TestAResultIsShownAsTextAndDownloadedWhole(t *testing.T) {
	t.Parallel()
	const page = `<h1>Thanks</h1><img src=x id=planted></pre><script>document.title = 'ran'</script>`
	bodies := map[string]string{"page": page, "picture": "\x89PNG\x00\xff"}
	receiver := rig.NewReceiver(t, func(push rig.Push) rig.Answer {
		return rig.Answer{
			Status: http.StatusCreated, Header: http.Header{"Content-Type": {"text/html"}},
			Body: bodies[push.MessageID],
		}
	})
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/forms/targets/n8n", rig.JSON{"url": receiver.URL})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("publish?queue=forms")
	b.click("Id, key and time")
	b.fill("Id", "page")
	b.click("Result and job")
	b.fill("Result", "Kept")
	b.press("Publish message")
	b.see(page, "201", "text/html")
	b.await("no planted element", `() => !document.getElementById('planted') && document.title !== 'ran'`)
	b.inspect("result-message")

	gateway.Patch("/queues/forms", rig.JSON{"history": rig.JSON{"count": 0}})
	gateway.Publish("forms", rig.JSON{"id": "picture", "data": 1, "keepResult": true})
	b.visit("message?queue=forms&id=picture")
	b.see("the history does not have it", "The body is not text")

	for id, body := range bodies {
		got := gateway.Get("/ui/result?queue=forms&id=" + id)
		if string(got.Body) != body || got.Header.Get("Content-Type") != "application/octet-stream" {
			t.Errorf("the download of %s is %s with %v", id, got, got.Header)
		}
	}
}

func TestASchedulesOptionsAreSetKeptAndCleared(t *testing.T) {
	t.Parallel()
	const path = "/queues/reports/schedules/daily"
	gateway := rig.Start(t, rig.Embedded)
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-schedule?queue=reports")
	b.fill("Name", "daily")
	b.click("Group, priority and expiry")
	b.click("Result and report")
	options := map[string]string{"Group": "acme", "Priority": "-5", "Expire after": "2", "Then report to queue": "sent"}
	for label, value := range options {
		b.fill(label, value)
	}
	b.fill("Result", "Kept")
	b.press("Add schedule")
	b.inspect("options-schedule")
	want := gateway.Get(path)
	wantIn(t, want, `"group":"acme"`, `"priority":-5`, `"expireAfterMs":120000`, `"keepResult":true`, `"then":"sent"`)

	b.press("Pause")
	b.press("Save schedule")
	b.press("Resume")
	if got := gateway.Get(path); !reflect.DeepEqual(rig.As[rig.JSON](got), rig.As[rig.JSON](want)) {
		t.Errorf("saving gave %s, want %s", got, want)
	}

	for label := range options {
		b.fill(label, "")
	}
	b.press("Save schedule")
	got := rig.As[rig.JSON](gateway.Get(path))
	if got["group"] != nil || got["priority"] != nil || got["expireAfterMs"] != nil || got["then"] != nil {
		t.Errorf("clearing left %v", got)
	}
}

func TestASourceGetsAGroupAPriorityAndTheWorkflowsAnswer(t *testing.T) {
	t.Parallel()
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
		return rig.Answer{Status: http.StatusCreated, Body: "thanks"}
	})
	gateway := rig.Start(t, rig.Embedded)
	gateway.Put("/queues/forms/targets/n8n", rig.JSON{"url": receiver.URL})
	b := signedIn(t, gateway.URL, gateway.Token)
	b.visit("new-source")
	b.fill("Name", "contact")
	b.fill("Copy to queue", "forms")
	b.click("Group and priority")
	b.fill("Group", "body.account")
	b.fill("Priority", "body.plan ==")
	b.click("Reply")
	b.fill("Answer the provider with", "The workflow's own answer")
	b.fill("Wait for it", "20")
	b.refused("Add source", "Priority", "Invalid expression")
	b.wantValue("Wait for it", "20") // whose section stays unfolded
	b.fill("Priority", `body.plan == "pro" ? 42 : 0`)
	const request = `{"account": "acme", "plan": "pro"}`
	b.fill("Sample body", request)
	b.see("Group\nacme", "Priority\n42")
	b.inspect("options-source")
	b.press("Add source")
	b.fill("Key", "body.account")
	b.press("Save source")
	wantIn(t, gateway.Get("/sources/contact"), `"reply":"result"`, `"waitMs":20000`)
	caller := sender(gateway, "Content-Type", "application/json")
	if reply := caller.Post(b.copied(), request); reply.String() != "201 thanks" {
		t.Errorf("the caller got %s", reply)
	}

	b.fill("Answer the provider with", "The usual reply")
	b.press("Save source")
	if saved := rig.As[rig.JSON](gateway.Get("/sources/contact")); saved["reply"] != nil || saved["waitMs"] != nil {
		t.Errorf("the usual reply left %v", saved)
	}
}
