//go:build n8n

// Package nodes_test installs the packed n8n-nodes-sluice in a real n8n, and runs it against the built gateway.
package nodes_test

import (
	"crypto/rand"
	"maps"
	"net/url"
	"slices"
	"strings"
	"testing"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

const root = "../../.."

func TestMain(m *testing.M) { rig.Main(m) }

// A site is an n8n that has the nodes, a gateway, and one case's queue.
type site struct {
	t          *testing.T
	n8n        *lab.N8N
	sluice     *rig.Client
	credential rig.JSON
	unpacked   string
	queue      string
}

func newSite(t *testing.T) (*site, *rig.Gateway) {
	t.Helper()
	gateway := rig.Start(t, rig.Embedded) // first, so that it outlasts n8n's last settles
	s := &site{t: t, n8n: lab.New(t)}
	s.unpacked = s.n8n.LinkSluiceNodes()
	s.n8n.Start()

	s.sluice = gateway.Client
	s.connect(gateway.URL, gateway.Token)
	return s, gateway
}

// connect chooses the credential of the nodes that are made from now on.
func (s *site) connect(baseURL, token string) {
	s.credential = s.n8n.Credential("sluiceApi", rig.JSON{"baseUrl": baseURL, "apiToken": token})
}

// fork gives the same site with a new queue, whose name needs escaping in a URL.
// A failed message waits an hour there, so each runs once.
func (s *site) fork(t *testing.T) *site {
	forked := *s
	forked.t, forked.n8n, forked.sluice = t, s.n8n.In(t), s.sluice.In(t)
	forked.queue = "a/b " + rand.Text()
	forked.sluice.Patch(forked.path(), rig.JSON{"retry": rig.JSON{"strategy": "fixed", "baseMs": 3_600_000}})
	return &forked
}

// run runs a case beside the others.
func (s *site) run(name string, test func(s *site)) {
	s.t.Run(name, func(t *testing.T) {
		t.Parallel()
		test(s.fork(t))
	})
}

func named(queue string) rig.JSON { return rig.JSON{"__rl": true, "mode": "name", "value": queue} }

func (s *site) node(name, kind string, parameters rig.JSON, more []rig.JSON) rig.JSON {
	for _, m := range more {
		maps.Copy(parameters, m)
	}
	node := lab.Node(name, "n8n-nodes-sluice."+kind, 1, parameters)
	node["credentials"] = s.credential
	return node
}

func (s *site) trigger(parameters ...rig.JSON) rig.JSON {
	return s.node("Trigger", "sluiceTrigger", rig.JSON{"queue": named(s.queue)}, parameters)
}

// action is a Sluice node, named after its operation.
func (s *site) action(operation string, parameters ...rig.JSON) rig.JSON {
	return s.node(operation, "sluice", rig.JSON{"operation": operation}, parameters)
}

// work posts its input to a receiver, which decides how long the step takes and whether it fails.
func work(receiver *rig.Receiver) rig.JSON {
	return lab.Node("Work", "n8n-nodes-base.httpRequest", 4.2, rig.JSON{
		"method": "POST", "url": receiver.URL, "sendBody": true, "specifyBody": "json",
		"jsonBody": "={{ JSON.stringify($json) }}",
	})
}

// held is a receiver that answers one request for each value sent, or all once the channel is closed.
func (s *site) held() (*rig.Receiver, chan struct{}) {
	release := make(chan struct{}, 16)
	return rig.NewReceiver(s.t, rig.Hold(release)), release
}

func byHand() rig.JSON { return lab.Node("Start", "n8n-nodes-base.manualTrigger", 1, rig.JSON{}) }

func stop(message string) rig.JSON {
	return lab.Node("Stop", "n8n-nodes-base.stopAndError", 1, rig.JSON{"errorMessage": message})
}

// split gives an item for each member of the message's data.
func split() rig.JSON {
	return lab.Node("Split", "n8n-nodes-base.splitOut", 1, rig.JSON{"fieldToSplitOut": "data"})
}

func (s *site) deploy(nodes ...rig.JSON) string {
	s.t.Helper()
	return s.n8n.Deploy(lab.Chain(s.queue, nodes...))
}

func (s *site) path() string { return "/queues/" + url.PathEscape(s.queue) }

func (s *site) publish(ids ...string) {
	s.t.Helper()
	s.sluice.PublishMany(s.queue, len(ids), func(i int) rig.JSON {
		return rig.JSON{"id": ids[i], "data": rig.JSON{"n": i}}
	})
}

func (s *site) await(what string, met func(rig.Queue) bool) rig.Queue {
	s.t.Helper()
	return s.sluice.AwaitQueue(s.queue, what, met)
}

func (s *site) awaitConsumers(count int) {
	s.t.Helper()
	rig.Await(s.t, "the triggers to connect", func() (int, bool) {
		consumers := rig.As[struct{ Consumers []any }](s.sluice.Get(s.path())).Consumers
		return len(consumers), len(consumers) == count
	})
}

func (s *site) messages(queue string) []rig.Message {
	s.t.Helper()
	return rig.As[struct{ Messages []rig.Message }](s.sluice.Get("/queues/" + url.PathEscape(queue) +
		"/messages?limit=1000")).Messages
}

// wantSettled waits for a message's first attempt to end, and checks that it was the only one.
func (s *site) wantSettled(id, verdict, says string) rig.Message {
	s.t.Helper()
	m := rig.Await(s.t, "message "+id+" to be settled", func() (rig.Message, bool) {
		all := s.messages(s.queue)
		at := slices.IndexFunc(all, func(m rig.Message) bool { return m.ID == id })
		if at < 0 {
			return rig.Message{}, false
		}
		m := all[at]
		// A push that is accepted for later is logged, and the attempt goes on.
		m.Attempts = slices.DeleteFunc(m.Attempts, func(a rig.Attempt) bool { return a.Verdict == "later" })
		return m, len(m.Attempts) > 0
	})
	if m.DeliveryCount != 1 || len(m.Attempts) != 1 || m.Attempts[0].Verdict != verdict ||
		!strings.Contains(m.Attempts[0].Response, says) {
		s.t.Fatalf("want one attempt that ends in %s and says %q; got %+v", verdict, says, m)
	}
	return m
}

func (s *site) wantQueue(what string, met func(rig.Queue) bool) {
	s.t.Helper()
	if q := s.sluice.Queue(s.queue); !met(q) {
		s.t.Fatalf("want %s; the queue is %+v", what, q)
	}
}

// wantError waits for a workflow's first failed execution.
func (s *site) wantError(workflow, message string) {
	s.t.Helper()
	got := s.n8n.AwaitExecutions(workflow, "error", 1)[0].Data.ResultData.Error
	if !strings.Contains(got.Message, message) {
		s.t.Fatalf("want the error %q; got %+v", message, got)
	}
}

func (s *site) cancel(execution lab.Execution) {
	s.t.Helper()
	s.n8n.Post("/rest/executions/"+execution.ID.String()+"/stop", rig.JSON{})
}

// output gives the first item that a node produced in a workflow's first successful execution.
func output[T any](s *site, workflow, node string) (item T) {
	s.t.Helper()
	if err := s.n8n.AwaitExecutions(workflow, "success", 1)[0].Output(node, &item); err != nil {
		s.t.Fatal(err)
	}
	return item
}

// outputs is output for all of the node's items.
func outputs[T any](s *site, workflow, node string) []T {
	s.t.Helper()
	items, err := lab.Outputs[T](s.n8n.AwaitExecutions(workflow, "success", 1)[0], node)
	if err != nil {
		s.t.Fatal(err)
	}
	return items
}

// TestNodes holds every case that can share one n8n and one gateway. Those that mostly wait come first.
func TestNodes(t *testing.T) {
	s, _ := newSite(t)
	for _, cases := range []func(*site){
		parkedCases, followedCases, problemCases, ackModeCases, triggerCases, operationCases, publishCases,
		resultCases, jobCases, exampleCases, sharingExampleCases,
	} {
		cases(s)
	}
}
