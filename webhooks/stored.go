package webhooks

import (
	"iter"
	"strings"

	"sluice/queue"
)

// ByteOrderMark may come before a body of text, and is no part of it.
const ByteOrderMark = "\uFEFF"

// A Kind says how a request's body appears in JSON. It is decided once, on arrival.
type Kind string

const (
	KindJSON   Kind = "json"
	KindForm   Kind = "form"
	KindText   Kind = "text"
	KindBinary Kind = "binary"
)

// A Stored is a request as a message holds it.
type Stored struct {
	Method, Query, Body string

	kind    Kind
	headers string
}

// ReadStored takes apart a payload of the form [queue.Request], without copying it.
func ReadStored(payload queue.Payload) (s Stored) {
	var head, first, k string
	head, s.Body, _ = strings.Cut(payload.Bytes, "\n\n")
	first, s.headers, _ = strings.Cut(head, "\n")
	k, first, _ = strings.Cut(first, " ")
	s.Method, s.Query, _ = strings.Cut(first, " ")
	s.kind = Kind(k)
	return s
}

// Headers yields the provider's headers, Content-Type among them, with names in lower case.
func (s Stored) Headers() iter.Seq2[string, string] {
	return func(yield func(string, string) bool) {
		for line := range strings.SplitSeq(s.headers, "\n") {
			if name, value, ok := strings.Cut(line, ":"); ok && !yield(name, value) {
				return
			}
		}
	}
}

// ContentType gives the header of that name.
func (s Stored) ContentType() string {
	for name, value := range s.Headers() {
		if name == "content-type" {
			return value
		}
	}
	return ""
}

// JoinHeaders gives headers by name. Those that are repeated are joined, as HTTP allows.
func JoinHeaders(headers iter.Seq2[string, string]) map[string]string {
	joined := map[string]string{}
	for name, value := range headers {
		if earlier, repeated := joined[name]; repeated {
			value = earlier + ", " + value
		}
		joined[name] = value
	}
	return joined
}
