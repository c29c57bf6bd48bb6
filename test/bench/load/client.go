// Package load is both ends of the traffic: a client that publishes and pulls,
// and a receiver, with a ledger between them. They share the cores with the
// system under test, so they reuse their buffers and parse no JSON.
package load

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"net"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/valyala/fasthttp"
	"golang.org/x/sync/errgroup"
)

// Client calls one system.
type Client struct {
	Addr, Token string
	RSMQAddr    string // serves rest-rsmq's routes
	Ledger      *Ledger
}

// connection carries one request at a time.
type connection struct {
	number      int
	addr, token string
	conn        net.Conn
	answers     *bufio.Reader
	answer      fasthttp.Response
	head        []byte
	// The next request's body and further header lines.
	body, headers []byte
}

// share hands out the turns from 0 to count-1, each to the first connection that is free.
func (c Client) share(
	ctx context.Context, addr string, connections, count int, do func(conn *connection, turn int) error,
) error {
	var taken atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	for number := range connections {
		group.Go(func() error {
			socket, err := new(net.Dialer).DialContext(ctx, "tcp", addr)
			if err != nil {
				return err
			}
			defer func() { _ = socket.Close() }()
			conn := &connection{
				number: number, addr: addr, token: c.Token, conn: socket, answers: bufio.NewReader(socket),
			}
			for ctx.Err() == nil {
				turn := int(taken.Add(1) - 1)
				if turn >= count {
					return nil
				}
				if err := do(conn, turn); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	}
	return group.Wait()
}

// call sends the body and headers, and empties them. The answer lasts until the next call.
func (c *connection) call(method string, path ...string) ([]byte, error) {
	c.head = appendAll(appendAll(c.head[:0], method, " "), path...)
	c.head = appendAll(c.head, " HTTP/1.1\r\nHost: ", c.addr, "\r\nAuthorization: Bearer ", c.token, "\r\n")
	if len(c.body) > 0 {
		c.head = append(c.head, "Content-Type: application/json\r\n"...)
	}
	c.head = appendInt(append(append(c.head, c.headers...), "Content-Length: "...), len(c.body))
	c.head = append(c.head, "\r\n\r\n"...)
	request := net.Buffers{c.head, c.body}
	c.body, c.headers = c.body[:0], c.headers[:0]

	if err := c.conn.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	if _, err := request.WriteTo(c.conn); err != nil {
		return nil, err
	}
	if err := c.answer.Read(c.answers); err != nil {
		return nil, err
	}
	return c.answer.Body(), refusal(&c.answer)
}

func refusal(answer *fasthttp.Response) error {
	if answer.StatusCode() >= fasthttp.StatusMultipleChoices {
		return fmt.Errorf("status %d: %.300s", answer.StatusCode(), answer.Body())
	}
	return nil
}

// textAfter is the rest of the first JSON string that opening starts. It is empty if there is none.
func textAfter(json []byte, opening string) []byte {
	_, rest, _ := bytes.Cut(json, []byte(opening))
	text, _, _ := bytes.Cut(rest, []byte(`"`))
	return text
}

func appendAll(b []byte, parts ...string) []byte {
	for _, part := range parts {
		b = append(b, part...)
	}
	return b
}

func appendInt(b []byte, n int) []byte { return strconv.AppendInt(b, int64(n), 10) }
