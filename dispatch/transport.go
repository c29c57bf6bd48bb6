package dispatch

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"os"
	"slices"
	"strconv"
	"sync"
	"time"

	"sluice/dispatch/guard"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/sync/semaphore"
)

const (
	// n8n closes a connection that has been idle for 5 s.
	idleTimeout = 4 * time.Second
	// A kept connection that fails this soon, with no answer, was already closed.
	staleWindow = time.Second
	// maxAnswerBytes is how much of an answer is read. The status stands for the rest.
	maxAnswerBytes = 256 << 10
)

var (
	errNotSent = errors.New("could not connect")
	errStale   = errors.New("the kept connection was closed")
)

// An answer is what came of one push: a status, or else an error.
type answer struct {
	status int
	header http.Header
	body   []byte
	err    error
}

// An exchange travels in a request's context, past http.Client. That would copy the
// header in case of a redirect, follow a redirect or fail to parse it, and hold the body.
type exchange struct {
	scratch *scratch // has the body
	header  http.Header
	answer  answer
}

type exchangeKey struct{}

// A transport speaks HTTP/1.1 to one address, on the caller's goroutine. The verdict
// needs to know whether a request can have arrived, which http.Transport does not tell;
// and its two goroutines for each connection cost more than all the rest of a push.
type transport struct {
	address   string
	tls       *tls.Config
	dial      guard.DialFunc
	timeout   time.Duration       // for the whole exchange; 0 is none
	idleSlots *semaphore.Weighted // shared by all transports

	mu     sync.Mutex
	idle   []*connection // the longest idle first
	expiry *time.Timer
}

type connection struct {
	net.Conn
	limited   io.LimitedReader // so that endless headers end
	reader    *bufio.Reader
	writer    *bufio.Writer
	deadline  time.Time // of the present exchange; zero is none
	idleSince time.Time // zero until it has been used
}

func newTransport(u *url.URL, dial guard.DialFunc, idleSlots *semaphore.Weighted, timeout time.Duration) *transport {
	t := &transport{
		address: net.JoinHostPort(u.Hostname(), portOf(u)), dial: dial, idleSlots: idleSlots, timeout: timeout,
	}
	if u.Scheme == "https" {
		t.tls = &tls.Config{
			ServerName: u.Hostname(), NextProtos: []string{"http/1.1"},
			ClientSessionCache: tls.NewLRUClientSessionCache(1),
		}
	}
	return t
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	c, err := t.connect(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errNotSent, err)
	}
	began := time.Now()
	if t.timeout > 0 {
		c.deadline = began.Add(t.timeout)
		_ = c.SetDeadline(c.deadline) // on a broken connection the write fails too
	}
	keep := context.AfterFunc(ctx, func() { _ = c.Close() })

	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	reusable, err := c.exchange(request, x, began)
	if keep() && reusable && t.idleSlots.TryAcquire(1) {
		t.release(c)
	} else {
		_ = c.Close()
	}
	if err == nil {
		return &http.Response{StatusCode: http.StatusNoContent, Body: http.NoBody}, nil
	}
	unanswered := c.limited.N == 2*maxAnswerBytes
	if !c.idleSince.IsZero() && unanswered && time.Since(began) < staleWindow &&
		!errors.Is(err, os.ErrDeadlineExceeded) {
		t.closeIdle() // they are likely to be as dead
		return nil, fmt.Errorf("%w: %w", errStale, err)
	}
	return nil, err
}

