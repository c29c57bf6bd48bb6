package dispatch

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"

	"sluice/queue"
	"sluice/queue/budget"
)

// answerCopies is what an answer costs in memory, by its length: the bytes read, their text, and the call to the store.
const answerCopies = 3

// lostAnswer tells a push whose answer never came from an ack that had nothing to say.
var lostAnswer = &queue.Answer{Omitted: queue.OmittedUnreadable}

// mayEndMessage is false of the verbs whose answer cannot be a result.
func mayEndMessage(verb queue.Verb) bool {
	switch verb {
	case queue.Ack, queue.Fail, queue.Bury, queue.NotReached, queue.Unconfirmed:
		return true
	default:
		return false
	}
}

// A resultReader reads the whole answer to one push of a message that keeps its result.
type resultReader struct {
	share  *budget.Share
	memory *budget.Reservation

	body    []byte
	omitted queue.Omission
}

// keeper gives the keep of [readAnswer], which is nil for a nil reader.
func (r *resultReader) keeper(ctx context.Context, x *exchange, response *http.Response) func([]byte) ([]byte, error) {
	if r == nil {
		return nil
	}
	return func(start []byte) ([]byte, error) {
		isWhole := len(start) <= maxAnswerBytes
		longest := queue.MaxResultBytes
		switch {
		case response.ContentLength > queue.MaxResultBytes:
			r.omitted = queue.OmittedTooLarge
			return start, nil
		case isWhole:
			longest = len(start)
		case response.ContentLength > 0:
			longest = int(response.ContentLength)
		}
		if !r.reserve(ctx, x, longest) {
			r.omitted = queue.OmittedStoreFull
			return start, nil
		}
		if isWhole {
			r.body = start
			return start, nil
		}
		return r.readRest(start, response.Body, longest)
	}
}

func (r *resultReader) reserve(ctx context.Context, x *exchange, length int) bool {
	if length <= budget.Free {
		return true
	}
	resume := x.pauseDeadline()
	defer resume()
	var err error
	r.memory, err = r.share.ReserveContext(ctx, answerCopies*length)
	return err == nil
}

func (r *resultReader) readRest(start []byte, rest io.Reader, longest int) ([]byte, error) {
	whole := bytes.NewBuffer(append(make([]byte, 0, longest+1+bytes.MinRead), start...))
	_, err := whole.ReadFrom(io.LimitReader(rest, int64(longest+1-len(start))))
	if whole.Len() > queue.MaxResultBytes {
		r.omitted = queue.OmittedTooLarge
		r.release() // the rest of a stream may take long
	} else {
		r.body = whole.Bytes()
	}
	return whole.Bytes(), err
}

// take gives the answer as a result has it. Its body is whole, or else left out.
func (r *resultReader) take(a answer) *queue.Answer {
	result := &queue.Answer{Status: a.status, ContentType: a.header.Get("Content-Type"), Omitted: r.omitted}
	// net/http removes this header from an answer that it unpacks.
	encoding := a.header.Get("Content-Encoding")
	isPacked := len(a.body) > 0 && encoding != "" && !strings.EqualFold(encoding, "identity")
	switch {
	case result.Omitted != "":
	case a.cutShort(), isPacked, isAppsScriptResult(a):
		result.Omitted = queue.OmittedUnreadable
	default:
		result.Body = string(r.body)
	}
	r.body = nil
	return result
}

func (r *resultReader) release() { r.memory.Release() }

// handOver gives the answer's memory to a caller who keeps it for longer than the push.
func (r *resultReader) handOver() *budget.Reservation {
	memory := r.memory
	r.memory = nil
	return memory
}
