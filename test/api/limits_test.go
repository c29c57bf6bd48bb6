package api_test

import (
	"strings"
	"testing"

	"sluice/test/rig"
)

// limit puts this queue and others under a limit that has its name.
func (s *scene) limit(settings JSON, others ...*scene) (path string) {
	s.t.Helper()
	path = "/limits/" + s.queue
	s.Put(path, settings)
	for _, user := range append(others, s) {
		s.Patch(user.path, JSON{"limits": []string{s.queue}})
	}
	return path
}

// sendWith publishes messages that have the same further fields.
func (s *scene) sendWith(fields JSON, ids ...string) {
	s.t.Helper()
	for _, id := range ids {
		fields["id"], fields["data"] = id, id
		s.Publish(s.queue, fields)
	}
}

// wantLeased leases all that it can get now, and checks the ids in order.
func (s *scene) wantLeased(want string) []delivery {
	s.t.Helper()
	leases := s.pull(100, 0)
	ids := make([]string, len(leases))
	for i := range leases {
		ids[i] = leases[i].ID
	}
	if strings.Join(ids, " ") != want {
		s.t.Fatalf("leased %q, want %q", ids, want)
	}
	return leases
}

func (s *scene) awaitTooLate(id string) {
	s.t.Helper()
	rig.Await(s.t, "the expiry of "+id, func() (rig.Message, bool) {
		m := s.Message(s.queue, id)
		return m, m.State == "dead" && m.Attempts[len(m.Attempts)-1].Verdict == "too_late"
	})
}

func TestLimits(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"a puller and a target share a cap": func(s *scene) {
			pushed := s.beside("pushed")
			limit := s.limit(JSON{"concurrency": 2}, pushed)
			s.send("a", "b")
			leases := s.wantLeased("a b")
			receiver := pushed.target(JSON{"concurrency": 5}, rig.Hold(nil))
			pushed.send("c", "d")
			s.wantIn(pushed.awaitWaiting("limit"), "cap of 2", `"`+s.queue+`" (2 running)`)

			s.Post(leases[0].LeaseURL+"/ack", nil)
			receiver.Next()
			s.want(s.Get(limit), 200, `"inUse":2`, `.pushed","inUse":1,"waiting":true`)
			s.want(s.Put(limit, JSON{"concurrency": 3}), 200)
			receiver.Next()
		},

		"it can be deleted once no queue names it": func(s *scene) {
			other := s.beside("other")
			limit := s.limit(JSON{"concurrency": 2}, other)
			s.send("a")
			s.take()
			s.want(s.Do("DELETE", limit, nil), 409, "take it out of that queue's limits")
			s.Delete(s.path)
			s.want(s.Get(limit), 200, `"inUse":0`, `!"inUse":1`)
			s.want(s.Patch(other.path, JSON{"limits": nil}), 200, `"limits":[]`)
			s.want(s.Delete(limit), 204)
			s.want(s.Do("GET", limit, nil), 404, `"type":"limit"`)
		},

		"a full group holds up no other and an idle one is not shown": func(s *scene) {
			limit := s.limit(JSON{"perGroup": JSON{"concurrency": 1}})
			s.sendWith(JSON{"group": "acme", "priority": 100}, "a1", "a2")
			s.sendWith(JSON{"group": "globex"}, "g1")
			leases := s.wantLeased("a1 g1")
			s.wantIn(s.awaitWaiting("limit"), `Group "acme"`)
			s.Post(leases[1].LeaseURL+"/ack", nil)
			s.want(s.Get(limit), 200, `"group":"acme","inUse":1`, "!globex")

			s.Patch(s.path, JSON{"retry": JSON{"baseMs": 600_000, "maxMs": 600_000}})
			s.Post(leases[0].LeaseURL+"/fail", nil)
			s.wantLeased("a2")
			s.want(s.Get(s.path+"/messages/a1"), 200, `"state":"delayed"`, `"group":"acme","priority":100`)
		},

		"retries count against a rate": func(s *scene) {
			limit := s.limit(JSON{"rate": JSON{"limit": 2, "perMs": 3_600_000}})
			s.sendWith(JSON{"retry": JSON{"baseMs": 0}}, "a")
			for range 2 {
				s.Post(s.take().LeaseURL+"/fail", nil)
			}
			s.wantLeased("")
			s.wantIn(s.awaitWaiting("limit"), "rate of 2 in 1h")
			s.want(s.Get(limit), 200, `!"rateFreeAt":null`)
		},
	})
}

