package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/fasthttp/websocket"

	"sluice/test/rig"
)

// longWait outlasts the client's timeout, so that a wait which nothing wakes fails its test.
const longWait = "?waitMs=300000"

// as gives the same queue as another client reaches it.
func (s *scene) as(client *rig.Client) *scene {
	return &scene{Client: client, t: s.t, queue: s.queue, path: s.path}
}

// beside gives another queue, whose name begins with this one's.
func (s *scene) beside(suffix string) *scene {
	other := &scene{Client: s.Client, t: s.t, queue: s.queue + "." + suffix, path: s.path + "." + suffix}
	other.Put(other.path, nil)
	return other
}

func (s *scene) tryPublish(message JSON) rig.Reply { return s.Do("POST", s.path+"/messages", message) }

func (s *scene) result(id string) rig.Reply {
	return s.Do("GET", s.path+"/messages/"+id+"/result", nil)
}

// begin makes a call in the background. The function that it gives waits for the reply.
func (s *scene) begin(method, path string, body any) func() rig.Reply {
	var reply rig.Reply
	failure := make(chan error, 1)
	go func() {
		var err error
		reply, err = s.Try(method, s.path+path, body)
		failure <- err
	}()
	return func() rig.Reply {
		s.t.Helper()
		if err := <-failure; err != nil {
			s.t.Fatal(err)
		}
		return reply
	}
}

// ask publishes a message in the background, and waits for its result.
func (s *scene) ask(message JSON) func() rig.Reply {
	s.Put(s.path, nil)
	return s.begin("POST", "/messages"+longWait, message)
}

type delivery struct {
	rig.Envelope
	ID, Group string
}

// pull leases what it can get within waitMs.
func (s *scene) pull(count, waitMs int) []delivery {
	s.t.Helper()
	pull := JSON{
		"count": count, "prefetch": 100, "consumerId": "worker", "visibilityTimeoutMs": 600_000, "waitMs": waitMs,
	}
	return rig.As[struct{ Messages []delivery }](s.Post(s.path+"/consume", pull)).Messages
}

func (s *scene) take() delivery {
	s.t.Helper()
	leases := s.pull(1, 20_000)
	if len(leases) == 0 {
		s.t.Fatalf("no message came to %s", s.queue)
	}
	return leases[0]
}

// finish acks the next message with a body.
func (s *scene) finish(body any) {
	s.t.Helper()
	s.Post(s.take().LeaseURL+"/ack", body)
}

func (s *scene) wantReport(texts ...string) {
	s.t.Helper()
	s.wantIn(string(s.take().Data), texts...)
}

func (s *scene) withHeader(pairs ...string) *rig.Client {
	client := s.WithToken(s.Token)
	client.Header = http.Header{}
	for i := 0; i < len(pairs); i += 2 {
		client.Header.Set(pairs[i], pairs[i+1])
	}
	return client
}

