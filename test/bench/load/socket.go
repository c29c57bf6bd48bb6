package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"github.com/fasthttp/websocket"
)

// Subscribe acks each message that comes over one WebSocket, and returns once every ack is confirmed.
func (c Client) Subscribe(ctx context.Context, pull Pull) error {
	dialer := websocket.Dialer{NetDialContext: dialCorked, ReadBufferSize: 128 << 10}
	url := "ws://" + c.Addr + "/queues/" + pull.Queue + "/subscribe"
	header := http.Header{"Authorization": {"Bearer " + c.Token}}
	socket, upgrade, err := dialer.DialContext(ctx, url, header)
	if err != nil {
		return fmt.Errorf("subscribe: %w", err)
	}
	defer upgrade.Body.Close()
	defer func() { _ = socket.Close() }()

	out := fmt.Appendf(nil, `{"action":"hello","prefetch":%d,"leases":[]}`, pull.Held)
	if err := socket.WriteMessage(websocket.TextMessage, out); err != nil {
		return err
	}
	var frame bytes.Buffer
	for acked := 0; acked < pull.Count && err == nil; {
		if err := readFrame(socket, &frame); err != nil {
			return fmt.Errorf("after %d acks: %w", acked, err)
		}
		switch string(textAfter(frame.Bytes(), `"type":"`)) {
		case "ready":
		case "message":
			c.Ledger.receive(frame.Bytes(), Now())
			out = append(append(out[:0], `{"action":"ack","id":"`...), textAfter(frame.Bytes(), `"id":"`)...)
			out = append(out, `"}`...)
			err = socket.WriteMessage(websocket.TextMessage, out)
		case "acked":
			acked++
			err = ctx.Err()
		default:
			err = fmt.Errorf("the socket sent %.300s", frame.Bytes())
		}
	}
	return err
}

func readFrame(socket *websocket.Conn, frame *bytes.Buffer) error {
	_, reader, err := socket.NextReader()
	if err != nil {
		return err
	}
	frame.Reset()
	_, err = frame.ReadFrom(reader)
	return err
}

// corked holds writes until the next read, so the acks of frames that came together leave together.
type corked struct {
	net.Conn
	held *bufio.Writer
}

func dialCorked(ctx context.Context, network, addr string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, addr)
	if err != nil {
		return nil, err
	}
	return corked{conn, bufio.NewWriter(conn)}, nil
}

func (c corked) Write(b []byte) (int, error) { return c.held.Write(b) }

func (c corked) Read(b []byte) (int, error) {
	if err := c.SetDeadline(time.Now().Add(patience)); err != nil {
		return 0, err
	}
	if err := c.held.Flush(); err != nil {
		return 0, err
	}
	return c.Conn.Read(b)
}