func (c *connection) exchange(request *http.Request, x *exchange, began time.Time) (reusable bool, err error) {
	c.limited.N = 2 * maxAnswerBytes
	// A receiver may answer and hang up before it has read everything, so read even after a failed write.
	writeErr := c.write(request, x.header, x.scratch.body)
	trace := httptrace.ContextClientTrace(request.Context())
	if trace != nil {
		trace.WroteRequest(httptrace.WroteRequestInfo{Err: writeErr})
	}
	if x.scratch.isLarge() {
		if err := c.proveAlive(began); err != nil {
			return false, err
		}
		x.scratch.dropBody()
	}
	response, err := http.ReadResponse(c.reader, request) //nolint:bodyclose // closing would read to the end
	for err == nil && response.StatusCode < http.StatusOK {
		response, err = http.ReadResponse(c.reader, request) //nolint:bodyclose // as above
	}
	if err != nil {
		return false, err
	}

	a := &x.answer
	a.status, a.header = response.StatusCode, response.Header
	if response.ContentLength != 0 {
		a.body, err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	}
	readAll := err == nil && len(a.body) < maxAnswerBytes && c.reader.Buffered() == 0
	return writeErr == nil && readAll && !response.Close, nil
}

// proveAlive waits until a kept connection can no longer turn out stale, in which case the
// body would be needed again: until the answer begins, or staleWindow has passed.
func (c *connection) proveAlive(began time.Time) error {
	if c.idleSince.IsZero() {
		return nil
	}
	until := began.Add(staleWindow)
	if !c.deadline.IsZero() && c.deadline.Before(until) {
		until = c.deadline
	}
	_ = c.SetReadDeadline(until) // on a broken connection the read fails too
	_, err := c.reader.Peek(1)
	if err != nil && !errors.Is(err, os.ErrDeadlineExceeded) {
		return err
	}
	return c.SetReadDeadline(c.deadline)
}

// write is Request.Write without its sorting and formatting, which took as long as signing.
// The writer keeps its first error.
func (c *connection) write(request *http.Request, header http.Header, body []byte) error {
	put := func(texts ...string) {
		for _, text := range texts {
			_, _ = c.writer.WriteString(text)
		}
	}
	put(request.Method, " ", request.URL.RequestURI(), " HTTP/1.1\r\nHost: ", request.Host,
		"\r\nContent-Length: ", strconv.Itoa(len(body)), "\r\n")
	for name, values := range header {
		for _, value := range values {
			if name != "Host" && name != "Content-Length" && httpguts.ValidHeaderFieldName(name) &&
				httpguts.ValidHeaderFieldValue(value) {
				put(name, ": ", value, "\r\n")
			}
		}
	}
	put("\r\n")
	_, err := c.writer.Write(body)
	return cmp.Or(err, c.writer.Flush())
}

func (t *transport) connect(ctx context.Context) (*connection, error) {
	t.mu.Lock()
	last := len(t.idle) - 1
	if last >= 0 && time.Since(t.idle[last].idleSince) < idleTimeout {
		c := t.idle[last]
		t.idle = slices.Delete(t.idle, last, last+1)
		t.mu.Unlock()
		t.idleSlots.Release(1)
		return c, nil
	}
	t.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, guard.DialTimeout)
	defer cancel()
	conn, err := t.dial(ctx, "tcp", t.address)
	if err != nil {
		return nil, err
	}
	if t.tls != nil {
		secure := tls.Client(conn, t.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		conn = secure
	}
	c := &connection{Conn: conn, limited: io.LimitedReader{R: conn}, writer: bufio.NewWriter(conn)}
	c.reader = bufio.NewReader(&c.limited)
	return c, nil
}

func (t *transport) release(c *connection) {
	c.idleSince = time.Now()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = append(t.idle, c)
	if t.expiry == nil {
		t.expiry = time.AfterFunc(idleTimeout, func() { t.closeIdleFor(idleTimeout) })
	}
}

func (t *transport) closeIdle() { t.closeIdleFor(0) }

func (t *transport) closeIdleFor(age time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.idle = slices.DeleteFunc(t.idle, func(c *connection) bool {
		old := time.Since(c.idleSince) >= age
		if old {
			_ = c.Close()
			t.idleSlots.Release(1)
		}
		return old
	})
	if t.expiry != nil && len(t.idle) > 0 {
		t.expiry.Reset(idleTimeout)
	} else if t.expiry != nil {
		t.expiry.Stop()
		t.expiry = nil
	}
}
