//go:build n8n

package nodes_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

type result struct {
	State, ContentType, Omitted string
	Data                        json.RawMessage
}

// answered is a receipt, or the output of Get Result.
type answered struct {
	ID     string
	Result *result
}

// ask publishes a message, and waits for its result.
func (s *site) ask(data any) result {
	s.t.Helper()
	s.awaitConsumers(1)
	got := rig.As[answered](s.sluice.Post(s.path()+"/messages?waitMs=50000", rig.JSON{"data": data})).Result
	if got == nil || got.State != "done" {
		s.t.Fatalf("the result is %+v", got)
	}
	return *got
}

// set replaces each item with the object that an expression gives.
func set(object string) rig.JSON {
	return lab.Node("Set", "n8n-nodes-base.set", 3.4, rig.JSON{"mode": "raw", "jsonOutput": "={{ " + object + " }}"})
}

func resultCases(s *site) {
	triggerResultCases(s)
	ackResultCases(s)
	waitCases(s)

	s.run("Publish gives each item its group, priority and expiry, which reach the trigger", func(s *site) {
		out, receiver := s.out(), rig.NewReceiver(s.t, rig.Accept)
		s.feed([]rig.JSON{
			{"id": "plain"},
			{"id": "late", "expireAfter": 0.001},
			{"id": "urgent", "group": 7, "priority": " 10 ", "expiresAt": "2099-01-01T01:00:00+01:00"},
		}, s.action("publish", byID("group", "priority", "expiresAt", "expireAfter")))
		s.wantSettled("m", "ack", "")
		out.await("one message to expire", func(q rig.Queue) bool { return q.Dead == 1 })

		out.deploy(out.trigger(), work(receiver))
		type envelope struct {
			MessageID, Group string
			Priority         int
			ExpiresAt        int64
		}
		expiry := time.Date(2099, 1, 1, 0, 0, 0, 0, time.UTC).UnixMilli()
		for _, want := range []envelope{{"urgent", "7", 10, expiry}, {MessageID: "plain"}} {
			var got envelope
			if err := json.Unmarshal(receiver.Next().Body, &got); err != nil || got != want {
				s.t.Errorf("the trigger gave %+v (%v); want %+v", got, err, want)
			}
		}
	})

	s.run("a bad option names itself, and its item is not stored", func(s *site) {
		publish := s.action("publish", byID("priority", "expiresAt"),
			rig.JSON{"waitForResult": true, "maxWait": "={{ $json.maxWait }}"})
		publish["onError"] = "continueRegularOutput"
		workflow, _ := s.feed([]rig.JSON{
			{"id": "a", "priority": 1.5}, {"id": "b", "priority": 101}, {"id": "c", "expiresAt": "soon"},
			{"id": "d", "maxWait": -1},
		}, publish)
		got := outputs[struct{ Error string }](s, workflow, "publish")
		for i, name := range []string{"priority", "priority", "expiresAt", "maxWait"} {
			if !strings.Contains(got[i].Error, name) {
				s.t.Errorf("item %d gave %q, which does not name %s", i, got[i].Error, name)
			}
		}
		reply := s.sluice.Do(http.MethodGet, s.out().path(), nil)
		if reply.OK() && rig.As[rig.Queue](reply).Published > 0 {
			s.t.Errorf("the queue is %s", reply)
		}
	})

	s.run("Then brings the workflow's output to another queue", func(s *site) {
		out, reports := s.out(), s.at(s.queue+" reports")
		out.deploy(out.trigger(), set("{ price: 12 }"))
		s.feed([]rig.JSON{{"id": "a", "then": reports.queue}}, s.action("publish", byID("then")))
		type report struct {
			Data struct {
				MessageID string
				Result    result
			}
		}
		got := output[report](s, reports.deploy(reports.trigger()), "Trigger").Data
		if got.MessageID != "a" || string(got.Result.Data) != `{"price":12}` {
			s.t.Fatalf("the report is %+v", got)
		}
	})
}

func triggerResultCases(s *site) {
	for mode, want := range map[string]string{"": `{"n":1}`, "all": `[{"n":1},{"n":2}]`, "none": "null"} {
		s.run(fmt.Sprintf("with Result %q, the trigger answers %s", mode, want), func(s *site) {
			options := rig.JSON{}
			if mode != "" {
				options["result"] = mode
			}
			s.deploy(s.trigger(rig.JSON{"options": options}), split())
			if got := s.ask([]rig.JSON{{"n": 1}, {"n": 2}}); string(got.Data) != want {
				s.t.Fatalf("the result is %s", got.Data)
			}
		})
	}

	s.run("an output that is too large to keep is omitted, and its message is done", func(s *site) {
		s.deploy(s.trigger(), set("{ text: 'x'.repeat(5000000) }"))
		if got := s.ask(0); got.Omitted != "too_large" {
			s.t.Fatalf("the result is %.200v", got)
		}
	})

	s.run("a message is done though a proxy refuses its result", func(s *site) {
		s.connect(s.proxy(func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
			if r.ContentLength > 0 {
				http.Error(w, "too large", http.StatusRequestEntityTooLarge)
				return
			}
			gateway.ServeHTTP(w, r)
		}), rig.Token)
		s.deploy(s.trigger(), set("{ price: 12 }"))
		if got := s.ask(0); string(got.Data) != "null" {
			s.t.Fatalf("the result is %s", got.Data)
		}
	})
}

