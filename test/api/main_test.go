// Package api_test holds the built binary to its manual: routes, pushes, flow control and keys.
package api_test

import (
	"net/http"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

type JSON = rig.JSON

// A scene is one queue, named for its test, on a gateway that other tests share.
type scene struct {
	*rig.Client
	t           *testing.T
	queue, path string
}

// scenes runs cases side by side, on one gateway for each store.
func scenes(t *testing.T, cases map[string]func(*scene), settings ...string) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store, settings...)
		for sentence, test := range cases {
			t.Run(sentence, func(t *testing.T) {
				t.Parallel()
				queue := strings.Join(strings.FieldsFunc(sentence, func(r rune) bool {
					return r < 'a' || r > 'z'
				}), "-")
				test(&scene{Client: gateway.In(t), t: t, queue: queue, path: "/queues/" + queue})
			})
		}
	})
}

// target adds a target named "hook", and gives its receiver.
func (s *scene) target(settings JSON, script rig.Script) *rig.Receiver {
	s.t.Helper()
	receiver := rig.NewReceiver(s.t, script)
	suffix, _ := settings["url"].(string)
	settings["url"] = receiver.URL + suffix
	s.Put(s.path+"/targets/hook", settings)
	return receiver
}

func (s *scene) send(ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		s.Publish(s.queue, JSON{"id": id, "data": id})
	}
}

func (s *scene) awaitWaiting(reason string) string {
	s.t.Helper()
	return s.AwaitQueue(s.queue, "waiting for "+reason, func(q rig.Queue) bool {
		return q.Waiting.Reason == reason
	}).Waiting.Message
}

// awaitTimeout waits until a message's one push has timed out, and its lease still stands.
func (s *scene) awaitTimeout(id string) {
	s.t.Helper()
	rig.Await(s.t, "the timeout of "+id, func() (rig.Message, bool) {
		m := s.Message(s.queue, id)
		return m, len(m.Attempts) == 1 && m.Attempts[0].Verdict == "timeout" && m.State == "unacked"
	})
}

// want checks a reply's status and what its body has. A text that starts with "!" must be absent.
func (s *scene) want(reply rig.Reply, status int, texts ...string) {
	s.t.Helper()
	if reply.Status != status {
		s.t.Errorf("got %s, want status %d", reply, status)
	}
	s.wantIn(string(reply.Body), texts...)
}

func (s *scene) wantIn(whole string, texts ...string) {
	s.t.Helper()
	for _, text := range texts {
		if text, absent := strings.CutPrefix(text, "!"); strings.Contains(whole, text) == absent {
			s.t.Errorf("%q should be there: %v; got %s", text, !absent, whole)
		}
	}
}

func answering(status int, body string, header ...string) rig.Script {
	answer := rig.Answer{Status: status, Body: body, Header: http.Header{}}
	for i := 0; i < len(header); i += 2 {
		answer.Header.Set(header[i], header[i+1])
	}
	return func(rig.Push) rig.Answer { return answer }
}
