package socket

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"time"

	"sluice/queue/budget"

	"github.com/fasthttp/websocket"
	"golang.org/x/sync/semaphore"
)

const (
	// Deliveries pause while this much is unsent.
	maxUnsentBytes = 1 << 20
	// Replies cannot pause, so a client that leaves this much of them unread is dropped.
	maxUnsentReplyBytes = 4 << 20
	// Reading pauses while this much waits to be handled.
	maxUnhandledBytes  = 1 << 20
	maxUnhandledFrames = 256
	// slowestReader is the rate, in bytes a second, below which a reader counts as stalled.
	slowestReader = 64 << 10
	// closeGrace is how long a client has to answer a close frame.
	closeGrace = time.Second
	// barrier is the text of a ping that is told apart from the regular ones.
	barrier = "barrier"
)

// A conn moves the frames of one WebSocket, within bounded memory. It frames what it
// sends itself, because the library spends a system call on each frame.
type conn struct {
	ws  *websocket.Conn
	tcp net.Conn
	// timeout is how long the client may be silent, or may leave a write waiting.
	timeout time.Duration

	// frames is closed when the client has gone.
	frames chan []byte
	// closeCode is then the code of its close frame, or 0 if it sent none.
	closeCode int
	unhandled *semaphore.Weighted
	// caughtUp hears that the client has read all that came before [conn.sendBarrier].
	caughtUp chan struct{}
	// drained hears that deliveries, having paused, can go on.
	drained chan struct{}

	mu         sync.Mutex
	queued     []byte
	replyBytes int // of queued
	corked     bool
	deferred   []byte // deliveries that came while it was corked
	closing    bool   // nothing more is queued
	unsent     *budget.Account
	wakeWriter chan struct{}
	loops      sync.WaitGroup
}

func openConn(ws *websocket.Conn, tcp net.Conn, timeout time.Duration, memory *budget.FairShare) *conn {
	c := &conn{
		ws: ws, tcp: tcp, timeout: timeout, unsent: memory.NewAccount(),
		frames: make(chan []byte, maxUnhandledFrames), unhandled: semaphore.NewWeighted(maxUnhandledBytes),
		caughtUp: make(chan struct{}, 1), drained: make(chan struct{}, 1), wakeWriter: make(chan struct{}, 1),
	}
	ws.SetPingHandler(func(text string) error {
		c.send(websocket.PongMessage, []byte(text))
		return nil
	})
	ws.SetPongHandler(func(text string) error {
		if text == barrier {
			signal(c.caughtUp)
		}
		return tcp.SetReadDeadline(time.Now().Add(timeout))
	})
	// The answer waits until the frames before it have been handled.
	ws.SetCloseHandler(func(code int, _ string) error {
		c.closeCode = code
		return nil
	})
	c.loops.Go(c.read)
	c.loops.Go(c.write)
	return c
}

func signal(ch chan struct{}) {
	select {
	case ch <- struct{}{}:
	default:
	}
}

func sizeOf(frame []byte) int64 { return int64(min(len(frame), maxUnhandledBytes)) }

func (c *conn) read() {
	for {
		_ = c.tcp.SetReadDeadline(time.Now().Add(c.timeout)) // it fails only where the read will too
		_, frame, err := c.ws.ReadMessage()
		if err != nil {
			close(c.frames)
			if errors.Is(err, websocket.ErrReadLimit) {
				_, _ = io.Copy(io.Discard, c.tcp) // so that the client gets to read the refusal
			}
			return
		}
		_ = c.unhandled.Acquire(context.Background(), sizeOf(frame)) // only a context can fail it
		c.frames <- frame
	}
}

// takeFrames gives a frame just taken from c.frames, with those that wait behind it.
func (c *conn) takeFrames(first []byte) [][]byte {
	frames, size := append(make([][]byte, 0, 1+len(c.frames)), first), sizeOf(first)
	for range len(c.frames) {
		frame := <-c.frames
		frames, size = append(frames, frame), size+sizeOf(frame)
	}
	c.unhandled.Release(size)
	return frames
}

