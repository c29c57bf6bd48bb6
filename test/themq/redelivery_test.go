package themq_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

const (
	secondDelivery = `{"type":"message","id":"a","deliveryCount":2}`
	thirdDelivery  = `{"type":"message","id":"a","deliveryCount":3}`
	acked          = `{"type":"acked","id":"a"}`
	requeued       = `{"type":"requeued","id":"a"}`
)

// asTrigger says hello as TheMQ's trigger does, to a queue that has no message for it yet.
func (q *fixture) asTrigger() *socket {
	q.t.Helper()
	s := q.connect()
	s.say(`{"action":"hello","prefetch":1}`)
	s.want(`{"type":"ready"}`)
	return s
}

// firstRun gives a trigger that has been sent a new message "a", and that delivery.
func (q *fixture) firstRun() (*socket, frame) {
	q.t.Helper()
	s := q.asTrigger()
	q.publish("a")
	return s, s.wantMessage("a")
}

// awaitFrame passes over other frames until one matches.
func (s *socket) awaitFrame(pattern string) {
	s.t.Helper()
	for {
		text, err := s.read()
		if err != nil {
			s.t.Fatalf("waiting for %s: %v", pattern, err)
		}
		if matchesJSON(s.t, text, pattern) {
			return
		}
	}
}

// ackFirstRun waits until the message is leased again, and then acks the delivery before that.
// The gateway may answer that ack before it sends the new delivery, or after.
func (q *fixture) ackFirstRun(s *socket, redelivery string) {
	q.t.Helper()
	q.awaitQueue(`{"delivered":2,"unacked":1}`)
	s.say(action("ack", "a"), `{"action":"ping"}`)
	for answered, delivered := false, false; !answered || !delivered; {
		text, err := s.read()
		if err != nil {
			q.t.Fatal(err)
		}
		answered = answered || matchesJSON(q.t, text, `{"type":"pong"}`)
		delivered = delivered || matchesJSON(q.t, text, redelivery)
	}
	q.wantQueue(`{"unacked":1}`)
}

// failSecondRun expects the message to run a third time.
func failSecondRun(s *socket) {
	s.t.Helper()
	s.say(action("requeue", "a"))
	s.want(requeued, thirdDelivery)
}

func TestAnAckOfAnOlderDeliveryLeavesTheNewerLease(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"after a requeue by id": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/requeue", `{}`)
			q.ackFirstRun(s, secondDelivery)
			failSecondRun(s)
		},
		"after a requeue through the lease URL": func(_ *testing.T, q *fixture) {
			s, first := q.firstRun()
			q.Post(first.LeaseURL+"/requeue", nil)
			q.ackFirstRun(s, secondDelivery)
			failSecondRun(s)
		},
		"after a requeue on the socket": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			s.say(`{"action":"requeue","id":"a","delayMs":0}`, action("ack", "a"))
			s.awaitFrame(`{"type":"error","code":"CONFLICT","id":"a"}`)
			q.awaitQueue(`{"delivered":2,"unacked":1,"acked":0}`)
		},
		"after its consumer was cancelled": func(_ *testing.T, q *fixture) {
			s, first := q.firstRun()
			q.Post(q.path+"/consumers/"+first.ConsumerID+"/cancel", nil)
			q.ackFirstRun(s, secondDelivery)
			failSecondRun(s)
		},
		"after the lease expired": func(_ *testing.T, q *fixture) {
			q.Patch(q.path, `{"retry":{"strategy":"fixed","baseMs":20}}`)
			s, first := q.firstRun()
			q.Post(first.LeaseURL+"/extend", `{"leaseMs":100}`)
			q.ackFirstRun(s, secondDelivery)
			failSecondRun(s)
		},
		"after the socket dropped and the trigger came back": func(_ *testing.T, q *fixture) {
			old, _ := q.firstRun()
			s := q.asTrigger()
			_ = old.Close()
			s.wantNothing() // reading answers the ping that deliveries wait for
			q.ackFirstRun(s, secondDelivery)
			failSecondRun(s)
		},
		"after an ack by id, when the id is published again": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/ack", nil)
			q.publish("a")
			q.ackFirstRun(s, `{"type":"message","id":"a"}`)
			q.wantQueue(`{"acked":1}`)
		},
		"when the first run ends during the second": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/requeue", `{}`)
			s.want(secondDelivery)
			s.say(action("ack", "a"))
			s.want(acked)
			q.wantQueue(`{"unacked":1,"acked":0}`)
			failSecondRun(s)
		},
		"when the first run ends after the second has failed": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/requeue", `{}`)
			s.want(secondDelivery)
			s.say(action("requeue", "a"))
			s.want(requeued)
			s.say(action("ack", "a"))
			s.awaitFrame(thirdDelivery)
			q.wantQueue(`{"unacked":1,"acked":0}`)
			s.say(action("ack", "a"))
			q.awaitQueue(`{"unacked":0,"acked":1}`)
		},
		"when n8n dies during the second run": func(_ *testing.T, q *fixture) {
			s, _ := q.firstRun()
			q.Post(q.messagePath("a")+"/requeue", `{}`)
			s.want(secondDelivery)
			s.say(action("ack", "a"))
			s.want(acked)
			_ = s.Close()
			q.awaitQueue(`{"ready":1,"acked":0}`)
		},
	})
}

