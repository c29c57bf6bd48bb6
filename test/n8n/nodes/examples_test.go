//go:build n8n

package nodes_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

const secretHeader, secret = "X-Secret", "for-tests-only"

// example publishes a workflow from the package as it is, but for choosing its credentials.
func (s *site) example(name string) string {
	s.t.Helper()
	return s.n8n.Deploy(s.readExample(name))
}

func (s *site) readExample(name string) lab.Workflow {
	s.t.Helper()
	var workflow lab.Workflow
	text, err := os.ReadFile(filepath.Join(s.unpacked, "workflows", name+".json"))
	if err == nil {
		err = json.Unmarshal(text, &workflow)
	}
	if err != nil {
		s.t.Fatal(err)
	}
	for _, node := range workflow.Nodes {
		kind := node["type"].(string)
		switch {
		case strings.HasPrefix(kind, "n8n-nodes-sluice."):
			node["credentials"] = s.credential
		case kind == "n8n-nodes-base.webhook":
			node["credentials"] = s.n8n.Credential("httpHeaderAuth", rig.JSON{"name": secretHeader, "value": secret})
		}
	}
	return workflow
}

// withWork has the named nodes of an example post their input to a receiver.
func withWork(example lab.Workflow, receiver *rig.Receiver, names ...string) lab.Workflow {
	for _, node := range example.Nodes {
		if name := node["name"].(string); slices.Contains(names, name) {
			maps.Copy(node, work(receiver))
			node["name"] = name
		}
	}
	return example
}

// followNote makes the API calls that an example's note lists.
func (s *site) followNote(example lab.Workflow) {
	s.t.Helper()
	note := example.Nodes[0]["parameters"].(rig.JSON)["content"].(string)
	for _, call := range regexp.MustCompile(`(?m)^(PUT|PATCH) (\S+)\n(.+)$`).FindAllStringSubmatch(note, -1) {
		if reply := s.sluice.Do(call[1], call[2], json.RawMessage(call[3])); !reply.OK() {
			s.t.Fatalf("%s: %s", call[0], reply)
		}
	}
}

// callExample posts to an example's Webhook node.
func (s *site) callExample(path string, body rig.JSON) rig.Reply {
	s.t.Helper()
	caller := rig.NewClient(s.t, "")
	caller.Header.Set(secretHeader, secret)
	return caller.Post(s.n8n.WebhookURL(path), body)
}

func exampleCases(s *site) {
	wantThreeInTurn := func(s *site, workflow string, end func(lab.Execution) time.Time) {
		s.publish("a", "b", "c")
		s.await("three acks of three deliveries", func(q rig.Queue) bool { return q.Acked == 3 && q.Delivered == 3 })
		if peak := lab.Peak(s.n8n.AwaitExecutions(workflow, "success", 3), end); peak != 1 {
			s.t.Fatalf("%d runs at once", peak)
		}
	}

	s.run("the example one-at-a-time never overlaps", func(s *site) {
		s.queue = "orders"
		wantThreeInTurn(s, s.example("one-at-a-time"), lab.Stopped)
	})

	s.run("the example ack-later holds the slot until its last node", func(s *site) {
		s.queue = "jobs"
		workflow := s.example("ack-later")
		s.sluice.Put(s.path()+"/targets/n8n", rig.JSON{
			"url": s.n8n.WebhookURL("sluice-jobs"), "ack": "later", "headers": rig.JSON{secretHeader: secret},
		})
		wantThreeInTurn(s, workflow, func(e lab.Execution) time.Time { return e.Reached("Acknowledge") })
	})

	s.run("the example ack-later fails the message at once, though only one of its items failed", func(s *site) {
		receiver := rig.NewReceiver(s.t, func(p rig.Push) rig.Answer {
			if strings.Contains(string(p.Body), "sold out") {
				return rig.Answer{Status: http.StatusConflict}
			}
			return rig.Answer{}
		})
		example := withWork(s.readExample("ack-later"), receiver, "Your Work")
		for _, node := range example.Nodes {
			if node["name"] == "Webhook" {
				node["parameters"].(rig.JSON)["path"] = "failing-jobs"
			}
		}
		items := lab.Node("Split", "n8n-nodes-base.splitOut", 1, rig.JSON{"fieldToSplitOut": "body.data"})
		example.Nodes = append(example.Nodes, items)
		maps.Copy(example.Connections,
			lab.Chain("", rig.JSON{"name": "Webhook"}, items, rig.JSON{"name": "Your Work"}).Connections)
		workflow := s.n8n.Deploy(example)
		s.sluice.Put(s.path()+"/targets/n8n", rig.JSON{
			"url": s.n8n.WebhookURL("failing-jobs"), "ack": "later", "headers": rig.JSON{secretHeader: secret},
		})

		s.sluice.Publish(s.queue, rig.JSON{"id": "m", "data": []rig.JSON{{"item": "in stock"}, {"item": "sold out"}}})
		s.n8n.AwaitExecutions(workflow, "error", 1)
		s.wantSettled("m", "fail", "409")
	})

	s.run("the example chat-debounce joins each chat's lines into one run", func(s *site) {
		s.queue = "chat"
		// Paused, so that a slow machine cannot split a turn.
		s.sluice.Patch(s.path(), rig.JSON{
			"paused": true, "debounce": rig.JSON{"quietMs": 500, "maxWaitMs": 30000, "keep": "all"},
		})
		workflow := s.example("chat-debounce")
		for _, line := range []rig.JSON{
			{"chatId": 1, "text": "hi"}, {"chatId": 2, "text": "yes"}, {"chatId": 1, "text": "my order is late"},
		} {
			s.callExample("sluice-chat", line)
		}
		s.sluice.Patch(s.path(), rig.JSON{"paused": false})

		turns := map[string]string{}
		for _, execution := range s.n8n.AwaitExecutions(workflow, "success", 5) {
			var turn struct{ ChatID, Text string }
			if execution.Output("Whole Turn", &turn) == nil {
				turns[turn.ChatID] = turn.Text
			}
		}
		if !maps.Equal(turns, map[string]string{"1": "hi\nmy order is late", "2": "yes"}) {
			s.t.Fatalf("the turns are %q", turns)
		}
	})

	s.run("the example dead-letter-alert tells which message died and why", func(s *site) {
		s.sluice.Patch(s.path(), rig.JSON{"notify": "alerts", "retry": rig.JSON{"maxAttempts": 1}})
		workflow := s.example("dead-letter-alert")
		s.deploy(s.trigger(), stop("out of stock"))
		s.publish("m")
		want := "Message m in " + s.queue + " is dead: Stop: out of stock"
		if alert := output[struct{ Text string }](s, workflow, "Alert"); alert.Text != want {
			s.t.Fatalf("the alert is %q; want %q", alert.Text, want)
		}
	})
}
