package dispatch

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"sluice/dispatch/guard"
	"sluice/queue/budget"
)

// longestStall is how long an answer waits for a large upload that is making no progress.
const longestStall = 2 * time.Second

var (
	errNotRepeated = errors.New("the receiver reset the request")
	errBodyDropped = errors.New("the body is no longer held")
)

// An exchange is the progress of one request, as net/http reports it from its own goroutines.
type exchange struct {
	timeout time.Duration
	cancel  context.CancelCauseFunc
	size    int

	mu       sync.Mutex
	body     []byte // a large one is dropped once it is sent
	onSent   func()
	conn     net.Conn
	written  bool // some of the request may have arrived
	deadline *time.Timer
	endsAt   time.Time // of the deadline
	// progress hears of each read of a large body, and is closed when its upload has ended.
	progress chan struct{}
}

func (x *exchange) prepare(ctx context.Context, request *http.Request) *retryablehttp.Request {
	trace := &httptrace.ClientTrace{
		GotConn: x.gotConn, WroteHeaders: x.wroteHeaders, WroteRequest: x.wroteRequest,
		GotFirstResponseByte: x.answerBegins,
	}
	prepared := &retryablehttp.Request{Request: request.WithContext(httptrace.WithClientTrace(ctx, trace))}
	switch {
	case x.size > budget.Free:
		_ = prepared.SetBody(func() (io.Reader, error) { return &bodyReader{exchange: x}, nil }) // cannot fail
	case x.size > 0:
		_ = prepared.SetBody(x.body) // cannot fail
	}

	// net/http would itself repeat a written request, if it could get the body again or there is none:
	// over HTTP/2 after some resets, and over HTTP/1.1 if it finds one of these headers by its usual spelling.
	prepared.GetBody = nil
	for _, name := range []string{"Idempotency-Key", "X-Idempotency-Key"} {
		if values, ok := prepared.Header[name]; ok && x.size == 0 {
			delete(prepared.Header, name)
			prepared.Header[strings.ToLower(name)] = values
		}
	}
	return prepared
}

func (x *exchange) gotConn(info httptrace.GotConnInfo) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.conn = info.Conn
	if x.written {
		x.cancel(errNotRepeated) // HTTP/2 is about to repeat a request that has no body
	}
	if x.timeout > 0 && x.deadline == nil {
		x.endsAt = time.Now().Add(x.timeout)
		x.deadline = time.AfterFunc(x.timeout, func() { x.cancel(os.ErrDeadlineExceeded) })
	}
}

// pauseDeadline is for a wait that is the gateway's own, which must not fail a run.
func (x *exchange) pauseDeadline() (resume func()) {
	x.mu.Lock()
	defer x.mu.Unlock()
	deadline, left := x.deadline, time.Until(x.endsAt)
	if deadline == nil || !deadline.Stop() {
		return func() {}
	}
	return func() { deadline.Reset(left) }
}

// wroteHeaders is also called for a kept connection that was closed just as it was chosen.
func (x *exchange) wroteHeaders() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.written = x.written || !pooled(x.conn).isClosed()
	if x.size > budget.Free {
		x.progress = make(chan struct{}, 1)
	}
}

func (x *exchange) wroteRequest(info httptrace.WroteRequestInfo) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.progress != nil {
		close(x.progress)
		x.progress = nil
	}
	if info.Err != nil || !x.written {
		return
	}
	if x.size > budget.Free {
		x.body = nil
	}
	if x.onSent != nil {
		x.onSent()
		x.onSent = nil
	}
}

// answerBegins holds an answer back, because over HTTP/1.1 one without a body ends the upload at once.
// HTTP/2 calls it from the loop that the upload needs.
func (x *exchange) answerBegins() {
	x.mu.Lock()
	secure, _ := x.conn.(*tls.Conn)
	x.mu.Unlock()
	if x.size > budget.Free && (secure == nil || secure.ConnectionState().NegotiatedProtocol != "h2") {
		x.awaitUpload()
	}
}

// awaitUpload lets a receiver that has answered early read the rest of a large body, if it wants to.
func (x *exchange) awaitUpload() {
	x.mu.Lock()
	progress, conn := x.progress, x.conn
	x.mu.Unlock()
	stall := min(longestStall, cmp.Or(x.timeout/4, longestStall))
	for uploading := progress != nil; uploading; {
		select {
		case _, uploading = <-progress:
		case <-pooled(conn).writeFailed:
			return
		case <-time.After(stall):
			return
		}
	}
}

func (x *exchange) shouldRetry(ctx context.Context, _ *http.Response, err error) (bool, error) {
	if err == nil || ctx.Err() != nil {
		return false, nil
	}
	x.mu.Lock()
	defer x.mu.Unlock()
	alert := readError(x.conn)
	if isCertificateAlert(alert) {
		x.written = false
		return false, alert
	}
	if isRefusedUnread(err) || isCertificateAlert(err) {
		x.written = false
	}
	return !x.written && len(x.body) == x.size && !errors.Is(err, guard.ErrForbidden), nil
}

// isRefusedUnread reports whether an HTTP/2 server has promised that it did nothing with a request
// (RFC 9113, section 8.7). net/http exports neither error.
func isRefusedUnread(err error) bool {
	text := err.Error()
	return strings.Contains(text, "http2: Transport: cannot retry err") &&
		(strings.Contains(text, "graceful shutdown GOAWAY") || strings.Contains(text, "REFUSED_STREAM"))
}

// isCertificateAlert reports whether a server has refused the handshake for want of a client
// certificate. In TLS 1.3 the client hears that only after it has written its request.
func isCertificateAlert(err error) bool {
	alert, ok := errors.AsType[*net.OpError](err)
	return ok && alert.Op == "remote error" && strings.Contains(alert.Err.Error(), "certificate")
}

// readError gives the error with which reading from a closed TLS connection ended. net/http
// reports a failed write in its place.
func readError(conn net.Conn) error {
	secure, ok := conn.(*tls.Conn)
	if !ok || !pooled(secure).isClosed() {
		return nil
	}
	_, err := secure.Read(make([]byte, 1))
	return err
}

// end lets go of everything, and reports whether the request was written.
func (x *exchange) end() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.deadline != nil {
		x.deadline.Stop()
	}
	x.body, x.onSent = nil, nil
	return x.written
}

// A bodyReader reads a large body without holding it, since net/http keeps its reader until the answer ends.
type bodyReader struct {
	exchange *exchange
	offset   int
}

func (r *bodyReader) Len() int { return r.exchange.size - r.offset }

func (r *bodyReader) Read(buffer []byte) (int, error) {
	r.exchange.mu.Lock()
	defer r.exchange.mu.Unlock()
	if r.exchange.body == nil {
		return 0, errBodyDropped
	}
	n, err := bytes.NewReader(r.exchange.body[r.offset:]).Read(buffer)
	r.offset += n
	select {
	case r.exchange.progress <- struct{}{}:
	default:
	}
	return n, err
}
