package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"sluice/dispatch/credentials"
	"sluice/queue"
	"sluice/webhooks"
)

// The User-Agent is one that passes n8n's "Ignore Bots".
const userAgent = "Mozilla/5.0 (compatible; Sluice/1.0)"

// An endpoint is a target made ready to send to.
type endpoint struct {
	spec
	url       *url.URL
	host      string
	origin    string // of lease URLs
	header    http.Header
	secrets   []*webhooks.Signer // the current one first
	authorize credentials.Authorizer
	redactor  *strings.Replacer
	echoes    func() *echoFilter // built on first use, as most targets never give a result
	doneWhen  *doneWhen          // nil if the target has none
	client    *client
	// followable spares the pushes of most targets a look at the connections.
	followable bool
	madeAt     time.Time
}

func (d *Dispatcher) endpointOf(queueName string, t queue.Target) (*endpoint, error) {
	s, err := specOf(t)
	if err != nil {
		return nil, err
	}
	e := &endpoint{spec: s, origin: cmp.Or(d.PublicURL, s.Origin), header: http.Header{"User-Agent": {userAgent}}}
	if e.url, err = parseURL(s.URL); err != nil {
		return nil, err
	}
	e.followable, e.madeAt = s.followableURL() != nil, time.Now()
	user := e.url.User
	if user != nil {
		password, _ := user.Password()
		e.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for name, value := range s.Headers {
		e.header.Set(name, value)
	}
	e.redactor = redactorFor(queueName, e.url, s.Headers, d.Guard.Proxy.Secrets())
	withUser := *e.url
	e.echoes = sync.OnceValue(func() *echoFilter {
		return newEchoFilter(&withUser, s.Headers, d.Guard.Proxy.Secrets())
	})
	e.host, e.url.User = cmp.Or(e.header.Get("Host"), e.url.Host), nil

	for _, text := range []string{s.Secret, s.OldSecret} {
		if secret, err := webhooks.ParseSecret(text); err == nil {
			e.secrets = append(e.secrets, webhooks.NewSigner(secret))
		}
	}
	if s.Auth != nil {
		tokens := d.Guard.Transport(s.trustsTokenHost())
		tokens.DisableKeepAlives = true // it is used about once an hour
		if e.authorize, err = s.Auth.Authorizer(e.url, tokens); err != nil {
			return nil, err
		}
	}
	if e.doneWhen, err = compileDoneWhen(s.DoneWhen, false); err != nil {
		return nil, err
	}
	connections := newPool(d.Guard.Transport(s.trustsHost()), d.Budget.IdlePushes)
	e.client = newClient(connections, time.Duration(s.TimeoutMs)*time.Millisecond)
	return e, nil
}

// pushOptions are what differs from one push to the next, besides the lease.
type pushOptions struct {
	leaseURL string
	// header replaces any of the same names that the target or a source's request has.
	header http.Header
	// onSent, if set, is called when the whole request has been written and a large payload is no
	// longer held. It must not block, and is never called after send has returned.
	onSent func()
	// result is nil unless the message keeps its result.
	result *resultReader
}

// send pushes a lease once. It empties the lease, so that no payload is held while the answer is awaited.
func (e *endpoint) send(ctx context.Context, lease *queue.Lease, options pushOptions) answer {
	request, body := e.request(ctx, lease, options.leaseURL)
	*lease = queue.Lease{}
	for name, values := range options.header {
		request.Header[http.CanonicalHeaderKey(name)] = values
	}
	if e.authorize != nil {
		if err := e.authorize(request, body); err != nil {
			return answer{err: err}
		}
	}
	a := e.client.do(request, body, options)
	a.doneWhen = e.doneWhen.evaluate(a)
	if options.result != nil && a.status != 0 {
		a.result = options.result.take(a)
		a.result.Body = e.echoes().hide(a.result.Body, request.Header)
	}

	// A receiver that echoes its request would put the credential in the attempt log.
	// AWS does so itself, when it refuses a signature.
	if len(a.body) > 0 {
		for _, secret := range credentialsIn(request.Header) {
			a.body = bytes.ReplaceAll(a.body, []byte(secret), []byte(redacted))
			a.streamError = bytes.ReplaceAll(a.streamError, []byte(secret), []byte(redacted))
		}
	}
	return a
}

func (e *endpoint) request(ctx context.Context, lease *queue.Lease, leaseURL string) (*http.Request, []byte) {
	body := make([]byte, 0, lease.Size+len(leaseURL)+256)
	var original *webhooks.Stored
	switch {
	case e.Format != Raw:
		body = webhooks.AppendEnvelope(body, lease, leaseURL)
	case lease.Payload.Form == queue.Request:
		original = new(webhooks.ReadStored(lease.Payload))
		body = append(body, original.Body...)
	default:
		body = webhooks.AppendData(body, lease.Payload)
	}

	now := time.Now()
	id, timestamp := lease.WebhookID(), strconv.FormatInt(now.Unix(), 10)
	signature := e.secrets[0].Sign(id, timestamp, body)
	if len(e.secrets) > 1 && now.UnixMilli() < e.OldSecretUntil {
		signature += " " + e.secrets[1].Sign(id, timestamp, body)
	}

	header := http.Header{
		"Webhook-Id":            {id},
		"Webhook-Timestamp":     {timestamp},
		"Webhook-Signature":     {signature},
		"Sluice-Queue":          {webhooks.HeaderText(lease.Queue)},
		"Sluice-Message-Id":     {webhooks.HeaderText(lease.ID)},
		"Sluice-Delivery-Count": {strconv.Itoa(lease.Deliveries)},
		"Sluice-Lease-Url":      {leaseURL},
	}
	maps.Copy(header, e.header)
	request := &http.Request{Method: e.Method, URL: e.url, Host: e.host, Header: header}
	if original != nil {
		addOriginal(request, original)
	} else if header["Content-Type"] == nil {
		header.Set("Content-Type", "application/json")
	}
	return request.WithContext(ctx), body
}

// addOriginal adds the headers and query that a source received. Anyone may have chosen
// them, so they never join or replace those of Sluice or the target.
func addOriginal(request *http.Request, original *webhooks.Stored) {
	theirs := http.Header{}
	for name, value := range original.Headers() {
		if httpguts.ValidHeaderFieldName(name) && httpguts.ValidHeaderFieldValue(value) {
			theirs.Add(strings.Clone(name), strings.Clone(value)) // or they would keep the payload in memory
		}
	}
	maps.Copy(theirs, request.Header)
	request.Header = theirs
	if original.Query == "" {
		return
	}

	u, ours := *request.URL, request.URL.Query()
	fields := slices.DeleteFunc(strings.Split(original.Query, "&"), func(field string) bool {
		name, _, _ := strings.Cut(field, "=")
		name, _ = url.QueryUnescape(name)
		name, _, _ = strings.Cut(name, "[") // many servers read a[]=1 as more of a
		return ours.Has(name)
	})
	if u.RawQuery != "" {
		fields = slices.Insert(fields, 0, u.RawQuery)
	}
	u.RawQuery = strings.Clone(strings.ReplaceAll(strings.Join(fields, "&"), " ", "%20"))
	request.URL = &u
}

// settlement turns an answer into what the queue should do and log.
func (e *endpoint) settlement(a answer) queue.Settlement {
	v := judge(e.Ack, a, time.Now())
	how := queue.Settlement{
		Verb: v.verb, Verdict: v.name, Ms: v.wait.Milliseconds(), Blameless: v.blameless, HungUp: v.hungUp,
		Status: a.status, Response: e.redactor.Replace(v.remark + a.excerpt()),
		Advice: cmp.Or(e.adviceOnMove(a), adviceOn(e.Ack, e.url, a)),
	}
	if v.verb == queue.Later || v.verb == queue.Timeout {
		how.Ms = e.LeaseMs
	}
	if mayEndMessage(v.verb) {
		how.Answer = a.result
	}
	return how
}
