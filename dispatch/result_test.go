package dispatch

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"

	"sluice/dispatch/n8n"
	"sluice/queue"
	"sluice/queue/budget"
)

func pushForResult(t *testing.T, e *endpoint, reader *resultReader) answer {
	lease := queue.TrialLease("q", "hook", "{}")
	return e.send(t.Context(), &lease, pushOptions{result: reader})
}

func answering(t *testing.T, status int, body string, statesLength bool) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if statesLength {
			w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestAnAnswerIsKeptWholeOrNotAtAll(t *testing.T) {
	share := budget.NewShare(answerCopies * queue.MaxResultBytes)
	for _, size := range []int{0, maxAnswerBytes, maxAnswerBytes + 1, queue.MaxResultBytes, queue.MaxResultBytes + 1} {
		for _, status := range []int{http.StatusOK, http.StatusInternalServerError} {
			for _, statesLength := range []bool{true, false} {
				body, reader := strings.Repeat("x", size), &resultReader{share: share}
				a := pushForResult(t, endpointAt(t, answering(t, status, body, statesLength), 0), reader)
				reader.release()

				want := queue.Answer{Status: status, ContentType: a.result.ContentType, Body: body}
				if size > queue.MaxResultBytes {
					want.Body, want.Omitted = "", queue.OmittedTooLarge
				}
				if *a.result != want || a.err != nil {
					t.Errorf("a %d of %d bytes kept %d, omitted %q, error %v",
						status, size, len(a.result.Body), a.result.Omitted, a.err)
				}
			}
		}
	}
	if share.TryReserve(share.Size()) == nil {
		t.Error("memory is still reserved")
	}
}

func TestWaitingForMemoryDoesNotTimeAPushOut(t *testing.T) {
	const timeout = time.Second
	share, body := budget.NewShare(queue.MaxResultBytes), strings.Repeat("x", queue.MaxResultBytes)
	began := time.Now()
	time.AfterFunc(timeout*3/2, share.TryReserve(share.Size()).Release)

	a := pushForResult(t, endpointAt(t, answering(t, http.StatusOK, body, true), timeout), &resultReader{share: share})
	if took := time.Since(began); a.err != nil || a.result.Body != body || took < timeout {
		t.Errorf("after %s it kept %d bytes, with the error %v", took, len(a.result.Body), a.err)
	}
}

func TestAFollowedRunThatSucceedsWithNoAnswerSaysSo(t *testing.T) {
	proxys := said(http.StatusGatewayTimeout, "<h1>504</h1>")
	proxys.result = &queue.Answer{Status: proxys.status, Body: string(proxys.body)}
	for name, r := range map[string]*reply{
		"its gateway died":   nil,
		"a proxy gave up":    followedEndpoint(t, AckSuccess).replyTo(proxys, n8n.Traits{}),
		"the connection cut": followedEndpoint(t, AckSuccess).replyTo(answer{written: true, err: io.EOF}, n8n.Traits{}),
	} {
		if r.answerFor(queue.Ack) != lostAnswer || r.answerFor(queue.Fail) != nil {
			t.Errorf("%s: a success has %+v, and a failure %+v", name, r.answerFor(queue.Ack), r.answerFor(queue.Fail))
		}
	}
}
