//go:build n8n

package follow_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"sluice/test/n8n/lab"
	"sluice/test/rig"
)

var resultScenarios = []scenario{
	{"a job of 500 with three dead reports once, across a kill", reportsAJobOnce},
	{"a form gets the Respond node's answer byte for byte, under a cap", answersAForm},
}

func answersAForm(s *site) {
	const (
		forms, concurrency = 6, 2
		contentType        = "text/html; charset=utf-8"
		line, lines        = "<p>Grüße 東京 ✓</p>", 8400 // just over 200 KB
	)
	released := make(chan struct{})
	service := rig.NewReceiver(s.t, rig.Hold(released))
	page := fmt.Sprintf("={{ $('Webhook').first().json.body.name + '%s'.repeat(%d) }}", line, lines)
	s.follow(lab.Chain(s.path,
		s.webhook(respondNode, nil),
		lab.Node("Call", "n8n-nodes-base.httpRequest", 4.2, rig.JSON{"method": http.MethodPost, "url": service.URL}),
		respond(page, rig.JSON{"responseCode": 201, "responseHeaders": responseHeader("Content-Type", contentType)}),
	), concurrency, rig.JSON{"format": "raw"})
	source := rig.As[struct{ URL string }](s.gateway.Put("/sources/form", rig.JSON{
		"routes": []rig.JSON{{"queue": queue}}, "reply": "result", "waitMs": 300_000,
	}))

	browser := rig.NewClient(s.t, "")
	browser.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	browser.Header.Set("Accept-Encoding", "gzip, deflate, br")
	var callers sync.WaitGroup
	for i := range forms {
		callers.Go(func() {
			name := fmt.Sprint("Zoë & ", i)
			reply, err := browser.Try(http.MethodPost, source.URL, url.Values{"name": {name}}.Encode())
			gotType, body := reply.Header.Get("Content-Type"), name+strings.Repeat(line, lines)
			if reply.Status != http.StatusCreated || gotType != contentType || string(reply.Body) != body {
				s.t.Errorf("%s got %d %s, %d bytes: %.100q (%v); want 201 %s, %d bytes",
					name, reply.Status, gotType, len(reply.Body), reply.Body, err, contentType, len(body))
			}
		})
	}
	service.Take(concurrency)
	s.gateway.AwaitQueue(queue, "the other forms to wait", func(q rig.Queue) bool {
		return q.Unacked == concurrency && q.Ready == forms-concurrency
	})
	close(released)
	callers.Wait()

	q := s.gateway.AwaitDrained(queue)
	if q.Acked != forms || len(service.Pushes()) != forms || service.Peak() != concurrency {
		s.t.Errorf("%d runs, %d at once, and the queue is %+v", len(service.Pushes()), service.Peak(), q)
	}
}

func reportsAJobOnce(s *site) {
	const total = 500
	isBad := map[int]bool{7: true, 250: true, 499: true}
	// The workflow is as small as can be, and is not followed, since n8n's work decides how long this takes.
	answer := respond("checked", rig.JSON{"responseCode": "={{ $json.body.data.fails ? 500 : 200 }}"})
	s.start()
	s.putTarget(s.deploy(lab.Chain(s.path, s.webhook(respondNode, nil), answer)), 5, nil)
	final := rig.NewReceiver(s.t, rig.Accept)
	s.gateway.Put("/queues/reports/targets/final", rig.JSON{"url": final.URL})
	s.gateway.PublishMany(queue, total, func(i int) rig.JSON {
		return rig.JSON{
			"data": rig.JSON{"fails": isBad[i]}, "job": rig.JSON{"id": "crawl", "total": total}, "then": "reports",
		}
	})

	for acked := 50; acked < total; acked += 50 { // in steps, since each wait has a deadline
		q := s.gateway.AwaitQueue(queue, fmt.Sprint(acked, " done"), func(q rig.Queue) bool { return q.Acked >= acked })
		if acked == 100 {
			if q.Ready == 0 {
				s.t.Fatalf("the job was over before the kill: %+v", q)
			}
			s.gateway.Kill()
			s.gateway.Restart()
		}
	}

	type counts struct {
		Type, Job                  string
		Total, Done, Dead, Deleted int
	}
	var report counts
	if err := json.Unmarshal(final.Next().Data, &report); err != nil {
		s.t.Fatal(err)
	}
	want := counts{Type: "job.finished", Job: "crawl", Total: total, Done: total - len(isBad), Dead: len(isBad)}
	if report != want {
		s.t.Errorf("the report is %+v, want %+v", report, want)
	}
	s.gateway.AwaitDrained("reports")
	s.gateway.Kill()
	s.gateway.Restart()
	if reports := s.gateway.AwaitDrained("reports"); reports.Acked != 1 || len(final.Pushes()) != 1 {
		s.t.Errorf("%d reports were pushed, and their queue is %+v", len(final.Pushes()), reports)
	}
}
