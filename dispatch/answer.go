package dispatch

import (
	"io"
	"net/http"

	"sluice/queue"
)

// maxAnswerBytes is how much of an answer's body is kept to judge it by.
const maxAnswerBytes = 256 << 10

// An answer is what came of one push.
type answer struct {
	// written is false only if the receiver cannot have acted on the request.
	written bool
	// err is why no answer came, or why its body was cut short.
	err error

	status int // 0 if no answer came
	header http.Header
	body   []byte
	// tooLong says that the body went on after the maxAnswerBytes that are kept.
	tooLong bool
	// streamError is the node's error with which a stream of n8n ended, if it did.
	streamError []byte
	// doneWhen is nil if the target has none, or if no answer came.
	doneWhen *doneWhenResult
	// result is nil unless the message keeps its result, and an answer came.
	result *queue.Answer
}

// cutShort reports whether an answer began, and the connection or the time ran out before its end.
func (a answer) cutShort() bool { return a.status != 0 && a.err != nil }

func (a answer) is2xx() bool { return a.status/100 == 2 }

func (a answer) meetsDoneWhen() bool { return a.doneWhen != nil && a.doneWhen.holds }

// excerpt gives the part of the body that is worth logging. It is longer than the log keeps, so
// that a secret is still whole when it is looked for.
func (a answer) excerpt() string {
	switch {
	case isFailedStream(a):
		return string(a.streamError)
	case isAppsScriptResult(a):
		return "" // it holds the address from which anyone can fetch the script's output
	}
	return string(a.body[:min(len(a.body), 8<<10)])
}

// readAnswer reads a 2xx to its end, since a receiver that streams is at work until then.
// If keep is set, it is given the start of the body, and gives that back with whatever more it has read.
func readAnswer(response *http.Response, keep func(start []byte) ([]byte, error)) answer {
	a := answer{written: true, status: response.StatusCode, header: response.Header}
	if response.ContentLength == 0 || a.status < http.StatusOK {
		return a
	}
	a.body, a.err = io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes+1))
	read := a.body
	if len(a.body) > maxAnswerBytes {
		a.body, a.tooLong = a.body[:maxAnswerBytes], true
	}
	if keep != nil && a.err == nil {
		read, a.err = keep(read)
	}
	if a.err != nil || !a.is2xx() {
		return a
	}

	var tail streamTail
	rest := io.Discard
	if a.begins(streamStart) {
		_, _ = tail.Write(read) // it cannot fail
		rest = &tail
	}
	if a.tooLong {
		_, a.err = io.Copy(rest, response.Body)
	}
	if a.err == nil {
		a.streamError = tail.finalError()
	}
	return a
}
