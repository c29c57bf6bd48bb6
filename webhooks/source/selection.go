package source

import (
	"bytes"
	"cmp"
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

// What decoded values cost in memory, roughly. No byte of JSON costs more than maxGrowth.
const (
	objectBytes = 350 // the smallest map has room for eight members
	valueBytes  = 48  // its place in a map or an array, and its header
	maxGrowth   = 200 // for an array of empty objects, or objects within each other
)

var errTooMuch = errors.New("the part of the body that it reads is too large to decode; " +
	"read single fields instead of whole arrays or objects")

// A decoder stops once the values that it has built would take more than its allowance.
type decoder struct {
	jsontext.Decoder
	allowance int
}

func (d *decoder) spend(bytes int) error {
	d.allowance -= bytes
	if d.allowance < 0 {
		return errTooMuch
	}
	return nil
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// from gives the selected part of a document, or an error if it is not one JSON value.
// It fails with errTooMuch rather than build more than allowance bytes.
func (s *selection) from(document []byte, allowance int) (any, error) {
	d, _ := decoders.Get().(*decoder)
	d.allowance = allowance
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

func (s *selection) read(d *decoder) (any, error) {
	if s == nil {
		_, err := d.ReadValue()
		return nil, err
	}
	token, err := d.ReadToken()
	if err = cmp.Or(err, d.spend(valueBytes)); err != nil {
		return nil, err
	}
	switch token.Kind() {
	case '{':
		d.allowance -= objectBytes
		return s.readObject(d)
	case '[':
		return s.readArray(d)
	case '"':
		text := token.String()
		return text, d.spend(len(text))
	case '0':
		return number(token.String()), nil
	case 't', 'f':
		return token.Bool(), nil
	default:
		return nil, nil
	}
}

func (s *selection) readObject(d *decoder) (any, error) {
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
			d.allowance -= len(name)
		}
	}
	_, err := d.ReadToken()
	return object, err
}

func (s *selection) readArray(d *decoder) (any, error) {
	all, some := []any{}, sparseArray{}
	for i := 0; d.PeekKind() != ']'; i++ {
		inner := s
		if !s.whole {
			inner = s.elements[i]
		}
		value, err := inner.read(d)
		switch {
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
