package dispatch

import (
	"context"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"
)

func said(status int, body string, header ...string) answer {
	a := readAnswer(&http.Response{
		StatusCode: status, Header: http.Header{}, ContentLength: -1, Body: io.NopCloser(strings.NewReader(body)),
	}, nil)
	for i := 0; i < len(header); i += 2 {
		a.header.Set(header[i], header[i+1])
	}
	return a
}

const (
	n8nStarting = "n8n is starting up. Please wait"
	n8nNoItem   = `{"code":0,"message":"No item to return was found"}`
	n8nFailed   = `{"message":"Error in workflow"}`
	n8nStarted  = `{"message":"Workflow was started"}`
	n8nMismatch = `{"code":0,"message":"Unused Respond to Webhook node found in the workflow"}`
	n8nStream   = `{"type":"begin","metadata":{"nodeId":"1"}}` + "\n" +
		`{"type":"error","content":"no","metadata":{"nodeId":"2"}}`
)

func TestVerdicts(t *testing.T) {
	everywhere := func(name string) string { return strings.TrimSpace(strings.Repeat(name+" ", 4)) }
	for _, c := range []struct {
		name   string
		answer answer
		want   string // under success, finished, later and immediately
	}{
		{"200", said(200, ""), "ack ack later ack"},
		{"204", said(204, ""), "ack ack later ack"},
		{"n8n's run with no item", said(500, n8nNoItem), "ack ack later ack"},
		{"a failed run", said(500, n8nFailed), "fail ack fail ack"},
		{"a failed stream", said(200, n8nStream), "fail ack fail ack"},
		{"n8n's refusal to run", said(500, n8nMismatch), "fail fail fail ack"},
		{"a body over n8n's limit", said(500, "There was a problem executing the workflow"), "fail fail fail ack"},
		{"400", said(400, ""), "fail fail fail ack"},
		{"501", said(501, ""), "fail fail fail ack"},
		{"Lambda's crash", said(502, "Internal Server Error", "x-amzn-RequestId", "1"), "fail fail fail ack"},
		{"Vercel's crash", said(502, "", "x-vercel-error", "NO_RESPONSE_FROM_FUNCTION"), "fail fail fail ack"},
		{"a connection lost after sending", answer{written: true, err: io.ErrUnexpectedEOF}, "fail fail fail ack"},
		{"a redirect", said(302, "", "Location", "/login"), everywhere("fail")},
		{"n8n's start-up page", said(200, n8nStarting), everywhere("not_reached")},
		{"no connection", answer{err: io.EOF}, everywhere("not_reached")},
		{"401", said(401, ""), everywhere("not_reached")},
		{"403", said(403, ""), everywhere("not_reached")},
		{"404", said(404, ""), everywhere("not_reached")},
		{"405", said(405, ""), everywhere("not_reached")},
		{"a proxy's 502", said(502, "Bad Gateway"), everywhere("not_reached")},
		{"503", said(503, ""), everywhere("not_reached")},
		{"503 with Retry-After", said(503, "", "Retry-After", "5"), everywhere("throttled")},
		{"429", said(429, ""), everywhere("throttled")},
		{"410", said(410, ""), everywhere("gone")},
		{"a timeout", answer{written: true, err: os.ErrDeadlineExceeded}, "timeout timeout timeout ack"},
		{"504", said(504, ""), "timeout timeout timeout ack"},
		{"524", said(524, ""), "timeout timeout timeout ack"},
		{"a shutdown", answer{err: context.Canceled}, everywhere("release")},
		{"Sluice-Action over a 500", said(500, "", "Sluice-Action", "ACK"), everywhere("ack")},
		{"Sluice-Action over a 200", said(200, "", "Sluice-Action", "dead"), everywhere("dead")},
		{"Sluice-Action later", said(200, "", "Sluice-Action", "later"), everywhere("later")},
		{"a mistyped Sluice-Action", said(200, "", "Sluice-Action", "requeu"), everywhere("fail")},
	} {
		var got []string
		for _, mode := range []AckMode{AckSuccess, AckFinished, AckLater, AckImmediately} {
			got = append(got, judge(mode, c.answer, time.Now()).name)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func TestARunThatMayBeGoingOnKeepsItsSlot(t *testing.T) {
	cutShort := said(200, "{")
	cutShort.err = io.ErrUnexpectedEOF
	for name, c := range map[string]struct {
		answer answer
		want   verdict
	}{
		"a lost connection":         {answer{written: true, err: io.EOF}, interrupted},
		"an answer that is cut":     {cutShort, interrupted},
		"Cloudflare's lost origin":  {said(520, ""), interrupted},
		"a shutdown after sending":  {answer{written: true, err: context.Canceled}, hungUp},
		"a shutdown before sending": {answer{err: context.Canceled}, handedBack},
		"a failed dial":             {answer{err: io.EOF}, outage},
		"a timeout before sending":  {answer{err: os.ErrDeadlineExceeded}, outage},
	} {
		got := judge(AckSuccess, c.answer, time.Now())
		got.remark = ""
		if got != c.want || meanings[got.verb] == "" {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestN8nsOwnAnswers(t *testing.T) {
	for _, c := range []struct {
		answer                 answer
		skipped, isItsOwnError bool
	}{
		{said(200, `{"message":"Webhook call received"}`), true, false},
		{said(500, n8nFailed), false, true},
		{said(500, n8nMismatch), false, true},
		{said(500, `{"message":"Workflow execution failed"}`), false, true},
		{said(404, `{"code":404,"message":"The requested webhook is not registered."}`), false, true},
		{said(500, `{"message":"Out of stock"}`), false, false},
		{said(200, n8nFailed), false, false},
	} {
		if isRunSkipped(c.answer) != c.skipped || isN8nError(c.answer) != c.isItsOwnError {
			t.Errorf("%d %s was mistaken", c.answer.status, c.answer.body)
		}
	}
}

func TestRetryAfter(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for value, want := range map[string]time.Duration{
		"7": 7 * time.Second, "0.5": 500 * time.Millisecond, "0": time.Millisecond, "86400": time.Hour, "1e999999": 0,
		"Tue, 01 Jan 2030 00:01:00 GMT": time.Minute, "Mon, 01 Jan 2029 00:00:00 GMT": time.Millisecond, "soon": 0,
		"-5": 0, "NaN": 0,
	} {
		got := judge(AckSuccess, said(429, "", "Retry-After", value), now).wait
		if got != want {
			t.Errorf("Retry-After: %s holds for %v, want %v", value, got, want)
		}
	}
	got := judge(AckSuccess, said(200, "", "Sluice-Action", "requeue", "Retry-After", "86400"), now).wait
	if got != 24*time.Hour {
		t.Errorf("a message's own delay was cut to %v", got)
	}
}

func TestAdvice(t *testing.T) {
	for _, c := range []struct {
		mode   AckMode
		url    string
		answer answer
		want   string
	}{
		{AckSuccess, "http://n8n/webhook/a", said(200, n8nStarted), "When Last Node Finishes"},
		{AckLater, "http://n8n/webhook/a", said(200, n8nStarted), ""},
		{AckSuccess, "https://hooks.zapier.com/hooks/catch/1/a", said(200, ""), "Zap's last step"},
		{AckSuccess, "https://hook.eu1.make.com/a", said(200, "Accepted"), "handed over"},
		{AckSuccess, "https://hook.eu1.make.com/a", said(200, "{}"), ""},
		{AckSuccess, "http://n8n/webhook/a", said(200, "{}"), ""},
		{AckSuccess, "http://n8n/webhook-test/a", said(404, "is not registered"), "test URL"},
		{
			AckSuccess, "http://n8n/webhook/a",
			said(404, "is not registered for POST requests. Did you mean to make a GET request?"), "HTTP Method",
		},
		{AckSuccess, "http://n8n/webhook/a", said(404, "is not registered"), "Publish the workflow"},
		{AckSuccess, "http://n8n/webhook/a", said(500, n8nMismatch), "Respond setting"},
	} {
		target, _ := url.Parse(c.url)
		got := adviceOn(c.mode, target, c.answer)
		if !strings.Contains(got, c.want) || (c.want == "") != (got == "") {
			t.Errorf("%s answering %d %s: advice %q, want %q", c.url, c.answer.status, c.answer.body, got, c.want)
		}
	}
}
