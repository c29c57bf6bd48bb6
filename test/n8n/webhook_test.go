//go:build n8n

// Package n8n_test puts Sluice in front of a real n8n that has only its stock nodes.
// The tests run one after another, since each n8n takes most of a core and a gigabyte.
package n8n_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	queue       = "orders"
	concurrency = 5
	burst       = 100
	jwtSecret   = "shared-by-sluice-and-n8n-in-these-tests"

	// n8n's names for "When Last Node Finishes" and "Immediately".
	whenFinished = "lastNode"
	immediately  = "onReceived"
)

func oneSecondOfWork() rig.JSON {
	return lab.Node("Work", "n8n-nodes-base.wait", 1.1, rig.JSON{"amount": 1, "unit": "seconds"})
}

// pipeline is a queue whose target is a workflow behind a Webhook node with JWT Auth.
type pipeline struct {
	t        *testing.T
	gateway  *rig.Gateway
	n8n      *lab.N8N
	workflow string
}

func newPipeline(t *testing.T, responseMode, ack string, nodes ...rig.JSON) pipeline {
	t.Helper()
	gateway, n8n := rig.Start(t, rig.Embedded), lab.New(t)
	n8n.Start()
	webhook := lab.Node("Webhook", "n8n-nodes-base.webhook", 2.1, rig.JSON{
		"path": queue, "httpMethod": http.MethodPost, "authentication": "jwtAuth", "responseMode": responseMode,
		"options": rig.JSON{"ignoreBots": true},
	})
	webhook["credentials"] = n8n.Credential("jwtAuth", rig.JSON{
		"keyType": "passphrase", "secret": jwtSecret, "algorithm": "HS256",
	})
	workflow := n8n.Deploy(lab.Chain(queue, append([]rig.JSON{webhook}, nodes...)...))

	// Retries are few and quick, so an outage that spent attempts would soon kill messages.
	gateway.Patch("/queues/"+queue, rig.JSON{"retry": rig.JSON{"maxAttempts": 3, "strategy": "fixed", "baseMs": 100}})
	gateway.Put("/queues/"+queue+"/targets/n8n", rig.JSON{
		"url": n8n.WebhookURL(queue), "concurrency": concurrency, "ack": ack,
		"auth": rig.JSON{"type": "jwt", "secret": jwtSecret, "algorithm": "HS256"},
	})
	return pipeline{t: t, gateway: gateway, n8n: n8n, workflow: workflow}
}

func orderID(i int) string { return fmt.Sprint("order-", i) }

// publish sends the burst's messages from first up to, but not including, end.
func (p pipeline) publish(first, end int) {
	p.t.Helper()
	p.gateway.PublishMany(queue, end-first, func(i int) rig.JSON {
		return rig.JSON{"id": orderID(first + i), "data": i}
	})
}

// wantAllFinished checks that Sluice acked the whole burst and that, by n8n's
// records, every message had a successful run. It returns those runs.
func (p pipeline) wantAllFinished() []lab.Execution {
	p.t.Helper()
	if q := p.gateway.AwaitDrained(queue); q.Acked != burst || q.Dead != 0 {
		p.t.Fatalf("the queue ended as %+v, want %d acked and none dead", q, burst)
	}
	executions := p.n8n.AwaitExecutions(p.workflow, "success", burst)
	ran := map[string]bool{}
	for _, execution := range executions {
		var item struct{ Body rig.Envelope }
		if err := execution.Output("Webhook", &item); err != nil {
			p.t.Fatal(err)
		}
		ran[item.Body.MessageID] = true
	}
	for i := range burst {
		if !ran[orderID(i)] {
			p.t.Errorf("%s was acked, but n8n has no successful run of it", orderID(i))
		}
	}
	return executions
}

// A gate is a step that holds every run until it is opened.
type gate struct {
	*rig.Receiver
	open chan struct{}
}

