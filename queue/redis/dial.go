package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// stallAfter is how long a connection may owe an answer and move nothing.
	stallAfter = 2 * time.Second

	// What has been written may still lie in the network's buffers, out of our sight.
	// Those are allowed for up to this size, draining at this rate.
	bufferedBytes  = 4 << 20
	bytesPerSecond = 512 << 10

	writeStep = 64 << 10
)

// drainTime is how long that many bytes may take to arrive, once written.
func drainTime(bytes int) time.Duration {
	return time.Duration(min(bytes, bufferedBytes)) * time.Second / bytesPerSecond
}

// errRetired is an EOF to go-redis, which drops the connection.
var errRetired = fmt.Errorf("the connection is older than a failure: %w", io.EOF)

// A dialer opens the connections of one client.
type dialer struct {
	open       func(ctx context.Context, network, address string) (net.Conn, error)
	tls        *tls.Config
	generation atomic.Int64
}

// retireAll replaces every connection at its next use. What has cut off one has usually
// cut off the idle ones too, and to find that out would cost a stall for each.
func (d *dialer) retireAll() { d.generation.Add(1) }

func (d *dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	open := d.open
	if open == nil {
		open = new(net.Dialer).DialContext
	}
	conn, err := open(ctx, network, address)
	if err != nil {
		return nil, err
	}
	if d.tls != nil {
		secure := tls.Client(conn, d.tls)
		if err := secure.HandshakeContext(ctx); err != nil {
			return nil, errors.Join(err, conn.Close())
		}
		conn = secure
	}
	return &idleTimeoutConn{Conn: conn, dialer: d, generation: d.generation.Load()}, nil
}

// An idleTimeoutConn takes a deadline as a limit on silence, not on the whole exchange. So a
// stall is seen soon, and yet a large batch on a slow link has all the time that it needs.
type idleTimeoutConn struct {
	net.Conn
	dialer     *dialer
	generation int64

	mu                    sync.Mutex    // a subscription reads and writes at once
	readLimit, writeLimit time.Duration // 0 is none
	written               int           // since the last answer
	drainedAt             time.Time
}

func limitOf(deadline time.Time) time.Duration {
	if deadline.IsZero() {
		return 0
	}
	return max(1, time.Until(deadline))
}

func deadlineOf(from time.Time, limit time.Duration) time.Time {
	if limit == 0 {
		return time.Time{}
	}
	if from.Before(time.Now()) {
		return time.Now().Add(limit)
	}
	return from.Add(limit)
}

func (c *idleTimeoutConn) SetDeadline(deadline time.Time) error {
	return errors.Join(c.SetReadDeadline(deadline), c.SetWriteDeadline(deadline))
}

func (c *idleTimeoutConn) SetReadDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.readLimit = limitOf(deadline)
	return nil
}

func (c *idleTimeoutConn) SetWriteDeadline(deadline time.Time) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeLimit = limitOf(deadline)
	return nil
}

func (c *idleTimeoutConn) Write(b []byte) (total int, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.written == 0 && c.generation != c.dialer.generation.Load() {
		return 0, errRetired
	}
	for step := range slices.Chunk(b, writeStep) {
		// On a broken connection the write fails too.
		_ = c.Conn.SetWriteDeadline(deadlineOf(c.drainedAt, c.writeLimit))
		n, err := c.Conn.Write(step)
		total += n
		if err != nil {
			return total, err
		}
		c.written += n
		c.drainedAt = time.Now().Add(drainTime(c.written))
	}
	return total, nil
}

func (c *idleTimeoutConn) Read(b []byte) (int, error) {
	c.mu.Lock()
	_ = c.Conn.SetReadDeadline(deadlineOf(c.drainedAt, c.readLimit)) // as in Write
	c.written = 0
	c.mu.Unlock()
	return c.Conn.Read(b)
}
