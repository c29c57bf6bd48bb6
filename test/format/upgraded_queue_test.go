package format_test

import (
	"context"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"sluice/test/rig"
)

func wantIn(t *testing.T, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(got, part) {
			t.Errorf("%q is missing from %.2000s", part, got)
		}
	}
}

func TestAQueueOfTheReleaseTakesLimitsGroupsExpiryResultsAndJobs(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.StartProgram(t, rig.Release(t), store)
		for _, id := range []string{"running", "waiting"} {
			gateway.Publish("orders", rig.JSON{"id": id, "key": "ada", "data": id})
		}
		running := pathOf(t, pull(t, gateway, "orders", "running"))
		gateway.Post(running+"/extend", rig.JSON{"leaseMs": 0})
		gateway.RestartProgram([]string{rig.Binary(t)})

		gateway.Put("/limits/api", rig.JSON{"concurrency": 1, "perGroup": rig.JSON{"concurrency": 1}})
		gateway.Patch("/queues/orders", rig.JSON{"limits": []string{"api"}, "expireAfterMs": forYears})
		job := rig.JSON{"id": "j", "total": 2}
		gateway.Publish("orders", rig.JSON{"id": "late", "data": 1, "expireAfterMs": 1, "job": job, "then": "reports"})
		gateway.Publish("orders", rig.JSON{
			"id": "urgent", "data": 1, "group": "acme", "priority": 5, "job": job, "then": "reports",
		})
		gateway.AwaitQueue("orders", "the expiry", func(q rig.Queue) bool { return q.Dead == 1 })
		// The lease that the release gave has the one place.
		wantIn(t, gateway.Post("/queues/orders/consume", nil).String(), `"messages":[]`)

		gateway.Post(running+"/ack", nil)
		gateway.Post(pull(t, gateway, "orders", "urgent")+"/ack", `{"answer":42}`)
		gateway.Post(pull(t, gateway, "orders", "waiting")+"/ack", nil)
		wantIn(t, gateway.Get("/queues/orders/messages/urgent/result").String(), `"data":{"answer":42}`)
		receiver := rig.NewReceiver(t, rig.Accept)
		gateway.Put("/queues/reports/targets/t", rig.JSON{"url": receiver.URL})
		wantIn(t, string(receiver.Next().Data), `"total":2,"done":1,"dead":1`)

		gateway.Stop()
		checked := gateway.Run("check")
		if checked.Code != 0 {
			t.Errorf("the check ended with %+v", checked)
		}
	})
}

// A call is made on the path of a queue.
type call struct {
	method, path string
	body         any
}

func publishWith(options rig.JSON) call {
	options["data"] = 1
	return call{http.MethodPost, "/messages", options}
}

// firstUses each upgrade a queue. They need the limit "api".
var firstUses = map[string]call{
	"limits":       {http.MethodPatch, "", rig.JSON{"limits": []string{"api"}}},
	"queue-expiry": {http.MethodPatch, "", rig.JSON{"expireAfterMs": forYears}},
	"schedule":     {http.MethodPut, "/schedules/s", rig.JSON{"every": "P1Y", "startAt": 4102444800000, "group": "g"}},
	"group":        publishWith(rig.JSON{"group": "acme"}),
	"priority":     publishWith(rig.JSON{"priority": 1}),
	"expiry":       publishWith(rig.JSON{"expireAfterMs": forYears}),
	"result":       publishWith(rig.JSON{"keepResult": true}),
	"then":         publishWith(rig.JSON{"then": "plain"}),
	"job":          publishWith(rig.JSON{"then": "plain", "job": rig.JSON{"id": "j", "total": 2}}),
}

func (c call) on(gateway *rig.Gateway, queue string) rig.Reply {
	return gateway.Do(c.method, "/queues/"+queue+c.path, c.body)
}

func (c call) mustSucceed(t *testing.T, gateway *rig.Gateway, queue string) {
	t.Helper()
	reply := c.on(gateway, queue)
	if !reply.OK() {
		t.Fatalf("%+v gave %s", c, reply)
	}
}

