package intake

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"sluice/queue"
)

var (
	lenient = json.JoinOptions(queue.Lenient,
		json.WithUnmarshalers(json.JoinUnmarshalers(
			json.UnmarshalFromFunc(wholeNumber[int]), json.UnmarshalFromFunc(wholeNumber[int64]),
		)))
	strict = json.JoinOptions(lenient, json.RejectUnknownMembers(true))
)

// Decode reads a JSON object into a struct, and refuses unknown fields. A blank body,
// or null, is an empty object. Its errors are [queue.InvalidError]s that name the field.
func Decode(body []byte, into any) error { return decode(body, into, strict) }

// DecodeKnown is [Decode], but ignores unknown fields.
func DecodeKnown(body []byte, into any) error { return decode(body, into, lenient) }

func decode(body []byte, into any, options json.Options) error {
	body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
	if len(body) == 0 || string(body) == "null" {
		return nil
	}
	if !utf8.Valid(body) {
		return queue.Invalid("", "The body is not UTF-8; encode it so.")
	}
	if err := json.Unmarshal(body, into, options); err != nil {
		return explain(err, 0)
	}
	return nil
}

// explain names a field as seen from that depth of the body.
func explain(err error, depth int) error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return queue.Invalid("", "The body is not valid JSON: %v, at byte %d.", syntax.Err, syntax.ByteOffset)
	}
	semantic, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return queue.Invalid("", "The body is not valid JSON: %v.", err)
	}
	fieldOf := func(pointer jsontext.Pointer) string {
		names := slices.Collect(pointer.Tokens())
		return strings.Join(names[min(depth, len(names)):], ".")
	}
	pointer := semantic.JSONPointer
	if errors.Is(err, json.ErrUnknownName) {
		return queue.Invalid(fieldOf(pointer.Parent()), "Unrecognized key: %.100q", pointer.LastToken())
	}
	if invalid, ok := errors.AsType[*queue.InvalidError](err); ok {
		return &queue.InvalidError{Field: fieldOf(pointer), Problem: invalid.Problem}
	}
	return wrongType(fieldOf(pointer), semantic.GoType, semantic.JSONKind)
}

func wrongType(field string, want reflect.Type, got jsontext.Kind) error {
	expected := "object"
	switch want.Kind() {
	case reflect.String:
		expected = "string"
	case reflect.Bool:
		expected = "boolean"
	case reflect.Int, reflect.Int64, reflect.Float64:
		expected = "number"
	case reflect.Slice:
		expected = "array"
	default:
	}
	received := map[jsontext.Kind]string{
		'n': "null", 't': "boolean", 'f': "boolean", '"': "string", '0': "number", '{': "object", '[': "array",
	}
	return queue.Invalid(field, "Invalid input: expected %s, received %s", expected, received[got])
}

// wholeNumber takes 1000.0 and 1e3 too, which other languages write for 1000.
func wholeNumber[N int | int64](decoder *jsontext.Decoder, into *N) error {
	if decoder.PeekKind() != '0' {
		return errors.ErrUnsupported // the usual decoding says what is wrong
	}
	text, err := decoder.ReadValue()
	if err != nil {
		return err
	}
	number, _ := strconv.ParseFloat(string(text), 64) // out of range is infinite
	if number != math.Trunc(number) {
		return queue.Invalid("", "Invalid input: expected a whole number")
	}
	*into = N(max(-1<<53, min(number, 1<<53)))
	return nil
}

// Raw is any JSON value, exactly as it was written. It is empty only if it was absent.
type Raw string

// UnmarshalJSONFrom scans the value once, to validate it.
func (r *Raw) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	text, err := decoder.ReadValue()
	*r = Raw(text)
	return err
}

// Optional is a field that may be absent, but not null.
type Optional[T any] struct {
	Value T
	Given bool
}

// UnmarshalJSONFrom notes that the field was given.
func (o *Optional[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	o.Given = true
	if decoder.PeekKind() == 'n' {
		if _, err := decoder.ReadValue(); err != nil {
			return err
		}
		return wrongType("", reflect.TypeFor[T](), 'n')
	}
	return json.UnmarshalDecode(decoder, &o.Value)
}
