package intake

import (
	"cmp"
	"errors"
	"reflect"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
)

// Each is an array whose members are decoded apart, so that a bad one fails alone.
type Each[T any] struct {
	Limit   int         // set before decoding
	Members []Member[T] // nil only if the array was absent
}

// A Member is an element of an [Each], or why it could not be read.
type Member[T any] struct {
	Value T
	Err   error
}

// UnmarshalJSONFrom stops at the limit, before it has spent memory on the rest.
func (e *Each[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	kind := decoder.PeekKind()
	if kind != '[' {
		return cmp.Or(decoder.SkipValue(), wrongType("", reflect.TypeOf(e.Members), kind))
	}
	_, err := decoder.ReadToken()
	for e.Members = []Member[T]{}; err == nil && decoder.PeekKind() != ']'; {
		if len(e.Members) == e.Limit {
			return queue.Invalid("", "Too big: expected at most %d items; split them over several requests.", e.Limit)
		}
		e.Members = append(e.Members, Member[T]{})
		err = e.Members[len(e.Members)-1].read(decoder)
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// read scans the member once, and fails only if the JSON itself is broken.
func (m *Member[T]) read(decoder *jsontext.Decoder) error {
	depth := decoder.StackDepth()
	_, position := decoder.StackIndex(depth)
	err := json.UnmarshalDecode(decoder, &m.Value)
	if _, broken := errors.AsType[*jsontext.SyntacticError](err); broken || err == nil {
		return err
	}
	m.Err = explain(err, depth)
	for { // through what is left of the member
		_, begun := decoder.StackIndex(depth)
		if begun > position && decoder.StackDepth() == depth {
			return nil
		}
		if _, err := decoder.ReadToken(); err != nil {
			return err
		}
	}
}