// write sends in one call all that has gathered during the last.
func (c *conn) write() {
	var batch []byte
	for last := false; !last; {
		<-c.wakeWriter
		c.mu.Lock()
		batch, c.queued, c.replyBytes, last = c.queued, batch, 0, c.closing
		c.mu.Unlock()

		size := len(batch)
		_ = c.tcp.SetWriteDeadline(time.Now().Add(c.timeout + time.Duration(size/slowestReader)*time.Second))
		if _, err := c.tcp.Write(batch); err != nil {
			// Settles that the client sent before it went can still be read.
			c.shutdown(closeReason{})
			return
		}
		if c.unsent.Add(-size)+size >= maxUnsentBytes {
			signal(c.drained)
		}
		batch = resetBuffer(batch)
	}
}

func (c *conn) hasRoom() bool { return c.unsent.Held() < maxUnsentBytes }

// appendFrame appends a whole, unmasked frame: RFC 6455, section 5.2.
func appendFrame(b []byte, opcode int, payload []byte) []byte {
	const final, length16, length64 = 0x80, 126, 127
	b = append(b, final|byte(opcode))
	n := len(payload)
	switch {
	case n < length16:
		b = append(b, byte(n))
	case n <= math.MaxUint16:
		b = binary.BigEndian.AppendUint16(append(b, length16), uint16(n))
	default:
		b = binary.BigEndian.AppendUint64(append(b, length64), uint64(n))
	}
	return append(b, payload...)
}

// enqueue adds a frame to c.queued or c.deferred. It runs under c.mu.
func (c *conn) enqueue(to *[]byte, opcode int, payload []byte) {
	if !c.closing {
		before := len(*to)
		*to = appendFrame(*to, opcode, payload)
		c.unsent.Add(len(*to) - before)
	}
}

// deliver queues text frames, to leave together. It never blocks, and copies each frame.
func (c *conn) deliver(count int, frame func(i int) []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	to := &c.deferred
	if !c.corked {
		to = &c.queued
		signal(c.wakeWriter)
	}
	for i := range count {
		c.enqueue(to, websocket.TextMessage, frame(i))
	}
}

// send queues a reply or a control frame. It never blocks, and copies the payload.
func (c *conn) send(opcode int, payload []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.enqueue(&c.queued, opcode, payload)
	c.replyBytes += len(payload) + 2
	if c.replyBytes > maxUnsentReplyBytes {
		_ = c.tcp.Close()
	}
	if !c.corked || opcode != websocket.TextMessage {
		signal(c.wakeWriter)
	}
}

// cork makes the replies until uncork leave in one write, ahead of the deliveries that
// come meanwhile.
func (c *conn) cork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.corked = true
}

func (c *conn) uncork() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.closing {
		c.queued = append(c.queued, c.deferred...)
	}
	c.deferred, c.corked = resetBuffer(c.deferred), false
	signal(c.wakeWriter)
}

// resetBuffer empties a buffer, or drops a large one, so that an idle socket keeps little.
func resetBuffer(buffer []byte) []byte {
	if cap(buffer) > maxUnsentBytes/4 {
		return nil
	}
	return buffer[:0]
}

func (c *conn) sendBarrier() { c.send(websocket.PingMessage, []byte(barrier)) }

// shutdown sends a close frame after all that is queued, and gives the client a moment to
// answer. Closing at once could reset the connection before the frame is read.
func (c *conn) shutdown(why closeReason) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closing {
		return
	}
	if why.code != 0 {
		c.enqueue(&c.queued, websocket.CloseMessage, websocket.FormatCloseMessage(why.code, why.reason))
	}
	c.closing = true
	signal(c.wakeWriter)
	time.AfterFunc(closeGrace, func() { _ = c.tcp.Close() })
}

// wait follows shutdown. It drops what the client still sends.
func (c *conn) wait() {
	for frame := range c.frames {
		c.takeFrames(frame)
	}
	c.loops.Wait()
	c.unsent.Add(-c.unsent.Held())
}
