//go:build n8n

package nodes_test

import (
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

// deadline is when a message's lease ends.
func (s *site) deadline(id string) time.Time {
	s.t.Helper()
	return time.UnixMilli(rig.As[struct{ VisibleAt int64 }](s.sluice.Get(s.path() + "/messages/" + id)).VisibleAt)
}

// pushTo deploys a workflow that starts with a Webhook node, and makes it the queue's target.
func (s *site) pushTo(format string, nodes ...rig.JSON) (workflow string) {
	s.t.Helper()
	path := rand.Text()
	webhook := lab.Node("Webhook", "n8n-nodes-base.webhook", 2.1, rig.JSON{"path": path, "httpMethod": "POST"})
	workflow = s.deploy(append([]rig.JSON{webhook}, nodes...)...)
	s.sluice.Put(s.path()+"/targets/n8n", rig.JSON{"url": s.n8n.WebhookURL(path), "ack": "later", "format": format})
	return workflow
}

func operationCases(s *site) {
	s.run("Acknowledge finds its lease behind items that have lost it, and settles it once", func(s *site) {
		receiver := rig.NewReceiver(s.t, rig.Accept)
		s.deploy(s.trigger(), split(), s.action("ack"), work(receiver))
		s.sluice.Publish(s.queue, rig.JSON{"id": "m", "data": []rig.JSON{{"n": 1}, {"leaseUrl": "not this one"}}})
		for _, push := range receiver.Take(2) {
			if !strings.Contains(string(push.Body), `"settled":true`) {
				s.t.Errorf("the node gave %s", push.Body)
			}
		}
		s.wantSettled("m", "ack", "")
	})

	s.run("Fail spends an attempt, though the run succeeds", func(s *site) {
		workflow := s.deploy(s.trigger(), s.action("fail", rig.JSON{"reason": "card declined"}))
		s.publish("m")
		s.n8n.AwaitExecutions(workflow, "success", 1)
		if m := s.wantSettled("m", "fail", "card declined"); m.State != "delayed" {
			s.t.Fatalf("the message is %s", m.State)
		}
	})

	s.run("Requeue puts the message back with new data and a delay", func(s *site) {
		workflow := s.deploy(s.trigger(),
			s.action("requeue", rig.JSON{
				"dataFrom": "json", "json": "={{ { page: $json.data.n + 1 } }}", "delay": 3600,
			}))
		s.publish("m")
		s.n8n.AwaitExecutions(workflow, "success", 1)
		if m := s.sluice.Message(s.queue, "m"); m.State != "delayed" || string(m.Data) != `{"page":1}` {
			s.t.Fatalf("the message is %+v with %s", m, m.Data)
		}
	})

	s.run("Extend sets the lease's deadline", func(s *site) {
		receiver, release := s.held()
		s.deploy(s.trigger(), s.action("extend", rig.JSON{"timeNeeded": 7200}), work(receiver))
		s.publish("m")
		receiver.Next()
		if left := time.Until(s.deadline("m")); left < time.Hour || left > 2*time.Hour {
			s.t.Fatalf("the lease has %v left", left)
		}
		close(release)
		s.wantSettled("m", "ack", "")
	})

	s.run("Delete Message removes a waiting message by id, and the run's own by default", func(s *site) {
		own := s.action("delete")
		own["name"] = "own"
		s.sluice.Publish(s.queue, rig.JSON{"id": "42", "data": 0, "delayMs": 3_600_000})
		s.deploy(s.trigger(), s.action("delete", rig.JSON{"messageId": "={{ 42 }}"}), own, stop("after both"))
		s.publish("m")
		s.wantSettled("m", "ack", "")
		s.wantQueue("nothing left", func(q rig.Queue) bool { return q.Ready+q.Delayed+q.Unacked == 0 })
	})

	s.run("an id expression that finds nothing does not stand for the run's own message", func(s *site) {
		s.deploy(s.trigger(), s.action("delete", rig.JSON{"messageId": "={{ $json.data.missing }}"}))
		s.publish("m")
		s.wantSettled("m", "fail", "gave nothing for this item")
	})

	for _, format := range []string{"envelope", "raw"} {
		s.run("Get Message and Acknowledge default to a push in format "+format, func(s *site) {
			workflow := s.pushTo(format, s.action("get"), s.action("ack"))
			s.sluice.Publish(s.queue, rig.JSON{
				"id": "100% é/x", "data": rig.JSON{"queue": "other", "messageId": "other", "leaseUrl": "other"},
			})
			s.wantSettled("100% é/x", "ack", "")
			if m := output[rig.Message](s, workflow, "get"); m.ID != "100% é/x" || m.State != "unacked" {
				s.t.Fatalf("Get Message gave %+v", m)
			}
		})
	}

	s.run("with no trigger of Sluice's, as in a sub-workflow, the input item names the lease", func(s *site) {
		s.publish("m")
		leased := rig.As[struct{ Messages []json.RawMessage }](s.sluice.Post(s.path()+"/consume",
			rig.JSON{"visibilityTimeoutMs": 3_600_000}))
		item := lab.Node("Item", "n8n-nodes-base.set", 3.4, rig.JSON{
			"mode": "raw", "jsonOutput": string(leased.Messages[0]),
		})
		s.testRun(byHand(), item, s.action("ack"))
		s.wantSettled("m", "ack", "")
	})

	s.run("a lease is settled at the credential's address, whatever its URL says", func(s *site) {
		stranger := rig.NewReceiver(s.t, rig.Accept)
		moved := fmt.Sprintf("={{ $json.leaseUrl.replace(%q, %q) }}", s.sluice.URL, stranger.URL)
		s.deploy(s.trigger(), s.action("fail", rig.JSON{"reason": "by token", "options": rig.JSON{"leaseUrl": moved}}))
		s.publish("m")
		s.wantSettled("m", "fail", "by token")
		if pushes := stranger.Pushes(); len(pushes) != 0 {
			s.t.Fatalf("the URL's own origin got %+v", pushes)
		}
	})
}

// feed runs a Publish node on some items, and gives the workflow and the queue that it publishes to.
func (s *site) feed(items []rig.JSON, publish rig.JSON, after ...rig.JSON) (workflow, out string) {
	out = s.out().queue
	publish["parameters"].(rig.JSON)["queue"] = named(out)
	workflow = s.deploy(append([]rig.JSON{s.trigger(), split(), publish}, after...)...)
	s.sluice.Publish(s.queue, rig.JSON{"id": "m", "data": items})
	return workflow, out
}

// out is the site of the queue that feed publishes to.
func (s *site) out() *site { return s.at(s.queue + " out") }

func (s *site) at(queue string) *site {
	other := *s
	other.queue = queue
	return &other
}

// byID has a Publish node take the message's id, and some more options, from each item.
func byID(more ...string) rig.JSON {
	options := rig.JSON{"messageId": "={{ $json.id }}"}
	for _, name := range more {
		options[name] = "={{ $json." + name + " }}"
	}
	return rig.JSON{"options": options}
}

func publishCases(s *site) {
	s.run("Publish sends 1,200 items as two batches, in order", func(s *site) {
		calls := s.countCalls("/batch")
		items := make([]rig.JSON, 1200)
		for i := range items {
			items[i] = rig.JSON{"n": i}
		}
		_, out := s.feed(items, s.action("publish"))
		s.wantSettled("m", "ack", "")
		rig.Await(s.t, "the proxy to count its answers", func() (int32, bool) {
			return calls.Load(), calls.Load() >= 2
		})
		if ready := s.sluice.Queue(out).Ready; ready != 1200 || calls.Load() != 2 {
			s.t.Fatalf("%d messages in %d calls", ready, calls.Load())
		}
		for i, m := range s.messages(out) {
			if string(m.Data) != fmt.Sprintf(`{"n":%d}`, i) {
				s.t.Fatalf("message %d is %s", i, m.Data)
			}
		}
	})

	s.run("Publish follows id, key, delay, upsert and on conflict for each item", func(s *site) {
		_, out := s.feed([]rig.JSON{
			{"id": 1, "text": "first", "onConflict": "error"},
			{"id": 1, "text": "skipped", "onConflict": "skip"},
			{"id": 2, "text": "replaced", "onConflict": "error", "key": 7},
			{"id": 2, "text": `"second"`, "onConflict": "error", "key": 7, "upsert": true, "delay": "3600"},
		},
			s.action("publish", byID("key", "delay", "upsert", "onConflict"), rig.JSON{
				"dataFrom": "text", "text": "={{ $json.text }}",
			}))
		s.wantSettled("m", "ack", "")
		first, second := s.sluice.Message(out, "1"), s.sluice.Message(out, "2")
		if string(first.Data) != `"first"` || first.State != "ready" || string(second.Data) != `"\"second\""` ||
			second.State != "delayed" || second.Key != "7" {
			s.t.Fatalf("stored %+v with %s, and %+v with %s", first, first.Data, second, second.Data)
		}
	})

	s.run("a conflict fails the node with Sluice's words", func(s *site) {
		s.feed([]rig.JSON{{"id": "a"}, {"id": "a"}}, s.action("publish", byID()))
		s.wantSettled("m", "fail", "publish: Message 'a' already exists")
	})

	s.run("under Retry On Fail, the items that were stored are not stored again", func(s *site) {
		publish := s.action("publish", rig.JSON{"dataFrom": "json", "json": "={{ $json.n }}"},
			rig.JSON{"options": rig.JSON{"key": "={{ $json.key }}"}})
		publish["retryOnFail"], publish["maxTries"], publish["waitBetweenTries"] = true, 3, 1
		_, out := s.feed([]rig.JSON{{"n": 1}, {"n": 1}, {"n": 2, "key": strings.Repeat("k", 501)}}, publish)
		s.wantSettled("m", "fail", "at most 500 characters")
		if stored := s.sluice.Queue(out).Ready; stored != 2 {
			s.t.Fatalf("%d messages were stored", stored)
		}
	})

	s.run("with continue on fail, each result stays paired with its item", func(s *site) {
		receiver := rig.NewReceiver(s.t, rig.Accept)
		publish := s.action("publish", byID(), rig.JSON{"dataFrom": "json", "json": "={{ $json.json }}"})
		publish["onError"] = "continueRegularOutput"
		report := work(receiver)
		report["parameters"].(rig.JSON)["jsonBody"] = `={{ JSON.stringify({ key: $('Split').item.json.name, ` +
			`data: $json.error ?? $json.state }) }}`
		_, out := s.feed([]rig.JSON{
			{"name": "good", "id": "a", "json": "9007199254740993"},
			{"name": "broken", "id": "b", "json": "{"},
			{"name": "twin", "id": "a", "json": "1"},
			{"name": "last", "id": "c", "json": "null"},
		}, publish, report)
		want := map[string]string{
			"good": "ready", "broken": "not valid JSON", "twin": "already exists", "last": "ready",
		}
		for _, push := range receiver.Take(4) {
			if says, ok := want[push.Key]; !ok || !strings.Contains(string(push.Data), says) {
				s.t.Errorf("item %q gave %s", push.Key, push.Data)
			}
			delete(want, push.Key)
		}
		if data := s.sluice.Message(out, "a").Data; string(data) != "9007199254740993" {
			s.t.Errorf("the JSON was stored as %s", data)
		}
	})
}
