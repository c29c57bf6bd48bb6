package api_test

import (
	"testing"

	"sluice/test/rig"
)

// withKey gives the same queue as a new key reaches it. The key's scope is the queue's name followed by a pattern.
func (s *scene) withKey(pattern string, can ...string) *scene {
	return s.as(s.WithToken(newKey(s.Client, s.queue+pattern, can...).Token))
}

func TestWhatAKeyMayDoWithLimitsAndResults(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"it learns the name of no queue outside its scope": func(s *scene) {
			rival := s.beside("rival")
			s.limit(JSON{"concurrency": 2}, rival)
			rival.sendWith(JSON{"group": "globex"}, "r")
			rival.take()
			s.send("a", "b")
			s.wantLeased("a")
			s.wantIn(s.awaitWaiting("limit"), rival.queue)

			tenant := s.withKey("", "publish", "consume", "subscribe", "read")
			s.wantIn(tenant.awaitWaiting("limit"), `" (1 running), queues outside this key's scope (1 running)`)
			for _, path := range []string{"/queues", s.path, "/metrics"} {
				s.want(tenant.Get(path), 200, "!rival", "!globex")
			}
			s.want(tenant.Do("PATCH", s.path, JSON{"limits": nil}), 403)
			s.want(tenant.Do("PUT", s.path, JSON{"limits": []string{}}), 400)
		},

		"then needs the right to publish there": func(s *scene) {
			narrow, wide := s.withKey("", "publish"), s.withKey("*", "publish")
			message := JSON{"id": "m", "data": 1, "upsert": true, "then": s.queue + ".next"}
			s.want(narrow.tryPublish(message), 403, "outside this key's scope")
			s.want(narrow.Post(s.path+"/batch", JSON{"messages": []JSON{message, {"data": 2}}}), 200,
				`"status":403`, `"status":201`)
			s.want(wide.tryPublish(message), 201)

			inherits := JSON{"id": "m", "data": "changed", "upsert": true}
			s.want(narrow.tryPublish(inherits), 403, "Give then in the upsert", "!.next")
			s.want(narrow.Post(s.path+"/batch", JSON{"messages": []JSON{inherits}}), 200, `"status":403`)
			s.want(s.Get(s.path+"/messages/m"), 200, "!changed")
			s.want(wide.tryPublish(inherits), 200)
			s.want(s.tryPublish(inherits), 200)
			s.want(s.Get(s.path+"/messages/m"), 200, "changed", `.next"`)
		},

		"closing a job needs that right too": func(s *scene) {
			s.Publish(s.queue, JSON{"data": 1, "then": s.queue + ".next", "job": JSON{"id": "j", "total": 2}})
			s.want(s.withKey("", "publish").Do("POST", s.path+"/jobs/j/close", nil), 403, "!.next")
			s.want(s.Get(s.path+"/jobs/j"), 200, `"missing":0`)
			s.want(s.withKey("*", "publish").Post(s.path+"/jobs/j/close", nil), 200, `"missing":1`)
		},

		"without read it gets only the results of its own messages": func(s *scene) {
			owner, other := s.withKey("", "publish"), s.withKey("", "publish")
			repeat := JSON{"idempotencyKey": "m", "data": 1}
			skip := JSON{"id": "m", "data": 1, "onConflict": "skip"}
			s.Patch(s.path, JSON{"dedupeMs": 600_000})
			answer := owner.ask(repeat)
			s.finish(`"sesame"`)
			s.want(answer(), 201, "sesame")
			for _, message := range []JSON{repeat, skip} {
				s.want(other.ask(message)(), 403, "needs the ability read", "!sesame")
				s.wantIn(string(owner.ask(message)().Body), "sesame")
				s.wantIn(string(s.withKey("", "publish", "read").ask(message)().Body), "sesame")
			}
		},

		"an upsert makes the result that of whoever gave the data": func(s *scene) {
			first, second := s.withKey("", "publish"), s.withKey("", "publish")
			displaced := first.ask(JSON{"id": "m", "data": 1, "delayMs": 600_000})
			s.AwaitQueue(s.queue, "the message", func(q rig.Queue) bool { return q.Delayed == 1 })
			answer := second.ask(JSON{"id": "m", "data": 2, "upsert": true})
			s.finish(`"sesame"`)
			s.want(answer(), 200, "sesame")
			s.want(displaced(), 403, "!sesame")
		},

		"an old repeat does not reach a new message of its id": func(s *scene) {
			early, repeat := s.withKey("", "publish"), JSON{"idempotencyKey": "m", "data": 1}
			early.Publish(s.queue, repeat)
			s.finish(nil)
			s.Publish(s.queue, JSON{"id": "m", "data": 2, "keepResult": true})
			s.finish(`"sesame"`)
			s.want(early.ask(repeat)(), 403, "!sesame")
		},

		"a key that is revoked while it waits gets no result": func(s *scene) {
			key := newKey(s.Client, s.queue, "publish", "read")
			answer := s.as(s.WithToken(key.Token)).ask(JSON{"data": 1})
			lease := s.take()
			s.Delete("/keys/" + key.ID)
			s.Post(lease.LeaseURL+"/ack", `"sesame"`)
			s.want(answer(), 201, `"result":null`)
		},
	})
}
