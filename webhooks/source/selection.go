package source

import (
	"bytes"
	"errors"
	"io"
	"strconv"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
)

// A selection is the part of a JSON value that a source's expressions read. The pass that
// validates a body builds that part, and skips the rest. Nil selects nothing.
type selection struct {
	whole    bool
	members  map[string]*selection
	elements map[int]*selection
}

// sparseArray holds the selected elements of an array.
type sparseArray map[int]any

// add selects the whole value at a path of member names and indexes.
func (s *selection) add(path []any) *selection {
	if s == nil {
		s = &selection{members: map[string]*selection{}, elements: map[int]*selection{}}
	}
	if len(path) == 0 {
		s.whole = true
	} else if name, ok := path[0].(string); ok {
		s.members[name] = s.members[name].add(path[1:])
	} else if index, ok := path[0].(int); ok {
		s.elements[index] = s.elements[index].add(path[1:])
	}
	return s
}

var decoders = sync.Pool{New: func() any { return new(jsontext.Decoder) }}

// from gives the selected part of a document, or an error if it is not one JSON value.
func (s *selection) from(document []byte) (any, error) {
	d, _ := decoders.Get().(*jsontext.Decoder)
	d.Reset(bytes.NewBuffer(document), lenient) // it reads a Buffer in place
	defer func() {
		d.Reset(new(bytes.Buffer))
		decoders.Put(d)
	}()
	value, err := s.read(d)
	if err == nil {
		if _, err = d.ReadToken(); errors.Is(err, io.EOF) {
			return value, nil
		}
		err = errors.New("more follows the value")
	}
	return nil, err
}

func (s *selection) read(d *jsontext.Decoder) (any, error) {
	if s == nil {
		_, err := d.ReadValue()
		return nil, err
	}
	token, err := d.ReadToken()
	if err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		return s.readObject(d)
	case '[':
		return s.readArray(d)
	case '"':
		return token.String(), nil
	case '0':
		return number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func (s *selection) readObject(d *jsontext.Decoder) (any, error) {
	object := map[string]any{}
	for d.PeekKind() != '}' {
		token, err := d.ReadToken()
		if err != nil {
			return nil, err
		}
		name, inner := token.String(), s
		if !s.whole {
			inner = s.members[name]
		}
		value, err := inner.read(d)
		if err != nil {
			return nil, err
		} else if inner != nil {
			object[name] = value
		}
	}
	_, err := d.ReadToken()
	return object, err
}

func (s *selection) readArray(d *jsontext.Decoder) (any, error) {
	all, some := []any{}, sparseArray{}
	for i := 0; d.PeekKind() != ']'; i++ {
		inner := s
		if !s.whole {
			inner = s.elements[i]
		}
		switch value, err := inner.read(d); {
		case err != nil:
			return nil, err
		case s.whole:
			all = append(all, value)
		case inner != nil:
			some[i] = value
		}
	}
	if _, err := d.ReadToken(); err != nil || s.whole {
		return all, err
	}
	return some, nil
}

// number never rounds a whole number, which may be an id: past 64 bits it stays text.
func number(text string) any {
	whole, err := strconv.Atoi(text)
	if err == nil {
		return whole
	}
	if !strings.ContainsAny(text, ".eE") {
		return text
	}
	fraction, _ := strconv.ParseFloat(text, 64) // out of range is infinite
	return fraction
}