func TestGroupsPriorityAndExpiry(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"the highest goes first but not before its key": func(s *scene) {
			s.sendWith(JSON{"priority": -1}, "low")
			s.sendWith(JSON{"key": "k"}, "head")
			s.sendWith(JSON{"key": "k", "priority": 100}, "behind")
			s.sendWith(JSON{"priority": 1}, "urgent")
			s.wantLeased("urgent head low")
		},

		"groups take turns and can be listed and purged": func(s *scene) {
			s.sendWith(JSON{"group": "acme"}, "a1", "a2", "a3")
			s.sendWith(JSON{"group": "g & co"}, "g1")
			s.sendWith(JSON{"group": "gone"}, "x1")
			s.want(s.Get(s.path+"/messages?group=g+%26+co"), 200, `"g1"`, `!"a1"`)
			s.want(s.Post(s.path+"/purge", JSON{"group": "gone"}), 200, `"purged":1`)
			s.wantLeased("a1 g1 a2 a3")
		},

		"debounce merges no two groups": func(s *scene) {
			s.Patch(s.path, JSON{"paused": true, "debounce": JSON{"quietMs": 1, "keep": "last"}})
			s.sendWith(JSON{"key": "k", "group": "acme"}, "a")
			s.sendWith(JSON{"key": "k", "group": "globex"}, "g")
			s.Patch(s.path, JSON{"paused": false})
			s.finish(nil)
			s.finish(nil)
		},

		"an upsert keeps group and priority and starts the expiry afresh": func(s *scene) {
			s.sendWith(JSON{"group": "acme", "priority": 5, "expireAfterMs": 600_000}, "m")
			s.sendWith(JSON{"upsert": true}, "m")
			s.want(s.Get(s.path+"/messages/m"), 200, `"group":"acme","priority":5`, "!expiresAt")
			s.sendWith(JSON{"upsert": true, "group": "globex", "priority": 0}, "m")
			s.want(s.Get(s.path+"/messages/m"), 200, `"group":"globex"`, `!"priority"`)
		},

		"a paused queue expires by its own setting": func(s *scene) {
			s.Patch(s.path, JSON{"paused": true, "expireAfterMs": 1})
			s.sendWith(JSON{"expireAfterMs": 0, "key": "k"}, "never")
			s.sendWith(JSON{"key": "k"}, "late")
			s.sendWith(JSON{"delayMs": 600_000}, "delayed")
			s.awaitTooLate("late")
			s.want(s.Get(s.path), 200, `"ready":1,"delayed":1,"unacked":0,"dead":1`)
		},

		"a replay drops an expiry that has passed": func(s *scene) {
			s.want(s.tryPublish(JSON{"id": "m", "data": 1, "group": "acme", "expiresAt": "2020-01-01T00:00:00Z"}),
				201, `"state":"dead"`)
			s.awaitTooLate("m")
			s.Post(s.path+"/messages/m/replay", nil)
			s.want(s.Post(s.path+"/consume", nil), 200, `"id":"m"`, `"group":"acme"`, "!expiresAt")
		},

		"a message cannot be moved past its expiry": func(s *scene) {
			s.sendWith(JSON{"expiresAt": "2100-01-01T00:00:00Z"}, "m")
			s.want(s.Do("PUT", s.path+"/messages/m/ttl", JSON{"runAt": "2100-01-02T00:00:00Z"}), 400, "would expire")
			s.wantLeased("m")
		},
	})
}

func TestOptionsWithNoSoundMeaningAreRefused(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Embedded)
	s := &scene{Client: gateway.Client, t: t, queue: "q", path: "/queues/q"}
	s.Put(s.path, nil)
	const publish = "POST /queues/q/messages"
	for _, c := range []struct{ call, body, says string }{
		{publish, `{"data":1,"priority":101}`, "priority: "},
		{publish, `{"data":1,"priority":1.5}`, "priority: "},
		{publish, `{"data":1,"priority":"high"}`, "priority: "},
		{publish, `{"data":1,"group":"` + strings.Repeat("x", 501) + `"}`, "group: "},
		{publish, `{"data":1,"expireAfterMs":-1}`, "expireAfterMs: "},
		{publish, `{"data":1,"expiresAt":1900000000}`, "seconds"},
		{publish, `{"data":1,"expiresAt":"2100-01-01T00:00:00Z","expireAfterMs":1}`, "not both"},
		{publish, `{"data":1,"expiresAt":"2100-01-01T00:00:00Z","runAt":"2101-01-01T00:00:00Z"}`, "would expire"},
		{publish, `{"data":1,"job":{"id":"j","total":2}}`, "needs then"},
		{publish, `{"data":1,"then":"next","job":{"id":"j"}}`, "job.total: "},
		{publish, `{"data":1,"then":"next","job":{"total":2}}`, "job.id: "},
		{publish, `{"data":1,"then":"next","job":"j"}`, "job: "},
		{publish, `{"data":1,"waitMs":1000}`, "?waitMs="},
		{publish + "?waitMs=300001", `{"data":1}`, "0 to 300000"},
		{publish + "?waitMs=30s", `{"data":1}`, "0 to 300000"},
		{publish + "?wait=1", `{"data":1}`, "only waitMs"},
		{"POST /queues/q/batch?waitMs=1", `{"messages":[{"data":1}]}`, "A batch cannot wait"},
		{"GET /queues/q/messages/m/result?waitMs=-1", ``, "0 to 300000"},
		{"GET /queues/q/jobs?limit=0", ``, "1 to 1000"},
		{"PUT /queues/q/schedules/s", `{"every":"P1D","priority":101}`, "priority: "},
		{"PUT /queues/q/schedules/s", `{"every":"P1D","job":{"id":"j","total":1}}`, "job"},
		{"PUT /limits/api", `{"concurrency":-1}`, "concurrency: "},
		{"PUT /limits/api", `{"perGroup":{"rate":{"limit":5}}}`, "perGroup.rate.perMs: "},
		{"PUT /limits/api", " ", "or {} for a limit with no bounds"},
		{"PUT /limits/api", `{"perGroup":2}`, "perGroup: "},
		{"PUT /limits/api", `{"concurency":2}`, "concurency"},
		{"PATCH /queues/q", `{"limits":["api"]}`, "create it first"},
		{"PATCH /queues/q", `{"limits":"api"}`, "limits: "},
		{"PATCH /queues/q", `{"limits":["a","b","c","d","e"]}`, "at most 4"},
	} {
		method, path, _ := strings.Cut(c.call, " ")
		s.want(s.Do(method, path, c.body), 400, c.says)
	}
	s.want(s.Get(s.path), 200, `"published":0`, `"limits":[]`)
	s.want(s.Get("/limits"), 200, `{"limits":[]}`)

	// No-code tools send their empty fields too.
	blank := `{"data":1,"group":"","priority":null,"expiresAt":null,"expireAfterMs":null,"then":"","job":null}`
	s.want(s.Post(s.path+"/messages?waitMs=", blank), 201, "!result")
}
