//go:build n8n

package nodes_test

import (
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strings"

	"sluice/test/rig"
)

func sharingExampleCases(s *site) {
	s.run("the example shared-limit holds two queues to five calls at once, and a tenant to two", func(s *site) {
		api, release := s.held()
		example := withWork(s.readExample("shared-limit"), api, "Summarize", "Translate")
		s.followNote(example)
		s.n8n.Deploy(example)
		summaries, translations := s.at("summaries"), s.at("translations")
		summaries.awaitConsumers(1)
		translations.awaitConsumers(1)

		for _, tenant := range []string{"a", "b", "c"} {
			for i := range 3 {
				s.callExample("sluice-tenants", rig.JSON{"tenant": tenant, "text": "hello", "translate": i == 1})
			}
		}
		running := map[string]int{}
		for _, push := range api.Take(5) {
			var envelope struct{ Group string }
			if err := json.Unmarshal(push.Body, &envelope); err != nil {
				s.t.Fatal(err)
			}
			running[envelope.Group]++
		}
		if slices.Max(slices.Collect(maps.Values(running))) != 2 {
			s.t.Errorf("the tenants run %v", running)
		}
		summaries.await("the limit to be named", func(q rig.Queue) bool { return q.Waiting.Reason == "limit" })
		urgent := rig.As[struct{ ID string }](
			s.callExample("sluice-tenants", rig.JSON{"tenant": "d", "text": "now", "urgent": true}))
		stored := s.sluice.Get(summaries.path() + "/messages/" + urgent.ID)
		if rig.As[struct{ Priority int }](stored).Priority != 10 {
			s.t.Errorf("the urgent message is %s", stored)
		}

		close(release)
		summaries.await("seven acks", func(q rig.Queue) bool { return q.Acked == 7 })
		translations.await("three acks", func(q rig.Queue) bool { return q.Acked == 3 })
		if api.Peak() != 5 {
			s.t.Errorf("%d calls at once", api.Peak())
		}
	})

	s.run("the example fan-out runs its final step once, with the counts", func(s *site) {
		website := rig.NewReceiver(s.t, func(p rig.Push) rig.Answer {
			if strings.Contains(string(p.Data), "/gone") {
				return rig.Answer{Status: http.StatusNotFound}
			}
			return rig.Answer{}
		})
		s.sluice.Patch("/queues/pages", rig.JSON{"retry": rig.JSON{"maxAttempts": 1}})
		workflow := s.n8n.Deploy(withWork(s.readExample("fan-out"), website, "Your Work"))
		pages := []rig.JSON{{"url": "/a"}, {"url": "/gone"}, {"url": "/b"}}
		job := rig.As[member](s.callExample("sluice-fan-out", rig.JSON{"pages": pages})).Job.ID

		type summary struct{ Job, Text string }
		var got []summary
		for _, execution := range s.n8n.AwaitExecutions(workflow, "success", 4) {
			var final summary
			if execution.Output("Final Step", &final) == nil {
				got = append(got, final)
			}
		}
		if !slices.Equal(got, []summary{{job, "2 of 3 pages are done, and 1 failed"}}) {
			s.t.Fatalf("the final step gave %+v", got)
		}
	})
}