func ackResultCases(s *site) {
	const jsonType = "application/json"
	for _, c := range []struct {
		parameters        rig.JSON
		contentType, data string
	}{
		{rig.JSON{"resultFrom": "none"}, "", "null"},
		{rig.JSON{"resultFrom": "item"}, jsonType, `{"n":1}`},
		{rig.JSON{"resultFrom": "items"}, jsonType, `[{"n":1},{"n":2}]`},
		{rig.JSON{"resultFrom": "json", "resultJson": "9007199254740993"}, jsonType, "9007199254740993"},
		{
			rig.JSON{"resultFrom": "text", "resultText": "=é,{{ $json.n }}", "contentType": "text/csv"},
			"text/csv", `"é,1"`,
		},
	} {
		s.run(fmt.Sprint("Acknowledge gives the result from ", c.parameters["resultFrom"]), func(s *site) {
			s.deploy(s.trigger(), split(), s.action("ack", c.parameters), set("{ late: true }"))
			got := s.ask([]rig.JSON{{"n": 1}, {"n": 2}})
			if got.ContentType != c.contentType || string(got.Data) != c.data {
				s.t.Fatalf("the result is %s, of type %q", got.Data, got.ContentType)
			}
		})
	}
}

func waitCases(s *site) {
	wait := rig.JSON{"waitForResult": true}

	s.run("Publish waits through an outage, and gives each item its own result", func(s *site) {
		var calls atomic.Int32
		s.connect(s.proxy(func(w http.ResponseWriter, r *http.Request, gateway http.Handler) {
			if strings.HasSuffix(r.URL.Path, "/result") && calls.Add(1) <= 3 {
				http.Error(w, "no upstream", http.StatusBadGateway)
				return
			}
			gateway.ServeHTTP(w, r)
		}), rig.Token)
		out, items := s.out(), make([]rig.JSON, 12) // more than the node asks about at once
		for i := range items {
			items[i] = rig.JSON{"n": i}
		}
		out.deploy(out.trigger(rig.JSON{"maxConcurrentExecutions": 4}), set("{ twice: $json.data.n * 2 }"))
		workflow, _ := s.feed(items, s.action("publish", wait))
		got := outputs[answered](s, workflow, "publish")
		for i := range items {
			if string(got[i].Result.Data) != fmt.Sprintf(`{"twice":%d}`, 2*i) {
				s.t.Errorf("item %d got %s", i, got[i].Result.Data)
			}
		}
	})

	s.run("a dead message fails the node that waits for it, with the reason", func(s *site) {
		out := s.out()
		s.sluice.Patch(out.path(), rig.JSON{"retry": rig.JSON{"maxAttempts": 1}})
		out.deploy(out.trigger(), stop("out of stock"))
		s.feed([]rig.JSON{{}}, s.action("publish", wait))
		s.wantSettled("m", "fail", "out of stock")
	})

	s.run("a wait that runs out fails the node, and cancels nothing", func(s *site) {
		s.feed([]rig.JSON{{}}, s.action("publish", wait, rig.JSON{"maxWait": 0.2}))
		s.wantSettled("m", "fail", "had not ended after 0.2 s")
		s.out().wantQueue("its message", func(q rig.Queue) bool { return q.Ready == 1 })
	})

	s.run("Never Error on Result outputs a dead result, and none if time runs out", func(s *site) {
		options := byID("expiresAt")
		options["options"].(rig.JSON)["neverError"] = true
		workflow, _ := s.feed([]rig.JSON{{"id": "late", "expiresAt": "2020-01-01"}, {"id": "waiting"}},
			s.action("publish", wait, options, rig.JSON{"maxWait": 0.2}))
		got := outputs[answered](s, workflow, "publish")
		if got[0].Result == nil || got[0].Result.State != "dead" || got[1].Result != nil {
			s.t.Fatalf("the node gave %+v", got)
		}
	})

	s.run("Get Result gives null at once for a message that waits, or waits for it", func(s *site) {
		out := s.out()
		message := rig.JSON{"queue": named(out.queue), "messageId": "={{ $json.id }}"}
		look, receiver := s.action("getResult", message), rig.NewReceiver(s.t, rig.Accept)
		look["name"] = "look"
		workflow, _ := s.feed([]rig.JSON{{"id": "a/b", "keepResult": true}}, s.action("publish", byID("keepResult")),
			look, work(receiver), s.action("getResult", message, wait, rig.JSON{"messageId": "a/b"}))
		if first := string(receiver.Next().Body); !strings.Contains(first, `"result":null`) {
			s.t.Fatalf("the first look gave %s", first)
		}
		out.deploy(out.trigger(), set("{ price: 12 }"))
		if got := output[answered](s, workflow, "getResult"); string(got.Result.Data) != `{"price":12}` {
			s.t.Fatalf("the node gave %+v", got.Result)
		}
	})
}
