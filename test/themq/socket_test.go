package themq_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

func TestTheSocketSpeaksTheMQsProtocol(t *testing.T) {
	eachCase(t, map[string]func(*testing.T, *fixture){
		"the backlog comes before ready, and an ack refills": func(_ *testing.T, q *fixture) {
			q.publish("a", "b")
			s := q.connect()
			s.say(`{"action":"hello","consumerId":"c","prefetch":1}`)
			s.want(`{"type":"message","id":"a","queue":"`+q.name+
				`","data":1,"deliveryCount":1,"redelivered":false,"visibleAt":0,"consumerId":"c","key":null,`+
				`"leaseUrl":"`+q.URL+`/leases/…"}`,
				`{"type":"ready","queue":"`+q.name+`","consumerId":"c","prefetch":1}`)
			q.wantQueue(`{"ready":1,"unacked":1,"consumers":[{"id":"c","prefetch":1,"unacked":1}]}`)
			s.say(`{"action":"ack","id":"a","other":"keys"}`)
			s.want(`{"type":"acked","id":"a","deliveries":1}`, `{"type":"message","id":"b"}`)
		},
		"a settle is answered before the message that refills it": func(_ *testing.T, q *fixture) {
			s := q.subscribe("c", 1)
			q.publish(numbered(20)...)
			for _, id := range numbered(20) {
				s.wantMessage(id)
				s.say(action("ack", id))
				s.want(`{"type":"acked"}`)
			}
		},
		"a bare hello gets a generated name and the default prefetch": func(_ *testing.T, q *fixture) {
			s := q.connect()
			s.say(`{"action":"hello"}`)
			s.want(`{"type":"ready","consumerId":"cons_…","prefetch":100}`)
		},
		"what older clients send is tolerated, and so are binary frames": func(t *testing.T, q *fixture) {
			q.publish("a")
			s := q.connect()
			err := s.WriteMessage(websocket.BinaryMessage, []byte(`{"action":"hello","visibilityTimeoutMs":100}`))
			if err != nil {
				t.Fatal(err)
			}
			s.want(`{"type":"message","visibleAt":0}`, `{"type":"ready"}`)
			s.say(`{"action":"requeue","id":"a","consumerId":"c","ttlMs":60000}`)
			s.want(`{"type":"requeued"}`)
		},
		"a requeue can delay and replace the data": func(t *testing.T, q *fixture) {
			s := q.subscribe("c", 1)
			q.publish("a")
			s.wantMessage("a")
			s.say(`{"action":"requeue","id":"a","data":null,"ttlMs":60000}`)
			s.want(`{"type":"requeued","id":"a","queue":"` + q.name +
				`","requeued":true,"state":"delayed","availableAt":"#","deliveries":1}`)
			wantJSON(t, q.Get(q.messagePath("a")).Body, `{"data":null,"state":"delayed"}`)
		},
		"mistakes are answered in order and leave the socket open": func(_ *testing.T, q *fixture) {
			q.Publish(q.name, rig.JSON{"id": "later", "data": 1, "ttlMs": 60000})
			s := q.connect()
			const notHello = `"PROTOCOL_ERROR","message":"First frame must be {\"action\":\"hello\", ...}.…"`
			exchanges := [][2]string{
				{`nonsense`, `"PROTOCOL_ERROR","message":"Frame must be JSON."`},
				{``, `"PROTOCOL_ERROR","message":"Frame must be JSON."`},
				{`{"action":"ack","id":"a"}`, notHello},
				{`[]`, notHello},
				{`{}`, notHello},
				{`{"action":"hello","prefetch":0}`, notHello},
				{`{"action":"hello","consumerId":""}`, notHello},
				{`{"action":"hello","extra":1}`, notHello},
				{`{"action":"hello","leases":[` + strings.Repeat(`"",`, 1000) + `""]}`, notHello},
				{`{"action":"hello"}`, ``},
				{`{"action":"ack","id":"a"}`, `"NOT_FOUND","message":"message 'a' not found.","id":"a"`},
				{`{"action":"hello"}`, `"PROTOCOL_ERROR","message":"Unknown action 'hello'."`},
				{`{"action":"ack"}`, `"PROTOCOL_ERROR","message":"Action frames need a message id."`},
				{`{"action":"ack","id":5}`, `"PROTOCOL_ERROR","message":"Action frames need a message id."`},
				{`{"action":"ack","id":"later"}`,
					`"CONFLICT","message":"Cannot ack message 'later' while it is delayed.","id":"later"`},
				{`{"action":"requeue","id":"later"}`,
					`"CONFLICT","message":"Cannot requeue message 'later' while it is delayed.","id":"later"`},
				{`{"action":"requeue","id":"a","ttlMs":-1}`,
					`"PROTOCOL_ERROR","message":"Invalid requeue options.…","id":"a"`},
				{`{"action":"requeue","id":"a","extra":1}`,
					`"PROTOCOL_ERROR","message":"Invalid requeue options.…","id":"a"`},
				{`{"action":"fail","id":"a"}`, `"NOT_FOUND","id":"a"`},
				{`{"action":"ack","id":"a"`, `"PROTOCOL_ERROR","message":"Frame must be JSON."`},
			}
			for _, exchange := range exchanges {
				s.say(exchange[0])
			}
			for _, exchange := range exchanges {
				if exchange[1] == "" {
					s.want(`{"type":"ready"}`)
				} else {
					s.want(`{"type":"error","code":` + exchange[1] + `}`)
				}
			}
		},
		"a burst of settles is applied and answered in order": func(_ *testing.T, q *fixture) {
			s, ids := q.subscribe("c", 600), numbered(600)
			q.publish(ids...)
			for _, id := range ids {
				s.wantMessage(id)
			}
			s.say(`{"action":"drain"}`)
			verbs, answers := []string{"ack", "requeue", "fail"}, []string{"acked", "requeued", "failed"}
			for i, id := range ids {
				s.say(action(verbs[i%3], id), action("ack", id))
			}
			s.want(`{"type":"draining"}`)
			for i, id := range ids {
				s.want(fmt.Sprintf(`{"type":%q,"id":%q}`, answers[i%3], id),
					fmt.Sprintf(`{"type":"error","id":%q}`, id))
			}
			q.wantQueue(`{"acked":200,"requeued":400,"unacked":0}`)
		},
		"cancel hands back the leases and closes with 1000": func(_ *testing.T, q *fixture) {
			s := q.subscribe("c", 5)
			q.publish("a", "b")
			s.want(`{"id":"a"}`, `{"id":"b"}`)
			s.say(`{"action":"cancel"}`)
			s.want(`{"type":"cancelled","requeued":2}`)
			s.wantClose(1000, "Cancelled by consumer")
			q.awaitQueue(`{"ready":2,"unacked":0,"requeued":2,"consumers":[]}`)
		},
		"an ack sent just before the close still counts": func(t *testing.T, q *fixture) {
			s := q.subscribe("c", 5)
			q.publish("a", "b")
			s.want(`{"id":"a"}`, `{"id":"b"}`)
			s.say(action("ack", "a"))
			if err := s.WriteMessage(websocket.CloseMessage, websocket.FormatCloseMessage(1000, "")); err != nil {
				t.Fatal(err)
			}
			s.want(`{"type":"acked"}`)
			s.wantClose(1000, "")
			q.awaitQueue(`{"ready":1,"acked":1,"unacked":0,"consumers":[]}`)
		},
		"silence in place of a hello closes with 4400": func(_ *testing.T, q *fixture) {
			s := q.connect()
			s.want(`{"type":"error","code":"PROTOCOL_ERROR","message":"Expected a hello frame first."}`)
			s.wantClose(4400, "No hello frame")
		},
		"an unknown queue closes with 4404": func(_ *testing.T, q *fixture) {
			q.Delete(q.path)
			s := q.connect()
			s.want(`{"type":"error","code":"NOT_FOUND","message":"Queue '` + q.name + `' not found."}`)
			s.wantClose(4404, "Unknown queue")
		},
		"deleting the queue closes with 4410": func(_ *testing.T, q *fixture) {
			s := q.subscribe("c", 1)
			q.Delete(q.path)
			s.wantClose(4410, "Queue deleted")
		},
		"a target's name cannot be a subscriber's": func(t *testing.T, q *fixture) {
			q.Put(q.path+"/targets/shop", rig.JSON{"url": rig.NewReceiver(t, rig.Accept).URL})
			s := q.resume("shop", 1)
			s.want(`{"type":"error","code":"CONFLICT"}`)
			s.wantClose(1011, "Subscribe failed")
		},
		"a cancel over HTTP requeues and leaves the socket subscribed": func(t *testing.T, q *fixture) {
			s := q.subscribe("c", 1)
			q.publish("a")
			s.wantMessage("a")
			wantJSON(t, q.Post(q.path+"/consumers/c/cancel", nil).Body, `{"requeued":1}`)
			s.want(`{"id":"a","deliveryCount":2,"redelivered":true}`)
		},
		"a second socket of one name takes over until it closes": func(_ *testing.T, q *fixture) {
			first, second := q.subscribe("c", 5), q.subscribe("c", 5)
			q.publish("a", "b")
			second.want(`{"id":"a"}`, `{"id":"b"}`)
			first.wantNothing()
			_ = second.Close()
			first.want(`{"id":"a"}`, `{"id":"b"}`)
		},
		"the upgrade needs a token that can consume": func(_ *testing.T, q *fixture) {
			q.through(q.WithToken("wrong")).wantUpgrade(http.Header{}, http.StatusUnauthorized)
			publisher, _ := q.withKey("publish", "read", "subscribe")
			publisher.wantUpgrade(http.Header{}, http.StatusForbidden)
			consumer, _ := q.withKey("consume")
			consumer.wantUpgrade(http.Header{"Origin": {"https://elsewhere.example"}}, http.StatusSwitchingProtocols)
		},
	})
}
