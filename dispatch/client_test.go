package dispatch

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"weak"

	"golang.org/x/net/http2"
	"golang.org/x/sync/semaphore"

	"sluice/dispatch/guard"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/webhooks"
)

// rawReceiver hands each connection to serve, with its number and a way to read one request.
func rawReceiver(t *testing.T, serve func(n int64, conn net.Conn, readRequest func() bool)) (string, *atomic.Int64) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	var connections atomic.Int64
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			reader := bufio.NewReader(conn)
			go func(n int64) {
				serve(n, conn, func() bool {
					request, err := http.ReadRequest(reader)
					if err == nil {
						_, err = io.Copy(io.Discard, request.Body)
					}
					return err == nil
				})
				_ = conn.Close()
			}(connections.Add(1))
		}
	}()
	return "http://" + listener.Addr().String(), &connections
}

func write(conn net.Conn, text string) bool {
	_, err := io.WriteString(conn, text)
	return err == nil
}

const emptyOK = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n"

func endpointAt(t *testing.T, address string, timeout time.Duration) *endpoint {
	d := &Dispatcher{Config: Config{Guard: &guard.Guard{}, Budget: budget.New(0)}}
	e, err := d.endpointOf("q", queue.Target{
		Spec: `{"url":"` + address + `","secret":"` + webhooks.NewSecret() + `"}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	e.client.timeout = timeout
	t.Cleanup(e.client.closeIdle)
	return e
}

func pushOnce(ctx context.Context, e *endpoint, data string) answer {
	lease := queue.TrialLease("q", "hook", data)
	return e.send(ctx, &lease, pushOptions{})
}

// awaitNoConnections returns once the client has noticed that its connections are closed.
func awaitNoConnections(e *endpoint) {
	for open := 1; open > 0; runtime.Gosched() {
		e.client.mu.Lock()
		open = e.client.connections
		e.client.mu.Unlock()
	}
}

func TestAConnectionIsKeptAndReplacedOnceItIsDead(t *testing.T) {
	address, connections := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
		for range 3 {
			_ = readRequest() && write(conn, "HTTP/1.1 103 Early Hints\r\n\r\n"+emptyOK)
		}
	})
	e := endpointAt(t, address, 0)
	e.client.transport.IdleConnTimeout = 0 // so that no stall can outlast it
	for range 2 {
		for range 3 {
			a := pushOnce(t.Context(), e, "1")
			if a.status != http.StatusOK {
				t.Fatalf("got %+v", a)
			}
		}
		awaitNoConnections(e)
	}
	if connections.Load() != 2 {
		t.Errorf("six pushes took %d connections, want 2", connections.Load())
	}
}

func TestAWrittenRequestIsNotRepeatedWhenAKeptConnectionCloses(t *testing.T) {
	for name, data := range map[string]string{"empty": "", "small": "1", "large": strings.Repeat("1", 1<<20)} {
		t.Run(name, func(t *testing.T) {
			address, connections := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
				_ = readRequest() && write(conn, emptyOK) && readRequest()
			})
			e := endpointAt(t, address, 0)
			e.Format, e.client.transport.IdleConnTimeout = Raw, 0
			e.header.Set("Idempotency-Key", "1") // with which net/http takes a POST to be safe to repeat
			pushOnce(t.Context(), e, "1")
			a := pushOnce(t.Context(), e, data)
			if a.err == nil || !a.written || connections.Load() != 1 {
				t.Errorf("got %+v over %d connections", a, connections.Load())
			}
		})
	}
}

// resettingReceiver speaks HTTP/2. It reads its first request whole and calls reset; later ones get 200.
func resettingReceiver(t *testing.T, reset func(*http2.Framer, uint32) error) (*endpoint, *atomic.Int64) {
	var requests atomic.Int64
	serve := func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		framer := http2.NewFramer(conn, conn)
		_ = framer.WriteSettings()
		for frame, err := framer.ReadFrame(); err == nil; frame, err = framer.ReadFrame() {
			stream := frame.Header().StreamID
			switch {
			case stream == 0 || !frame.Header().Flags.Has(http2.FlagDataEndStream):
			case requests.Add(1) == 1:
				_ = reset(framer, stream)
			default:
				const status200 = 0x88 // in HPACK's static table
				_ = framer.WriteHeaders(http2.HeadersFrameParam{
					StreamID: stream, BlockFragment: []byte{status200}, EndHeaders: true, EndStream: true,
				})
			}
		}
	}
	server := httptest.NewUnstartedServer(nil)
	server.EnableHTTP2 = true
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){"h2": serve}
	server.StartTLS()
	t.Cleanup(func() {
		server.CloseClientConnections()
		server.Close()
	})
	e := endpointAt(t, server.URL, 0)
	e.Format = Raw
	e.client.transport.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	return e, &requests
}

func TestOverHTTP2OnlyARequestThatWasRefusedUnreadIsRepeated(t *testing.T) {
	resetWith := func(code http2.ErrCode) func(*http2.Framer, uint32) error {
		return func(f *http2.Framer, stream uint32) error { return f.WriteRSTStream(stream, code) }
	}
	goAway := func(f *http2.Framer, _ uint32) error { return f.WriteGoAway(0, http2.ErrCodeNo, nil) }
	for _, c := range []struct {
		name, data string
		reset      func(*http2.Framer, uint32) error
		requests   int64
		status     int
		written    bool
	}{
		{"a protocol error", "1", resetWith(http2.ErrCodeProtocol), 1, 0, true},
		{"a protocol error with no body", "", resetWith(http2.ErrCodeProtocol), 1, 0, true},
		{"a refused stream", "1", resetWith(http2.ErrCodeRefusedStream), 2, 200, true},
		{"a server that is going away", "1", goAway, 2, 200, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			e, requests := resettingReceiver(t, c.reset)
			a := pushOnce(t.Context(), e, c.data)
			if a.status != c.status || a.written != c.written || requests.Load() != c.requests {
				t.Errorf("got %+v after %d requests", a, requests.Load())
			}
		})
	}
}

func TestIdleConnectionsStayWithinABudgetThatTargetsShare(t *testing.T) {
	address, connections := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
		for readRequest() {
			write(conn, emptyOK)
		}
	})
	first, second, slots := endpointAt(t, address, 0), endpointAt(t, address, 0), semaphore.NewWeighted(1)
	for _, e := range []*endpoint{first, second} {
		e.client.idleSlots, e.client.transport.IdleConnTimeout = slots, 0
	}
	for _, e := range []*endpoint{first, second, second, first} {
		pushOnce(t.Context(), e, "1")
	}
	if connections.Load() != 3 {
		t.Errorf("got %d connections, want one that is kept and two that are not", connections.Load())
	}
	first.client.closeIdle()
	if !slots.TryAcquire(1) {
		t.Error("a closed connection still holds its slot")
	}
}

func TestAPushsOwnHeadersReplaceTheTargetsAndTheOriginals(t *testing.T) {
	got := make(chan http.Header, 1)
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { got <- r.Header }))
	defer server.Close()
	e := endpointAt(t, server.URL, 0)
	e.Format = Raw
	e.header.Set("Tracestate", "target")
	lease := queue.TrialLease("q", "hook", "")
	lease.Payload = queue.Payload{Form: queue.Request, Bytes: "text POST \ntraceparent:source\nbad:\x01\n\nhello"}
	a := e.send(t.Context(), &lease, pushOptions{header: http.Header{"traceparent": {"a"}, "tracestate": {"b"}}})
	if a.err != nil {
		t.Fatal(a.err)
	}
	header := <-got
	if strings.Join(append(header["Traceparent"], header["Tracestate"]...), " ") != "a b" {
		t.Errorf("got %v", header)
	}
}

func TestMisbehavingReceivers(t *testing.T) {
	endless := func(conn net.Conn, start, repeated string) {
		for ok := write(conn, start); ok; {
			ok = write(conn, strings.Repeat(repeated, 1000))
		}
	}
	for _, c := range []struct {
		name    string
		serve   func(conn net.Conn, readRequest func() bool)
		verdict string
	}{
		{"one that hangs up fails, and is not sent to twice", func(_ net.Conn, read func() bool) { read() }, "fail"},
		{"one that does not speak HTTP fails", func(conn net.Conn, read func() bool) {
			_ = read() && write(conn, "hello\r\n")
		}, "fail"},
		{"endless headers fail", func(conn net.Conn, read func() bool) {
			read()
			endless(conn, "HTTP/1.1 200 OK\r\n", "A: b\r\n")
		}, "fail"},
		{"an endless refusal stands by its status", func(conn net.Conn, read func() bool) {
			read()
			endless(conn, "HTTP/1.1 429 Slow Down\r\n\r\n", "more")
		}, "throttled"},
		{"a long body stands by its status", func(conn net.Conn, read func() bool) {
			_ = read() && write(conn, "HTTP/1.1 200 OK\r\n\r\n"+strings.Repeat("more", maxAnswerBytes))
		}, "ack"},
		{"a success that is cut short fails", func(conn net.Conn, read func() bool) {
			_ = read() && write(conn, "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n")
		}, "fail"},
		{"a redirect to nowhere is still a redirect", func(conn net.Conn, read func() bool) {
			_ = read() && write(conn, "HTTP/1.1 302 Found\r\nLocation: ://\r\nContent-Length: 0\r\n\r\n")
		}, "fail"},
	} {
		t.Run(c.name, func(t *testing.T) {
			address, connections := rawReceiver(t, func(_ int64, conn net.Conn, read func() bool) {
				c.serve(conn, read)
			})
			a := pushOnce(t.Context(), endpointAt(t, address, 0), "1")
			got := judge(AckSuccess, a, time.Now()).name
			if got != c.verdict || connections.Load() != 1 || len(a.body) > maxAnswerBytes {
				t.Errorf("got %s (%v) over %d connections, want %s over one", got, a.err, connections.Load(), c.verdict)
			}
		})
	}
}

// A repeater is an endless stream.
type repeater string

func (r repeater) Read(buffer []byte) (int, error) { return copy(buffer, r), nil }

func TestAStreamIsReadToItsEndInBoundedMemory(t *testing.T) {
	const size = 256 << 20
	for _, repeated := range []string{strings.Repeat("x", 4096), strings.Repeat("x", 4095) + "\n"} {
		body := io.MultiReader(strings.NewReader(streamStart), io.LimitReader(repeater(repeated), size),
			strings.NewReader("\n"+n8nStream))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		a := readAnswer(&http.Response{StatusCode: http.StatusOK, ContentLength: -1, Body: io.NopCloser(body)}, nil)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if !isFailedStream(a) || allocated > size/16 {
			t.Errorf("allocated %d bytes, and found the error %q", allocated, a.streamError)
		}
	}
}

func TestAPushEndsAtItsTimeoutOrWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address, _ := rawReceiver(t, func(n int64, _ net.Conn, readRequest func() bool) {
		if readRequest() && n == 2 {
			cancel()
		}
		readRequest()
	})
	if a := pushOnce(ctx, endpointAt(t, address, time.Millisecond), "1"); !errors.Is(a.err, os.ErrDeadlineExceeded) {
		t.Errorf("with a timeout: %v", a.err)
	}
	if a := pushOnce(ctx, endpointAt(t, address, 0), "1"); !errors.Is(a.err, context.Canceled) {
		t.Errorf("cancelled: %v", a.err)
	}
}

func TestAnAnswerThatComesBeforeALargeBodyHasBeenSentIsHeard(t *testing.T) {
	address, _ := rawReceiver(t, func(_ int64, conn net.Conn, _ func() bool) {
		_, _ = io.CopyN(io.Discard, conn, 1)
		write(conn, "HTTP/1.1 413 Too Large\r\nContent-Length: 0\r\n\r\n")
		_, _ = io.CopyN(io.Discard, conn, 1<<20)
	})
	a := pushOnce(t.Context(), endpointAt(t, address, 0), strings.Repeat("1", 32<<20))
	if a.status != http.StatusRequestEntityTooLarge {
		t.Errorf("got %d, %v", a.status, a.err)
	}
}

func TestTLSIsVerified(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	e := endpointAt(t, server.URL+"/sesame", 0)
	v := judge(AckSuccess, pushOnce(t.Context(), e, "1"), time.Now())
	if v.name != "not_reached" || !strings.Contains(v.remark, "certificate") || strings.Contains(v.remark, "sesame") {
		t.Errorf("an unknown certificate gave %+v", v)
	}
	e.client.transport.TLSClientConfig.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	a := pushOnce(t.Context(), e, "1")
	if a.status != http.StatusOK {
		t.Errorf("a trusted certificate gave %+v", a)
	}
}

func TestAnInternationalHostIsSentInASCII(t *testing.T) {
	for text, want := range map[string]string{"https://Bücher.example:8443/a": "xn--bcher-kva.example:8443",
		"http://shop.рф:81": "shop.xn--p1ai:81", "http://[::1]:5678": "[::1]:5678"} {
		u, err := parseURL(text)
		if err != nil || u.Host != want {
			t.Errorf("%s: got %v, %v", text, u, err)
		}
	}
}

func TestALargeBodyIsDroppedBeforeItsAnswer(t *testing.T) {
	sent, held := make(chan struct{}), make(chan weak.Pointer[byte], 1)
	address, _ := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
		readRequest()
		<-sent
		body := <-held
		runtime.GC()
		if body.Value() == nil {
			write(conn, emptyOK)
		}
	})
	e := endpointAt(t, address, 0)
	e.authorize = func(_ *http.Request, body []byte) error {
		held <- weak.Make(&body[0])
		return nil
	}
	lease := queue.TrialLease("q", "hook", strings.Repeat("1", 1<<20))
	a := e.send(t.Context(), &lease, pushOptions{onSent: func() { close(sent) }})
	if a.status != http.StatusOK || lease.Payload.Bytes != "" {
		t.Errorf("got %d, %v, with %d bytes in the lease", a.status, a.err, len(lease.Payload.Bytes))
	}
}
