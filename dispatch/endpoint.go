package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"sluice/dispatch/credentials"
	"sluice/dispatch/guard"
	"sluice/queue"
	"sluice/queue/budget"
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
	transport *transport
	client    *retryablehttp.Client
}

func (d *Dispatcher) endpointOf(t queue.Target) (*endpoint, error) {
	s, err := specOf(t)
	if err != nil {
		return nil, err
	}
	e := &endpoint{spec: s, origin: cmp.Or(d.PublicURL, s.Origin), header: http.Header{"User-Agent": {userAgent}}}
	if e.url, err = parseURL(s.URL); err != nil {
		return nil, err
	}
	user := e.url.User
	if user != nil {
		password, _ := user.Password()
		e.header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	for name, value := range s.Headers {
		e.header.Set(name, value)
	}
	e.redactor = redactorFor(e.url, s.Headers)
	e.host, e.url.User = cmp.Or(e.header.Get("Host"), e.url.Host), nil

	for _, text := range []string{s.Secret, s.OldSecret} {
		if secret, err := webhooks.ParseSecret(text); err == nil {
			e.secrets = append(e.secrets, webhooks.NewSigner(secret))
		}
	}
	if s.Auth != nil {
		if e.authorize, err = s.Auth.Authorizer(e.url, d.dialer(s.trustsTokenHost())); err != nil {
			return nil, err
		}
	}
	timeout := time.Duration(s.TimeoutMs) * time.Millisecond
	e.transport = newTransport(e.url, d.dialer(s.trustsHost()), d.Budget.IdlePushes, timeout)
	e.client = quickRetries(e.transport)
	return e, nil
}

// quickRetries repeats, once, only a request that is unlikely to have arrived. Every
// longer wait lives in the queue, where it survives a crash.
func quickRetries(transport http.RoundTripper) *retryablehttp.Client {
	return &retryablehttp.Client{
		HTTPClient: &http.Client{Transport: transport},
		RetryMax:   1,
		CheckRetry: func(_ context.Context, _ *http.Response, err error) (bool, error) {
			dialFailed := errors.Is(err, errNotSent) && !errors.Is(err, guard.ErrForbidden)
			return dialFailed || errors.Is(err, errStale), nil
		},
		Backoff:      func(_, _ time.Duration, _ int, _ *http.Response) time.Duration { return 50 * time.Millisecond },
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
	}
}

// A scratch is the memory in which a request is built, and which the next can reuse.
type scratch struct {
	body   []byte
	header http.Header
	onSent func() // if set, it hears that the body is no longer held
}

func newScratch() *scratch { return &scratch{header: http.Header{}} }

func (s *scratch) isLarge() bool { return cap(s.body) > budget.Free }

// dropBody is for when the body will not be sent again. A small buffer is kept for reuse.
func (s *scratch) dropBody() {
	if s.isLarge() {
		s.body = nil
	}
	if s.onSent != nil {
		s.onSent()
		s.onSent = nil
	}
}

// send pushes a lease once. It empties the lease, so that no payload is held while the answer is awaited.
func (e *endpoint) send(ctx context.Context, lease *queue.Lease, leaseURL string, in *scratch) answer {
	request := e.request(lease, leaseURL, in)
	*lease = queue.Lease{}
	x := exchange{scratch: in}
	request = request.WithContext(context.WithValue(ctx, exchangeKey{}, &x))
	if e.authorize != nil {
		if err := e.authorize(request, in.body); err != nil {
			return answer{err: errors.Join(errNotSent, err)}
		}
	}

	x.header, request.Header = request.Header, noHeader
	_, err := e.client.Do(&retryablehttp.Request{Request: request}) //nolint:bodyclose // the transport has read it
	a := x.answer
	if failure, ok := errors.AsType[*url.Error](err); ok {
		err = failure.Err // without the URL
	}
	a.err = err
	if err != nil && ctx.Err() != nil {
		a.err = ctx.Err()
	}
	// A receiver that echoes its request would put the credential in the attempt log.
	// AWS does so itself, when it refuses a signature.
	for _, name := range []string{"Authorization", "X-Amz-Security-Token"} {
		credential := x.header.Get(name)
		if credential != "" && len(a.body) > 0 {
			secret := credential[strings.IndexByte(credential, ' ')+1:]
			a.body = bytes.ReplaceAll(a.body, []byte(secret), []byte(redacted))
		}
	}
	return a
}

func (e *endpoint) request(lease *queue.Lease, leaseURL string, in *scratch) *http.Request {
	body := slices.Grow(in.body[:0], lease.Size+len(leaseURL)+256)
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

	fields := []string{
		"Webhook-Id", id, "Webhook-Timestamp", timestamp, "Webhook-Signature", signature,
		"Sluice-Queue", headerText(lease.Queue), "Sluice-Message-Id", headerText(lease.ID),
		"Sluice-Delivery-Count", strconv.Itoa(lease.Deliveries), "Sluice-Lease-Url", leaseURL,
	}
	in.body = body
	header := in.header
	clear(header)
	for i := 0; i < len(fields); i += 2 {
		header[fields[i]] = fields[i+1 : i+2 : i+2]
	}
	for name, values := range e.header {
		header[name] = values
	}
	request := &http.Request{Method: e.Method, URL: e.url, Host: e.host, Header: header}
	if original != nil {
		addOriginal(request, original)
	} else if header["Content-Type"] == nil {
		header["Content-Type"] = jsonType
	}
	return request
}

var (
	jsonType = []string{"application/json"}
	noHeader = http.Header{}
)

// addOriginal adds the headers and query that a source received. Anyone may have chosen
// them, so they never join or replace those of Sluice or the target.
func addOriginal(request *http.Request, original *webhooks.Stored) {
	theirs := http.Header{}
	for name, value := range original.Headers() {
		theirs.Add(strings.Clone(name), strings.Clone(value)) // or they would keep the payload in memory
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

// headerText percent-encodes what a header cannot hold as it is, and "%" itself.
func headerText(text string) string {
	if !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r == '%' || r >= 0x7f }) {
		return text
	}
	return url.PathEscape(text)
}

// settlement turns an answer into what the queue should do and log.
func (e *endpoint) settlement(a answer) queue.Settlement {
	v := judge(e.Ack, a, time.Now())
	how := queue.Settlement{
		Verb: v.verb, Verdict: v.name, Ms: v.wait.Milliseconds(), Status: a.status,
		Response: e.redactor.Replace(v.remark + string(a.body[:min(len(a.body), 8<<10)])),
		Advice:   adviceOn(e.Ack, e.url, a),
	}
	if v.verb == queue.Later || v.verb == queue.Timeout {
		how.Ms = e.LeaseMs
	}
	return how
}