func TestAnAcksBodyIsTheResult(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"a lease url takes any body": func(s *scene) {
			var zipped bytes.Buffer
			zipper := gzip.NewWriter(&zipped)
			_, _ = zipper.Write([]byte(`{"n":1}`))
			_ = zipper.Close()
			largest := strings.Repeat("x", 1<<20)
			for _, c := range []struct{ contentType, encoding, body, want string }{
				{"application/json", "", `{"n": 1.0}`, `"contentType":"application/json","data":{"n": 1.0}}`},
				{"application/json", "", `{"n": `, `"data":"{\"n\": "}`},
				{"application/json", "", ``, `"contentType":null,"data":null}`},
				{"application/json", "gzip", zipped.String(), `"data":{"n":1}}`},
				{"application/json", "gzip", "not gzip", `"data":null,"omitted":"unreadable"}`},
				{"application/x-www-form-urlencoded", "", "a=b+c", `"data":{"a":"b c"}}`},
				{"image/png", "", "\x00\xff", `"data":"AP8=","encoding":"base64"}`},
				{"text/plain", "", largest, `"data":"` + largest + `"}`},
				{"text/plain", "", largest + "x", `"data":null,"omitted":"too_large"}`},
			} {
				answer := s.ask(JSON{"data": 1})
				worker := s.withHeader("Content-Type", c.contentType, "Content-Encoding", c.encoding)
				s.want(worker.Post(s.take().LeaseURL+"/ack", c.body), 200, `"settled":true`)
				s.want(answer(), 201, `"result":{"state":"done","status":null`, c.want)
			}
		},

		"an ack by id gives its member result": func(s *scene) {
			for body, want := range map[string]string{
				`{"consumerId":"worker","result":[1, 2]}`: `"data":[1, 2]}`,
				`{"consumerId":"worker"}`:                 `"data":null}`,
				`{"result":`:                              `"omitted":"unreadable"`,
			} {
				answer := s.ask(JSON{"data": 1})
				s.Post(s.path+"/messages/"+s.take().ID+"/ack", body)
				s.want(answer(), 201, `"state":"done"`, want)
			}
		},

		"a socket gives it in the frame": func(s *scene) {
			answer := s.ask(JSON{"id": "m", "data": 1, "group": "acme"})
			url := "ws" + strings.TrimPrefix(s.URL, "http") + s.path + "/subscribe"
			header := http.Header{"Authorization": {"Bearer " + s.Token}}
			socket, response, err := websocket.DefaultDialer.Dial(url, header)
			if err != nil {
				s.t.Fatal(err)
			}
			defer func() { _, _ = response.Body.Close(), socket.Close() }()
			var frame struct{ Type, Group string }
			err = socket.WriteJSON(JSON{"action": "hello", "leases": []string{}})
			for err == nil && frame.Type != "message" {
				err = socket.ReadJSON(&frame)
			}
			if err != nil || frame.Group != "acme" {
				s.t.Fatalf("got %+v, %v", frame, err)
			}
			if err := socket.WriteJSON(JSON{"action": "ack", "id": "m", "result": JSON{"price": 12}}); err != nil {
				s.t.Fatal(err)
			}
			s.want(answer(), 201, `"data":{"price":12}}`)
		},

		"a later ack replaces the answer to the push": func(s *scene) {
			receiver := s.target(JSON{"ack": "later"}, answering(202, "accepted"))
			answer := s.ask(JSON{"data": 1})
			s.Post(receiver.Next().LeaseURL+"/ack", JSON{"price": 12})
			s.want(answer(), 201, `"data":{"price":12}}`, "!accepted")
		},

		"a message that did not ask keeps none": func(s *scene) {
			for _, body := range []string{"small", strings.Repeat("x", 100<<10), strings.Repeat("x", 2<<20)} {
				s.send("m")
				s.want(s.result("m"), 404, "did not ask to keep one")
				s.finish(body)
				s.want(s.result("m"), 404)
			}
			s.want(s.Get(s.path), 200, `"acked":3`, `"results":0`, `"resultBytes":0`)
		},
	})
}

