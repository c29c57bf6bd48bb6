package sources

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/test/rig"
)

const mib = 1 << 20

// answering gives the URL of a source that replies with its result, whose queue gives up after two attempts.
func answering(g *rig.Client, name string, settings, target rig.JSON) string {
	settings["reply"] = "result"
	url := save(g, name, settings)
	g.Patch("/queues/"+name, rig.JSON{"retry": rig.JSON{"maxAttempts": 2, "strategy": "fixed", "baseMs": 1}})
	if target != nil {
		g.Put("/queues/"+name+"/targets/n8n", target)
	}
	return url
}

// call posts in the background. If it gets no reply, the status is 0.
func call(g *rig.Client, url string, body any) <-chan rig.Reply {
	replies := make(chan rig.Reply, 1)
	caller := provider(g)
	go func() {
		reply, _ := caller.Try(http.MethodPost, url, body)
		replies <- reply
	}()
	return replies
}

func typed(contentType string) http.Header { return http.Header{"Content-Type": {contentType}} }

func wantAnswer(t *testing.T, reply rig.Reply, status int, contentType, body string) {
	t.Helper()
	if reply.Status != status || reply.Header.Get("Content-Type") != contentType || string(reply.Body) != body {
		t.Errorf("got %d %s, %d bytes: %.300q; want %d %s, %d bytes: %.300q", reply.Status,
			reply.Header.Get("Content-Type"), len(reply.Body), reply.Body, status, contentType, len(body), body)
	}
}

func wantNoAnswer(t *testing.T, reply rig.Reply, text string) {
	t.Helper()
	wantRefusal(t, reply, http.StatusBadGateway, text)
	want(t, "code", rig.As[rig.Refusal](reply).Error.Code, "NO_ANSWER")
}

func everyByte(size int) string {
	body := make([]byte, size)
	for i := range body {
		body[i] = byte(i % 251)
	}
	return string(body)
}

func TestACallerGetsTheAnswerByteForByte(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g := rig.Start(t, store)
		answers := make(chan rig.Answer, 1)
		receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer { return <-answers })
		url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": receiver.URL, "format": "raw"})
		g.Patch("/queues/form", rig.JSON{"debounce": rig.JSON{"quietMs": 3_600_000}})

		for _, size := range []int{0, 1, 16<<10 + 1, 256<<10 + 1, mib} {
			answers <- rig.Answer{Status: http.StatusCreated, Header: typed("image/png"), Body: everyByte(size)}
			reply := provider(g.Client).Post(url, "a=1")
			wantAnswer(t, reply, http.StatusCreated, "image/png", everyByte(size))
			want(t, "id", reply.Header.Get("Sluice-Message-Id"), receiver.Next().Header.Get("Sluice-Message-Id"))
			want(t, "policy", reply.Header.Get("Content-Security-Policy"),
				"sandbox allow-forms allow-popups allow-popups-to-escape-sandbox allow-downloads")
		}
		answers <- rig.Answer{Body: everyByte(mib + 1)}
		wantNoAnswer(t, provider(g.Client).Do(http.MethodPost, url, "a=1"), "over 1 MiB")
		want(t, "acked", g.AwaitDrained("form").Acked, 6)
	})
}

func TestWhatACallerGetsOfEachEnding(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	const text, own = "text/plain", "the workflow's own words"
	says := func(status int, headers ...string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", text)
			for i := 0; i < len(headers); i += 2 {
				w.Header().Set(headers[i], headers[i+1])
			}
			w.WriteHeader(status)
			_, _ = io.WriteString(w, own+r.Header.Get("Sluice-Delivery-Count"))
		}
	}
	failsOnce := func(w http.ResponseWriter, r *http.Request) {
		says(map[string]int{"1": 500, "2": 200}[r.Header.Get("Sluice-Delivery-Count")])(w, r)
	}
	hangsUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

	for i, c := range []struct {
		name     string
		target   rig.JSON
		receiver http.HandlerFunc
		status   int    // of the answer, or 0 for a refusal of Sluice's own
		says     string // the attempt whose answer it is, or the refusal's words
	}{
		{"a failure that is retried stays unseen", rig.JSON{}, failsOnce, 200, "2"},
		{"the last failure is passed on", rig.JSON{}, says(422), 422, "2"},
		{"a workflow can make a failure final", rig.JSON{}, says(404, "Sluice-Action", "dead"), 404, "1"},
		{"doneWhen can make it final", rig.JSON{"doneWhen": "status < 500"}, says(400), 400, "1"},
		{"finished passes on a failed run's", rig.JSON{"ack": "finished"}, says(500), 500, "1"},
		{"a dead message is no success", rig.JSON{"doneWhen": "body.ok"}, says(200), 0, "failed"},
		{"no answer came", rig.JSON{}, hangsUp, 0, "failed"},
		{"no answer came, and none was needed", rig.JSON{"ack": "immediately"}, hangsUp, 0, "handled"},
		{"a success is cut", rig.JSON{"ack": "immediately"}, says(200, "Content-Length", "99"), 0, "handled"},
		{"a failure is cut", rig.JSON{}, says(500, "Content-Length", "99"), 0, "failed"},
		{"the body is packed", rig.JSON{}, says(200, "Content-Encoding", "br"), 0, "handled"},
		{"a redirect has lost its address", rig.JSON{"doneWhen": "true"}, says(303, "Location", "/a"), 0, "redirect"},
	} {
		t.Run(c.name, func(t *testing.T) {
			server := httptest.NewServer(c.receiver)
			defer server.Close()
			c.target["url"] = server.URL
			url := answering(g.In(t), fmt.Sprint("case", i), rig.JSON{}, c.target)
			reply := provider(g.In(t)).Do(http.MethodPost, url, "{}")
			if c.status != 0 {
				wantAnswer(t, reply, c.status, text, own+c.says)
				return
			}
			wantNoAnswer(t, reply, c.says)
			wantAbsent(t, string(reply.Body), own, "127.0.0.1", "doneWhen", "case")
		})
	}
}