func newGate(t *testing.T) gate {
	open := make(chan struct{})
	return gate{rig.NewReceiver(t, rig.Hold(open)), open}
}

func (g gate) node() rig.JSON {
	return lab.Node("Gate", "n8n-nodes-base.httpRequest", 4.2, rig.JSON{"url": g.URL})
}

// wantCapFilledAndKept runs the burst. The gate makes the first runs overlap, however slow n8n is.
func (p pipeline) wantCapFilledAndKept(g gate, end func(lab.Execution) time.Time) {
	p.t.Helper()
	p.publish(0, burst)
	g.Take(concurrency)
	close(g.open)
	if peak := lab.Peak(p.wantAllFinished(), end); peak != concurrency {
		p.t.Errorf("n8n ran %d at once, want %d", peak, concurrency)
	}
	if total := len(p.n8n.Executions(p.workflow, "")); total != burst {
		p.t.Errorf("n8n ran the workflow %d times for %d messages", total, burst)
	}
}

func TestABurstRunsFiveAtATimeWhenTheResponseAcks(t *testing.T) {
	g := newGate(t)
	p := newPipeline(t, whenFinished, "success", g.node(), oneSecondOfWork())
	p.wantCapFilledAndKept(g, lab.Stopped)
}

func TestABurstRunsFiveAtATimeWhenAnHTTPRequestNodeAcksLater(t *testing.T) {
	g := newGate(t)
	p := newPipeline(t, immediately, "later", g.node(), oneSecondOfWork(),
		lab.Node("Ack", "n8n-nodes-base.httpRequest", 4.2, rig.JSON{
			"method": http.MethodPost, "url": "={{ $('Webhook').item.json.body.leaseUrl }}/ack",
		}))
	// The ack frees the slot, and n8n closes its record only afterwards.
	p.wantCapFilledAndKept(g, func(e lab.Execution) time.Time { return e.Reached("Ack") })
}

func TestAFailingRunIsRetriedAndThenDeadWithTheAnswerInItsLog(t *testing.T) {
	p := newPipeline(t, whenFinished, "success",
		lab.Node("Fail", "n8n-nodes-base.stopAndError", 1, rig.JSON{"errorMessage": "out of stock"}))
	p.gateway.Publish(queue, rig.JSON{"id": "doomed", "data": 1})
	p.gateway.AwaitDrained(queue)

	message := p.gateway.Message(queue, "doomed")
	if message.State != "dead" || len(message.Attempts) != 3 {
		t.Fatalf("got %+v, want it dead after 3 attempts", message)
	}
	for _, attempt := range message.Attempts {
		if attempt.Status != http.StatusInternalServerError ||
			!strings.Contains(attempt.Response, "Error in workflow") {
			t.Errorf("attempt %+v does not hold n8n's answer", attempt)
		}
	}
	if runs := len(p.n8n.AwaitExecutions(p.workflow, "error", 3)); runs != 3 {
		t.Errorf("n8n recorded %d failed runs, want 3", runs)
	}
}

func TestAnOutageMidBurstLosesAndKillsNothing(t *testing.T) {
	for name, halt := range map[string]func(*lab.N8N){
		"n8n is stopped": (*lab.N8N).Stop, "n8n is killed": (*lab.N8N).Kill,
	} {
		t.Run(name, func(t *testing.T) {
			p := newPipeline(t, whenFinished, "success", oneSecondOfWork())
			p.publish(0, burst/2)
			p.gateway.AwaitQueue(queue, "the burst is under way", func(q rig.Queue) bool {
				return q.Acked >= 2*concurrency
			})

			halt(p.n8n)
			// A stopping n8n goes on serving open connections, and may finish all that was waiting.
			p.publish(burst/2, burst)
			rig.Await(t, "the target to be marked down", func() (rig.Target, bool) {
				target := p.gateway.Target(queue, "n8n")
				return target, target.State == "down"
			})
			p.n8n.Start()

			p.wantAllFinished()
		})
	}
}