func TestResultsWithOtherFeatures(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"a wait that runs out cancels nothing": func(s *scene) {
			s.want(s.Post(s.path+"/messages?waitMs=1", JSON{"id": "m", "data": 1}), 201, `"result":null`)
			s.want(s.result("m"), 200, `{"result":null}`)
			answer := s.begin("GET", "/messages/m/result"+longWait, nil)
			s.finish("7")
			s.want(answer(), 200, `"data":7`)
			s.want(s.result("m"), 200, `"data":7`)
		},

		"only the last attempt gives one and a replay gives another": func(s *scene) {
			next := s.beside("next")
			twice := JSON{"maxAttempts": 2, "baseMs": 0}
			answer := s.ask(JSON{"id": "m", "data": 1, "then": next.queue, "retry": twice})
			s.Post(s.take().LeaseURL+"/fail", JSON{"error": "first"})
			s.Post(s.take().LeaseURL+"/fail", JSON{"error": "second"})
			s.want(answer(), 201, `"state":"dead"`, `"reason":"second"`, "!first")
			next.wantReport(`"type":"message.finished"`, `"messageId":"m"`, `"reason":"second"`)

			s.Post(s.path+"/messages/m/replay", nil)
			s.want(s.result("m"), 200, `{"result":null}`)
			s.finish("7")
			next.wantReport(`"state":"done"`, `"data":7`)
		},

		"a repeat gets the first result and an upsert the new one": func(s *scene) {
			message := JSON{"idempotencyKey": "m", "data": "old", "delayMs": 600_000}
			first := s.ask(message)
			s.AwaitQueue(s.queue, "the message", func(q rig.Queue) bool { return q.Delayed == 1 })
			s.Publish(s.queue, JSON{"id": "m", "data": "new", "upsert": true})
			lease := s.take()
			s.Post(lease.LeaseURL+"/ack", string(lease.Data))
			s.want(first(), 201, `"data":"new"`)
			s.want(s.ask(message)(), 201, `"data":"new"`)
			s.want(s.Get(s.path), 200, `"published":1`)
		},

		"a skip of a message that keeps none does not wait": func(s *scene) {
			s.send("m")
			s.want(s.ask(JSON{"id": "m", "data": 1, "onConflict": "skip"})(), 200, `"skipped":true`, `"result":null`)
		},

		"expiry ends the wait": func(s *scene) {
			s.want(s.ask(JSON{"data": 1, "expireAfterMs": 1})(), 201, `"result":{"state":"dead"`)
			s.want(s.ask(JSON{"data": 1, "expiresAt": "2020-01-01T00:00:00Z"})(), 201, `"result":{"state":"dead"`)
		},

		"deleting and purging end the wait": func(s *scene) {
			for _, c := range []struct{ method, path, want string }{
				{"DELETE", "/messages/m", `"result":{"state":"deleted"`},
				{"POST", "/purge?state=ready", `"result":{"state":"deleted"`},
				{"POST", "/purge", `"result":{"state":"deleted"`},
				{"DELETE", "", `"result":null`},
			} {
				answer := s.ask(JSON{"id": "m", "data": 1})
				s.AwaitQueue(s.queue, "the message", func(q rig.Queue) bool { return q.Ready == 1 })
				s.Do(c.method, s.path+c.path, nil)
				s.want(answer(), 201, c.want)
			}
		},

		"a purge erases earlier results": func(s *scene) {
			s.Publish(s.queue, JSON{"id": "m", "data": 1, "keepResult": true})
			s.finish("7")
			s.want(s.Get(s.path), 200, `"results":1`, `"resultBytes":1`)
			s.Post(s.path+"/purge", nil)
			s.want(s.result("m"), 404)
		},

		"a job is reported once with its counts": func(s *scene) {
			next := s.beside("next")
			member := func(i int) JSON {
				return JSON{"id": fmt.Sprint(i), "data": i, "then": next.queue, "job": JSON{"id": "a/b", "total": 4}}
			}
			const job = "/jobs/a%2Fb"
			s.PublishMany(s.queue, 3, member)
			s.finish("7")
			s.Post(s.take().LeaseURL+"/dead", nil)
			s.Delete(s.path + "/messages/2")
			s.want(s.Get(s.path+job), 200, `"state":"open","total":4,"published":3,"done":1,"dead":1,"deleted":1`)
			s.want(s.Post(s.path+"/replay?job=a%2Fb", nil), 200, `"replayed":1`)
			s.Publish(s.queue, member(3))
			s.want(s.tryPublish(member(4)), 409, "has all the messages", `"type":"job"`)
			s.finish(nil)
			s.finish(nil)
			next.wantReport(`"type":"job.finished"`, `"job":"a/b","total":4,"done":3,"dead":0,"deleted":1`, "!missing")
			s.want(s.Get(s.path+"/jobs"), 200, `"state":"finished"`)
			s.want(s.result("0"), 200, `"data":7`)
			s.want(s.Get(next.path), 200, `"published":1`)
		},

		"a closed job waits only for the messages that came": func(s *scene) {
			next := s.beside("next")
			member := JSON{"data": 1, "then": next.queue, "job": JSON{"id": "j", "total": 3}}
			s.Publish(s.queue, member)
			s.want(s.Do("POST", s.path+"/jobs/other/close", nil), 404, `"type":"job"`)
			s.want(s.Do("POST", s.path+"/jobs/j/close", JSON{"total": 1}), 400, "takes no options")
			s.want(s.Post(s.path+"/jobs/j/close", nil), 200, `"state":"open"`, `"missing":2`, `"closesAt":null`)
			s.want(s.tryPublish(member), 409, "closed")
			s.finish(nil)
			next.wantReport(`"done":1`, `"missing":2`)
			s.want(s.Post(s.path+"/jobs/j/close", nil), 200, `"state":"finished"`)
		},

		"deleting a queue reports its open jobs": func(s *scene) {
			next := s.beside("next")
			s.Publish(s.queue, JSON{"data": 1, "then": next.queue, "job": JSON{"id": "j", "total": 1}})
			s.Delete(s.path)
			next.wantReport(`"done":0,"dead":0,"deleted":1`)
			s.want(s.Do("GET", s.path+"/jobs/j", nil), 404)
		},

		"debounce refuses a publish and lets a schedule by": func(s *scene) {
			next := s.beside("next")
			s.Patch(s.path, JSON{"debounce": JSON{"quietMs": 600_000}})
			s.want(s.ask(JSON{"data": 1})(), 400, "debounces")
			s.want(s.tryPublish(JSON{"data": 1, "then": next.queue}), 400, "debounces")
			s.Put(s.path+"/schedules/now", JSON{"every": "P1D", "data": 1, "group": "acme", "then": next.queue})
			s.finish("7")
			report := next.take()
			s.wantIn(report.Group+string(report.Data), `acme{`, `"data":7`)
		},
	})
}