func TestUnderImmediatelyAMessageThatKeepsItsResultAwaitsTheAnswer(t *testing.T) {
	t.Parallel()
	g, release := rig.Start(t, rig.Embedded), make(chan struct{})
	receiver := rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		p.HoldUntil(release)
		return rig.Answer{Header: typed("text/plain"), Body: "slow"}
	})
	url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": receiver.URL, "ack": "immediately"})
	replies := call(g.Client, url, "{}")
	receiver.Next()

	g.Publish("form", rig.JSON{"data": "a later one, which is acked without its answer"})
	g.AwaitQueue("form", "one ack", func(q rig.Queue) bool { return q.Acked > 0 })
	close(release)
	wantAnswer(t, <-replies, http.StatusOK, "text/plain", "slow")
}

func TestUnderLaterTheAckIsTheAnswer(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer { return rig.Answer{Status: 202, Body: "taken"} })
	url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": receiver.URL, "ack": "later"})

	ack := func(body any) rig.Reply {
		replies := call(g.Client, url, "{}")
		push := receiver.Next()
		rig.Await(t, "the 202 to be logged", func() (rig.Message, bool) {
			m := g.Message("form", push.MessageID)
			return m, len(m.Attempts) > 0
		})
		provider(g.Client).Post(push.LeaseURL+"/ack", body)
		return <-replies
	}
	wantAnswer(t, ack(`{"price": 12.0}`), http.StatusOK, "application/json", `{"price": 12.0}`)
	want(t, "an ack with no body", ack(nil).Status, http.StatusNoContent)
}

func TestAnEchoGivesAwayNoSecret(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	const page = `<a class="contact-form" href="/webhook/contact-form">production</a>`
	receiver := rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		everything, _ := json.Marshal([]any{p.URI, p.Header, json.RawMessage(p.Body)})
		return rig.Answer{Header: typed("text/html"), Body: map[string]string{
			`"page"`: page, `"all"`: strings.Repeat(" ", 300<<10) + string(everything), `"lease"`: p.LeaseURL,
			`"key"`:   p.Header.Get("X-Api-Key"),
			`"token"`: strings.ReplaceAll(p.Header.Get("Authorization"), "/", `\/`), `"query"`: "s=Zq81LmPw03xTk",
		}[string(p.Data)]}
	})
	url := answering(g.Client, "site", rig.JSON{}, rig.JSON{
		"url":     receiver.URL + "/webhook/contact-form?sig=Zq81LmPw03xTk",
		"headers": rig.JSON{"Authorization": "Bearer open/sesame", "X-Api-Key": "swordfish", "X-Stage": "production"},
	})

	wantAnswer(t, provider(g.Client).Post(url, `"page"`), http.StatusOK, "text/html", page)
	receiver.Next()
	for _, part := range []string{`"all"`, `"lease"`, `"key"`, `"token"`, `"query"`} {
		body := strings.TrimSpace(string(provider(g.Client).Post(url, part).Body))
		push := receiver.Next()
		want(t, part+" is hidden", strings.Contains(body, "[hidden]"), true)
		wantAbsent(t, body, "contact-form", "Zq81LmPw03xTk", "sesame", "swordfish", "production",
			push.LeaseURL[strings.LastIndexByte(push.LeaseURL, '.'):], push.Header.Get("Webhook-Signature"))
	}
}

