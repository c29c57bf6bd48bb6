package dispatch

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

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
	e, err := New(Config{Guard: &guard.Guard{}, Budget: budget.New(0)}).endpointOf(queue.Target{
		Spec: `{"url":"` + address + `","secret":"` + webhooks.NewSecret() + `"}`,
	})
	if err != nil {
		t.Fatal(err)
	}
	e.transport.timeout = timeout
	t.Cleanup(e.transport.closeIdle)
	return e
}

func pushOnce(ctx context.Context, e *endpoint, data string) answer {
	lease := queue.TrialLease("q", "hook", data)
	a := e.send(ctx, &lease, "", newScratch())
	return a
}

func TestAConnectionIsKeptAndReplacedOnceItIsDead(t *testing.T) {
	address, connections := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
		for range 3 {
			_ = readRequest() && write(conn, "HTTP/1.1 103 Early Hints\r\n\r\n"+emptyOK)
		}
	})
	// The clock stands still in here, so no stall can outlast idleTimeout or staleWindow.
	synctest.Test(t, func(t *testing.T) {
		e := endpointAt(t, address, 0)
		for i := range 6 {
			a := pushOnce(t.Context(), e, "1")
			if a.status != http.StatusOK {
				t.Fatalf("push %d: %+v", i, a)
			}
		}
	})
	if connections.Load() != 2 {
		t.Errorf("six pushes took %d connections, want 2", connections.Load())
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
		{"an endless body stands by its status", func(conn net.Conn, read func() bool) {
			read()
			endless(conn, "HTTP/1.1 200 OK\r\n\r\n", "more")
		}, "ack"},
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

func TestAPushEndsAtItsTimeoutOrWhenCancelled(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	address, _ := rawReceiver(t, func(n int64, _ net.Conn, readRequest func() bool) {
		readRequest()
		if n == 2 {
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
	e.transport.tls.RootCAs = server.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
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

func TestALargeBodyIsDroppedBeforeItsAnswerButNotBeforeAStaleConnectionIsReplaced(t *testing.T) {
	dropped := make(chan struct{}, 1)
	address, connections := rawReceiver(t, func(_ int64, conn net.Conn, readRequest func() bool) {
		if readRequest() {
			<-dropped
			write(conn, emptyOK)
		}
	})
	e := endpointAt(t, address, 0)
	for range 2 {
		lease, in := queue.TrialLease("q", "hook", strings.Repeat("1", 1<<20)), newScratch()
		in.onSent = func() { dropped <- struct{}{} }
		a := e.send(t.Context(), &lease, "", in)
		if a.status != http.StatusOK || in.body != nil || lease.Payload.Bytes != "" {
			t.Fatalf("got %d, %v, with %d bytes held", a.status, a.err, len(in.body)+len(lease.Payload.Bytes))
		}
	}
	if connections.Load() != 2 {
		t.Errorf("two pushes took %d connections", connections.Load())
	}
}
