package redistest

import (
	"bytes"
	"net"
	"sync/atomic"
	"testing"
	"time"
)

// Proxy is a network between clients and a server, which a test can make go wrong.
type Proxy struct {
	URL string

	server         atomic.Pointer[Server]
	era            atomic.Int64 // connections from an earlier one are stalled
	toLose         atomic.Int64
	bytesPerSecond atomic.Int64
	hidesCluster   atomic.Bool
}

// StartProxy stands in front of the server until the test ends.
func StartProxy(t testing.TB, server *Server) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	p := &Proxy{URL: "redis://" + listener.Addr().String()}
	p.PointAt(server)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go p.serve(client)
		}
	}()
	t.Cleanup(func() { _ = listener.Close() })
	return p
}

// PointAt sends new connections to another server, as a change in DNS does.
func (p *Proxy) PointAt(server *Server) { p.server.Store(server) }

// Stall silently drops all that the open connections carry from now on. New ones work.
func (p *Proxy) Stall() { p.era.Add(1) }

// LoseReplies cuts the connection of each of the next n calls on a queue, once its script has run.
func (p *Proxy) LoseReplies(n int) { p.toLose.Store(int64(n)) }

// RepliesToLose is how many of those are still to come.
func (p *Proxy) RepliesToLose() int { return max(0, int(p.toLose.Load())) }

// Throttle slows each direction of each connection.
func (p *Proxy) Throttle(bytesPerSecond int) { p.bytesPerSecond.Store(int64(bytesPerSecond)) }

func (p *Proxy) serve(client net.Conn) {
	server, err := net.Dial("tcp", p.server.Load().Addr)
	if err != nil {
		_ = client.Close()
		return
	}
	era := p.era.Load()
	var called atomic.Bool
	go p.pump(client, server, era, func(request []byte) bool {
		if p.toLose.Load() > 0 && bytes.Contains(request, []byte(":senders")) {
			called.Store(true)
		}
		return true
	})
	p.pump(server, client, era, func(reply []byte) bool {
		at := bytes.Index(reply, []byte("cluster_enabled:1"))
		if at >= 0 && p.hidesCluster.Load() {
			copy(reply[at:], "cluster_enabled:0")
		}
		return !called.Swap(false) || reply[0] != '*' || p.toLose.Add(-1) < 0
	})
}

// pump copies one way, until either side hangs up or pass says no.
func (p *Proxy) pump(from, to net.Conn, era int64, pass func([]byte) bool) {
	defer func() { _, _ = from.Close(), to.Close() }()
	buffer := make([]byte, 64<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil {
			return
		}
		if p.era.Load() != era {
			continue
		}
		rate := p.bytesPerSecond.Load()
		if rate > 0 {
			time.Sleep(time.Duration(n) * time.Second / time.Duration(rate))
		}
		if !pass(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
