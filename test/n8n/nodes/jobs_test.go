//go:build n8n

package nodes_test

import (
	"net/url"

	"sluice/test/rig"
)

type jobCounts struct{ Total, Published, Done, Dead, Missing int }

type member struct {
	Job struct {
		ID    string
		Total int
	}
}

func (s *site) wantJob(id string, want jobCounts) {
	s.t.Helper()
	if got := rig.As[jobCounts](s.sluice.Get(s.path() + "/jobs/" + url.PathEscape(id))); got != want {
		s.t.Fatalf("job %q is %+v; want %+v", id, got, want)
	}
}

func jobCases(s *site) {
	oneJob := rig.JSON{"job": "items", "then": "finished"}

	s.run("the input items are one job across batches, and a new one in each run", func(s *site) {
		items := make([]rig.JSON, 1001)
		for i := range items {
			items[i] = rig.JSON{"n": i}
		}
		workflow, _ := s.feed(items, s.action("publish", oneJob))
		s.out().wantJob(output[member](s, workflow, "publish").Job.ID, jobCounts{Total: 1001, Published: 1001})

		s.sluice.Publish(s.queue, rig.JSON{"id": "again", "data": items[:2]})
		s.wantSettled("again", "ack", "")
		if jobs := rig.As[struct{ Jobs []jobCounts }](s.sluice.Get(s.out().path() + "/jobs")).Jobs; len(jobs) != 2 {
			s.t.Fatalf("the jobs are %+v", jobs)
		}
	})

	s.run("a job is closed if an item is skipped or refused, so that its report does not wait", func(s *site) {
		out := s.out()
		out.publish("taken")
		publish := s.action("publish", oneJob, byID("onConflict", "priority"), rig.JSON{"jobId": "j"})
		publish["onError"] = "continueRegularOutput"
		s.feed([]rig.JSON{
			{"id": "a", "onConflict": "skip"}, {"id": "a", "onConflict": "skip"}, {"id": "taken", "onConflict": "skip"},
			{"id": "refused", "onConflict": "error", "priority": 101},
		}, publish)
		s.wantSettled("m", "ack", "")
		out.wantJob("j", jobCounts{Total: 3, Published: 1, Missing: 2})
	})

	s.run("under Retry On Fail, each try adds to the same job", func(s *site) {
		out := s.out()
		s.sluice.Patch(out.path(), rig.JSON{"maxDepth": 2})
		publish := s.action("publish", oneJob)
		publish["retryOnFail"], publish["maxTries"], publish["waitBetweenTries"] = true, 5, 2000
		workflow, _ := s.feed([]rig.JSON{{}, {}, {}}, publish)
		out.await("the first try", func(q rig.Queue) bool { return q.Ready == 2 })
		s.sluice.Patch(out.path(), rig.JSON{"maxDepth": 3})
		out.wantJob(output[member](s, workflow, "publish").Job.ID, jobCounts{Total: 3, Published: 3})
	})

	s.run("a job with a given total can be read and closed, and the trigger names it", func(s *site) {
		out, reports := s.out(), s.at(s.queue+" reports")
		job := rig.JSON{"queue": named(out.queue), "jobId": "a/7"}
		workflow, _ := s.feed([]rig.JSON{{}, {}},
			s.action("publish", job, rig.JSON{"job": "given", "jobTotal": "={{ '5' }}", "then": reports.queue}),
			s.action("getJob", job), s.action("closeJob", job))
		open, closed := output[jobCounts](s, workflow, "getJob"), output[jobCounts](s, workflow, "closeJob")
		if open != (jobCounts{Total: 5, Published: 2}) || closed != (jobCounts{Total: 5, Published: 2, Missing: 3}) {
			s.t.Fatalf("the job was %+v, and then %+v", open, closed)
		}

		if got := output[member](s, out.deploy(out.trigger()), "Trigger").Job; got.ID != "a/7" || got.Total != 5 {
			s.t.Errorf("the trigger gave the job %+v", got)
		}
		report := output[struct{ Data jobCounts }](s, reports.deploy(reports.trigger()), "Trigger").Data
		if report != (jobCounts{Total: 5, Done: 2, Missing: 3}) {
			s.t.Errorf("the report is %+v", report)
		}
	})
}