func TestACallerWhoCannotWaitGetsTheID(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	receiver := rig.NewReceiver(t, func(p rig.Push) rig.Answer {
		return rig.Answer{Header: typed("application/json"), Body: string(p.Data)}
	})
	url := answering(g.Client, "form", rig.JSON{
		"id": "body.id", "waitMs": 1, "priority": "body.rank",
		"routes": []rig.JSON{{"queue": "form", "when": "body.id != nil"}},
	}, nil)
	post := func(body string) rig.Reply { return provider(g.Client).Do(http.MethodPost, url, body) }
	const jsonType = "application/json; charset=utf-8"

	wantAnswer(t, post(`{"id":1}`), http.StatusAccepted, jsonType, `{"outcome":"accepted","messageId":"form:1"}`)
	wantAnswer(t, post(`{"id":1}`), http.StatusAccepted, jsonType, `{"outcome":"duplicate","messageId":"form:1"}`)
	g.Patch("/sources/form", rig.JSON{"waitMs": 300_000})
	want(t, "a filtered request", outcomeOf(post(`{}`)), "filtered")
	want(t, "a probe", provider(g.Client).Do(http.MethodHead, url, nil).Status, http.StatusOK)
	wantNoAnswer(t, post(`{"id":2,"rank":"high"}`), "failed")

	replies := call(g.Client, url, `{"id":3}`)
	g.AwaitQueue("form", "a second message", func(q rig.Queue) bool { return q.Ready == 2 })
	g.Delete("/queues/form/messages/form:3")
	wantNoAnswer(t, <-replies, "removed")

	replies = call(g.Client, url, `{"id":4}`)
	g.AwaitQueue("form", "a second message", func(q rig.Queue) bool { return q.Ready == 2 })
	g.Stop()
	wantAnswer(t, <-replies, http.StatusAccepted, jsonType, `{"outcome":"accepted","messageId":"form:4"}`)

	g.Restart()
	g.Put("/queues/form/targets/n8n", rig.JSON{"url": receiver.URL})
	wantAnswer(t, post(`{"id":1}`), http.StatusOK, "application/json", `{"id":1}`)
	want(t, "another request with that id", outcomeOf(post(`{"id":1,"guess":true}`)), "duplicate")
	g.AwaitDrained("form")
	g.Post("/queues/form/purge", rig.JSON{})
	want(t, "a repeat whose result is gone", outcomeOf(post(`{"id":1}`)), "duplicate")
}

func TestAFollowedRunsAnswerComesBeforeItsEndAndOutlivesItsGateway(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		g, n8n := rig.Start(t, store, rig.ShortLease), rig.NewN8n(t, rig.Workflow{ID: "w", Path: "form"})
		n8n.Connect(g.Client, "main")
		url := answering(g.Client, "form", rig.JSON{"id": "body.id"}, rig.JSON{"url": n8n.URL + "/webhook/form"})
		wantStarted := func() {
			t.Helper()
			wantAnswer(t, provider(g.Client).Post(url, `{"id":1}`),
				http.StatusOK, "application/json; charset=utf-8", `{"message":"Workflow was started"}`)
		}
		wantStarted()
		want(t, "state", g.Message("form", "form:1").State, "unacked")

		g.Kill()
		g.Restart()
		n8n.Finish(1, "")
		want(t, "acked", g.AwaitDrained("form").Acked, 1)
		wantStarted()
	})
}

func TestAFollowedRunUnderLaterIsAnsweredByItsAck(t *testing.T) {
	t.Parallel()
	g, n8n := rig.Start(t, rig.Embedded), rig.NewN8n(t, rig.Workflow{ID: "w", Path: "form"})
	n8n.Connect(g.Client, "main")
	url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": n8n.URL + "/webhook/form", "ack": "later"})
	replies := call(g.Client, url, "{}")
	push := n8n.Webhooks.Next()
	n8n.Finish(1, "")
	rig.Await(t, "the run's end to be logged", func() (rig.Message, bool) {
		m := g.Message("form", push.MessageID)
		return m, len(m.Attempts) > 0
	})
	provider(g.Client).Post(push.LeaseURL+"/ack", "[1]")
	wantAnswer(t, <-replies, http.StatusOK, "application/json", "[1]")
}

func TestOnlyARequestWithOneMessageHasAResult(t *testing.T) {
	t.Parallel()
	g := rig.Start(t, rig.Embedded)
	for _, c := range []struct {
		settings rig.JSON
		refusal  string
	}{
		{rig.JSON{"split": "body.events"}, "split"},
		{rig.JSON{"verify": rig.JSON{"scheme": "meta", "secret": "s", "token": "t"}}, "meta"},
		{rig.JSON{"routes": []rig.JSON{{"queue": "a"}, {"queue": "b", "when": "body.b"}}}, "routes"},
		{rig.JSON{"waitMs": 300_001}, "waitMs"},
		{rig.JSON{"waitMs": 0}, "waitMs"},
		{rig.JSON{"waitMs": 1000, "reply": nil}, "waitMs"},
		{rig.JSON{"reply": "answer"}, `Expected "result"`},
		{rig.JSON{"reply": rig.JSON{"result": true}}, "Unrecognized key"},
		{rig.JSON{"routes": []rig.JSON{{"queue": "a", "when": "body.a"}, {"queue": "a"}}}, ""},
	} {
		settings := rig.JSON{"routes": []rig.JSON{{"queue": "a"}}, "reply": "result"}
		maps.Copy(settings, c.settings)
		if c.refusal == "" {
			want(t, "reply", rig.As[struct{ Reply string }](g.Put("/sources/form", settings)).Reply, "result")
		} else {
			wantRefusal(t, g.Do(http.MethodPut, "/sources/form", settings), http.StatusBadRequest, c.refusal)
		}
	}
}
