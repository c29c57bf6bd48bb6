package sources

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestOnlyTheContentTypeOfAnAnswersHeadersIsPassedOn(t *testing.T) {
	t.Parallel()
	one := rig.Start(t, rig.Redis)
	two := one.Peer()
	const page = "<script>fetch('/ui')</script>"
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
		return rig.Answer{Body: page, Header: http.Header{
			"Content-Type": {"text/html"}, "Set-Cookie": {"session=theirs"}, "Refresh": {"0; url=/ui"},
			"Content-Security-Policy": {"sandbox allow-scripts"}, "Cache-Control": {"public, max-age=60"},
		}}
	})
	url := answering(one.Client, "form", rig.JSON{}, rig.JSON{"url": receiver.URL})

	for _, url := range []string{url, strings.Replace(url, one.URL, two.URL, 1)} {
		reply := provider(one.Client).Post(url, "{}")
		wantAnswer(t, reply, http.StatusOK, "text/html", page)
		wantAbsent(t, fmt.Sprint(reply.Header), "theirs", "Refresh", "allow-scripts", "allow-same-origin", "max-age")
		want(t, "sniffing", reply.Header.Get("X-Content-Type-Options"), "nosniff")
	}
}

// Forty answers of unknown length need more than the gateway's memory for answers, so some wait for their turn.
func TestLargeAnswersTakeTurnsAndAllArriveWhole(t *testing.T) {
	t.Parallel()
	const callers = 40
	g, body := rig.Start(t, rig.Embedded), everyByte(300<<10)
	begun, release := make(chan struct{}, callers), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Content-Type"] = nil
		_, _ = io.WriteString(w, body[1:])
		_ = http.NewResponseController(w).Flush()
		begun <- struct{}{}
		<-release
		_, _ = io.WriteString(w, "!")
	}))
	defer server.Close()
	url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": server.URL, "concurrency": callers})

	var replies []<-chan rig.Reply
	for range callers {
		replies = append(replies, call(g.Client, url, "{}"))
		<-begun
	}
	close(release)
	for _, reply := range replies {
		wantAnswer(t, <-reply, http.StatusOK, "", body[1:]+"!")
	}
}

func TestUnderLaterAFollowedRunThatFailsGivesNoAnswer(t *testing.T) {
	t.Parallel()
	g, n8n := rig.Start(t, rig.Embedded), rig.NewN8n(t, rig.Workflow{ID: "w", Path: "form"})
	n8n.Connect(g.Client, "main")
	url := answering(g.Client, "form", rig.JSON{}, rig.JSON{"url": n8n.URL + "/webhook/form", "ack": "later"})
	replies := call(g.Client, url, "{}")
	for execution := range 2 {
		n8n.Webhooks.Next()
		n8n.Finish(execution+1, "the shelf is empty")
	}
	reply := <-replies
	wantNoAnswer(t, reply, "failed")
	wantAbsent(t, string(reply.Body), "shelf")
}

func TestACallerWhoIsRefusedAWaitHasStoredNothing(t *testing.T) {
	t.Parallel()
	const waiters = 24 // half of the connections that 128 descriptors allow
	program := []string{"sh", "-c", `ulimit -n 128 && exec "$@"`, "sh", rig.Binary(t)}
	g := rig.StartProgram(t, program, rig.Embedded)
	url := answering(g.Client, "form", rig.JSON{}, nil)
	for range waiters {
		call(g.Client, url, "{}")
	}
	g.AwaitQueue("form", "every caller's message", func(q rig.Queue) bool { return q.Ready == waiters })
	want(t, "one more", provider(g.Client).Do(http.MethodPost, url, "{}").Status, http.StatusServiceUnavailable)
	want(t, "stored", g.Queue("form").Ready, waiters)
}
