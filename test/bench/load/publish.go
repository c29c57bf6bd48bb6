package load

import (
	"bytes"
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"net/http"
	"time"
)

// SourceSecret signs what is sent to a source.
const SourceSecret = "the benchmark's webhook secret"

// Flow describes messages to publish. Only Queues and Count are needed.
type Flow struct {
	Queues             []string // requests go to each in turn
	Count              int
	Size               int                       // of a payload; 0 is 1 KiB
	Connections        int                       // 0 is 64
	PerSecond          int                       // 0 is as fast as the system answers
	Keys               int                       // messages take this many keys in turn; 0 is none
	Groups, Priorities int                       // the same
	Wait               bool                      // each publish waits for its message's result
	Delay              func(i int) time.Duration // of the i-th message; nil is none
	WhatsApp           bool                      // payloads are text messages, with a sender for each key

	// These replace the route for a single message. Only Batch and Source go together.
	Batch  int    // the batch route, or a list for a source to split, with this many to a request
	Source string // the path of a source; a single message is sent as GitHub would
	RSMQ   bool   // rest-rsmq's send
}

// Publish returns once the system has accepted every message of the flow.
func (c Client) Publish(ctx context.Context, flow Flow) (Span, error) {
	p := publication{flow: flow, span: c.Ledger.open(flow.Count, cmp.Or(flow.Size, 1024))}
	addr, step, start := c.Addr, max(1, flow.Batch), Now()
	if flow.RSMQ {
		addr = c.RSMQAddr
	}
	requests := (flow.Count + step - 1) / step
	return p.span, c.share(ctx, addr, cmp.Or(flow.Connections, 64), requests, func(conn *connection, turn int) error {
		from, to := turn*step, min((turn+1)*step, flow.Count)
		path := p.prepare(conn, flow.Queues[turn%len(flow.Queues)], from, to)
		if flow.PerSecond > 0 {
			time.Sleep(start + time.Duration(from)*time.Second/time.Duration(flow.PerSecond) - Now())
		}
		c.Ledger.send(p.span.First+from, to-from)
		answer, err := conn.call(http.MethodPost, path[:]...)
		if err != nil {
			return fmt.Errorf("publish message %d: %w", from, err)
		}
		if flow.Wait && !bytes.Contains(answer, []byte(`"result":{"state":"done"`)) {
			return fmt.Errorf("message %d has no result: %s", from, answer)
		}
		if flow.Wait {
			c.Ledger.noteResult(p.span.First + from)
		}
		return nil
	})
}

type publication struct {
	flow Flow
	span Span
}

// prepare writes the request's body and headers, and returns the parts of its path.
func (p *publication) prepare(conn *connection, queue string, from, to int) [3]string {
	serial := p.span.First + from
	switch {
	case p.flow.Source != "" && p.flow.WhatsApp:
		conn.body = p.appendWhatsApp(conn.body, from, to)
		conn.headers = appendSignature(conn.headers, conn.body)
		return [3]string{p.flow.Source}
	case p.flow.Source != "" && p.flow.Batch > 0:
		conn.body = append(appendEach(append(conn.body, `{"events":[`...), from, to, p.appendData), "]}"...)
		return [3]string{p.flow.Source}
	case p.flow.Batch > 0:
		conn.body = append(appendEach(append(conn.body, `{"messages":[`...), from, to, p.appendMessage), "]}"...)
		return [3]string{"/queues/", queue, "/batch"}
	case p.flow.Source != "":
		conn.body = p.appendData(conn.body, from)
		conn.headers = appendSignature(appendGitHubHeaders(conn.headers, serial), conn.body)
		return [3]string{p.flow.Source}
	case p.flow.RSMQ:
		text := bytes.ReplaceAll(appendPayload(conn.body, serial, p.span.tail), quote, escapedQuote)
		conn.body = append(append(append(conn.body, `{"message":"`...), text...), `"}`...)
		return [3]string{"/messages/", queue}
	case p.flow.Wait:
		conn.body = p.appendMessage(conn.body, from)
		return [3]string{"/queues/", queue, "/messages?waitMs=30000"}
	default:
		conn.body = p.appendMessage(conn.body, from)
		return [3]string{"/queues/", queue, "/messages"}
	}
}

// appendEach puts commas between the members of a list, which has at least one.
func appendEach(b []byte, from, to int, appendMember func(b []byte, i int) []byte) []byte {
	for i := from; i < to; i++ {
		b = append(appendMember(b, i), ',')
	}
	return b[:len(b)-1]
}

func appendGitHubHeaders(b []byte, serial int) []byte {
	return append(appendInt(append(b, "X-GitHub-Event: push\r\nX-GitHub-Delivery: m"...), serial), "\r\n"...)
}

// appendSignature signs as both GitHub and Meta do.
func appendSignature(b, body []byte) []byte {
	mac := hmac.New(sha256.New, []byte(SourceSecret))
	mac.Write(body)
	return append(hex.AppendEncode(append(b, "X-Hub-Signature-256: sha256="...), mac.Sum(nil)), "\r\n"...)
}

func (p *publication) appendMessage(b []byte, i int) []byte {
	serial := p.span.First + i
	b = append(appendInt(append(b, `{"id":"m`...), serial), '"')
	if p.flow.Keys > 0 {
		b = append(appendInt(append(b, `,"key":"k`...), i%p.flow.Keys), '"')
	}
	if p.flow.Groups > 0 {
		b = append(appendInt(append(b, `,"group":"g`...), i%p.flow.Groups), '"')
	}
	if p.flow.Priorities > 0 {
		b = appendInt(append(b, `,"priority":`...), i%p.flow.Priorities-p.flow.Priorities/2)
	}
	if p.flow.Delay != nil {
		b = fmt.Append(append(b, `,"delayMs":`...), p.flow.Delay(i).Milliseconds())
	}
	return append(p.appendData(append(b, `,"data":`...), i), '}')
}

func (p *publication) appendData(b []byte, i int) []byte {
	if p.flow.WhatsApp {
		return p.appendWhatsApp(b, i, i+1)
	}
	return appendPayload(b, p.span.First+i, p.span.tail)
}