func TestAnAckAfterARequeueThroughAnotherGatewayLeavesTheNewerLease(t *testing.T) {
	_, here, there := twoGateways(t)
	s, _ := here.firstRun()
	there.Post(there.messagePath("a")+"/requeue", `{}`)
	here.ackFirstRun(s, secondDelivery)
	failSecondRun(s)
}

func TestAClientThatDoesNotAckAfterARequeueWorks(t *testing.T) {
	requeueThenAck := func(q *fixture, s *socket, id string) {
		q.publish(id)
		s.wantMessage(id)
		q.Post(q.messagePath(id)+"/requeue", nil)
		s.wantMessage(id)
		s.say(action("ack", id))
		s.want(`{"type":"acked","deliveries":2}`)
	}
	eachCase(t, map[string]func(*testing.T, *fixture){
		"only its first such ack waits": func(_ *testing.T, q *fixture) {
			s := q.asTrigger()
			requeueThenAck(q, s, "a")
			q.awaitQueue(`{"acked":1,"unacked":0}`)
			requeueThenAck(q, s, "b")
			q.wantQueue(`{"acked":2,"unacked":0,"delivered":4}`)
		},
		"its ack stands when it says goodbye at once": func(_ *testing.T, q *fixture) {
			s := q.asTrigger()
			requeueThenAck(q, s, "a")
			_ = s.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""))
			q.awaitQueue(`{"acked":1,"ready":0,"unacked":0}`)
		},
		"its ack stands when it cancels at once": func(_ *testing.T, q *fixture) {
			s := q.asTrigger()
			requeueThenAck(q, s, "a")
			s.say(`{"action":"cancel"}`)
			s.want(`{"type":"cancelled","requeued":0}`)
			q.wantQueue(`{"acked":1}`)
		},
		"a message comes back if a trigger was taken for such a client": func(_ *testing.T, q *fixture) {
			s := q.asTrigger()
			requeueThenAck(q, s, "a")
			q.awaitQueue(`{"acked":1}`)
			s.say(action("requeue", "a"))
			s.want(requeued, `{"type":"message","id":"a"}`)
		},
	}, rig.ShortLease)
}

func TestTheMQsTriggerLosesNothingThatItsWorkflowRequeues(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"the first run requeues, the second fails and the third succeeds": func(t *testing.T, q *fixture) {
			ids := numbered(12)
			q.publish(ids...)
			tr := &trigger{q: q, prefetch: 4, run: func(message frame) string {
				if message.DeliveryCount == 2 {
					return "requeue"
				}
				if message.DeliveryCount == 1 {
					reply, err := q.Try(http.MethodPost, q.messagePath(message.ID)+"/requeue", `{}`)
					if !reply.OK() {
						t.Errorf("the node's requeue got %s, %v", reply, err)
					}
				}
				return "ack"
			}}
			tr.activate().wantRuns(append(append(ids, ids...), ids...)...)
			q.wantQueue(fmt.Sprintf(`{"acked":%d}`, len(ids)))
		},
	})
}

func TestARequeueOfADeadMessage(t *testing.T) {
	bury := func(q *fixture) {
		q.publish("a")
		q.Post(q.consume(nil)[0].LeaseURL+"/dead", nil)
	}
	eachCase(t, map[string]func(*testing.T, *fixture){
		"runs it again": func(t *testing.T, q *fixture) {
			bury(q)
			for _, body := range []string{`{}`, `{"ttlMs":0}`} {
				wantJSON(t, q.Post(q.messagePath("a")+"/requeue", body).Body, `{"requeued":true,"state":"ready"}`)
				q.Post(q.consume(nil)[0].LeaseURL+"/dead", nil)
			}
		},
		// TheMQ's node goes on to publish the new data with upsert, or to set the delay, whose refusal it reports.
		"is refused with new data or a delay, and says what works": func(_ *testing.T, q *fixture) {
			bury(q)
			refusal := `{"error":{"code":"CONFLICT","message":"Message 'a' is dead. Requeue it with…"}}`
			q.play([]step{
				{"POST messages/a/requeue", `{"ttlMs":1000}`, 409, refusal},
				{"PUT messages/a/ttl", `{"ttl":1000}`, 409, `{"error":{"code":"CONFLICT"}}`},
				{"POST messages/a/requeue", `{"data":2}`, 409, refusal},
				{"POST messages", `{"id":"a","data":2,"upsert":true}`, 200, `{"state":"ready"}`},
			})
		},
	})
}

func TestAFailFrameWithADelayIsRefused(t *testing.T) {
	t.Parallel()
	q := newQueue(t, rig.Start(t, rig.Embedded))
	s, _ := q.holding("c")
	s.say(`{"action":"fail","id":"a","delayMs":60000}`)
	s.want(`{"type":"error","code":"PROTOCOL_ERROR","id":"a"}`)
	q.wantQueue(`{"unacked":1,"failed":0}`)
}