// The release refuses the whole of an embedded store: see TestTheReleaseRefusesAConvertedFileAndChangesNothing.
func TestTheReleaseFailsOnAnUpgradedQueueChangesNothingAndServesTheOthers(t *testing.T) {
	t.Parallel()
	gateways := startPair(t)
	old, current := gateways[0], gateways[1]
	current.Put("/limits/api", rig.JSON{"concurrency": 5})
	current.Patch("/queues/plain", rig.JSON{"concurrency": 5})

	// These share their trips to the store with the calls that fail.
	ctx, stop := context.WithCancel(t.Context())
	var busy sync.WaitGroup
	defer busy.Wait()
	defer stop()
	busy.Go(func() {
		for ctx.Err() == nil {
			reply, err := old.Try(http.MethodPost, "/queues/busy/messages", rig.JSON{"data": 1})
			if err != nil || !reply.OK() {
				t.Errorf("a publish to a plain queue gave %s, %v", reply, err)
				return
			}
		}
	})

	for name, use := range firstUses {
		old.Publish(name, rig.JSON{"id": "leased", "data": 1})
		lease := pathOf(t, pull(t, old, name, "leased"))
		old.Post(lease+"/extend", rig.JSON{"leaseMs": 0})
		old.Publish(name, rig.JSON{"id": "a", "data": 1})
		use.mustSucceed(t, current, name)
		state := func() string {
			return current.Get("/queues/"+name+"/messages").String() + current.Get("/queues/"+name+"/targets").String()
		}
		before := state()

		replies := map[string]rig.Reply{"ack": old.Do(http.MethodPost, lease+"/ack", nil)}
		for _, c := range []call{
			publishWith(rig.JSON{}),
			{http.MethodPost, "/consume", nil},
			{http.MethodPatch, "", rig.JSON{"paused": true}},
			{http.MethodPut, "/targets/t", rig.JSON{"url": rig.NewReceiver(t, rig.Accept).URL}},
			{http.MethodDelete, "/messages/a", nil},
			{http.MethodPost, "/purge", nil},
			{http.MethodGet, "/messages", nil},
			{http.MethodDelete, "", nil},
		} {
			replies[c.method+" "+c.path] = c.on(old, name)
		}
		for what, reply := range replies {
			if reply.Status != http.StatusServiceUnavailable {
				t.Errorf("after a first use of %s, the release answered %q with %.100s", name, what, reply)
			}
		}
		after := state()
		if after != before {
			t.Errorf("the release changed queue %s from %s to %s", name, before, after)
		}
		current.Post(lease+"/ack", nil)
	}

	stop()
	busy.Wait()

	old.Patch("/queues/plain", rig.JSON{"concurrency": 4})
	old.Publish("plain", rig.JSON{"id": "a", "data": 1})
	old.Post(pull(t, old, "plain", "a")+"/ack", nil)
	wantIn(t, old.Get("/queues").String(), `"queue":"group"`)
	old.Get("/health/ready")
	backup := string(old.Get("/export").Body)
	if !strings.Contains(backup, `{"failure":`) {
		t.Errorf("the release made a backup of queues that it cannot read: %.2000s", backup)
	}
	checked := current.Run("check")
	if checked.Code != 0 {
		t.Errorf("the check ended with %+v", checked)
	}
}

func TestTheReleaseRestoresANewBackupWholeOrNotAtAll(t *testing.T) {
	t.Parallel()
	old := rig.StartProgram(t, rig.Release(t), rig.Embedded)
	restoreInRelease := func(from *rig.Gateway) (output string, err error) {
		path := filepath.Join(t.TempDir(), "backup.jsonl")
		must(t, os.WriteFile(path, from.Get("/export").Body, 0o600))
		command := exec.CommandContext(t.Context(), rig.Release(t)[0], "restore", path)
		command.Env = []string{"SLUICE_URL=" + old.URL, "API_TOKEN=" + rig.Token}
		text, err := command.CombinedOutput()
		return string(text), err
	}
	current := rig.Start(t, rig.Embedded)
	current.Publish("plain", rig.JSON{"id": "a", "data": 1})
	wantRefused := func(what string) {
		output, err := restoreInRelease(current)
		if err == nil || !strings.Contains(output, "nothing was restored") {
			t.Errorf("with %s, the release's restore ended with %v: %s", what, err, output)
		}
		wantIn(t, old.Get("/queues").String(), `"queues":[]`)
	}

	current.Put("/limits/api", rig.JSON{})
	wantRefused("a limit")
	current.Delete("/limits/api")
	for name, use := range firstUses {
		if name != "limits" {
			use.mustSucceed(t, current, name)
			wantRefused(name)
			current.Delete("/queues/" + name)
		}
	}
	current.Post("/queues/plain/purge", nil) // the deleted job has reported
	current.Publish("plain", rig.JSON{"id": "b", "data": 1})
	for field, value := range map[string]string{"group": "body.tenant", "priority": "1", "reply": "result"} {
		current.Put("/sources/s", rig.JSON{"routes": []rig.JSON{{"queue": "plain"}}, field: value})
		wantRefused("a source's " + field)
	}
	current.Delete("/sources/s")

	output, err := restoreInRelease(current)
	if err != nil {
		t.Fatalf("a backup that uses nothing new was refused: %s", output)
	}
	pull(t, old, "plain", "b")
}
