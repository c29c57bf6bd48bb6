package wire

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tinylib/msgp/msgp"
)

// ErrUnreadable is the cause of every failure to decode.
var ErrUnreadable = errors.New("a stored value cannot be read")

// Unpack reads exactly these values into the pointers given. A struct may come as a table, or as a
// record, which may be short. The strings that come out share the memory of the one that goes in.
func Unpack(packed string, pointers ...any) error {
	d := newDecoder(packed)
	for _, pointer := range pointers {
		d.value(reflect.ValueOf(pointer).Elem())
	}
	if d.err == nil && len(d.rest) > 0 {
		d.fail(errors.New("it is too long"))
	}
	return d.err
}

// UnpackItems reads items to the end. With an error, it also gives those that were whole.
func UnpackItems[T any](packed string) ([]T, error) {
	return itemsOf[T](newDecoder(packed))
}

// UnpackItemArray reads an array that holds the values of items.
func UnpackItemArray[T any](packed string) ([]T, error) {
	d := newDecoder(packed)
	d.arrayHeader()
	return itemsOf[T](d)
}

func itemsOf[T any](d *decoder) ([]T, error) {
	var items []T
	for len(d.rest) > 0 {
		var item T
		v := reflect.ValueOf(&item).Elem()
		for _, f := range fieldsOf(v.Type()) {
			d.value(v.FieldByIndex(f.index))
		}
		if d.err == nil {
			items = append(items, item)
		}
	}
	return items, d.err
}

// A decoder gives zeros after its first error.
type decoder struct {
	rest []byte
	err  error
}

func newDecoder(packed string) *decoder {
	return &decoder{rest: unsafe.Slice(unsafe.StringData(packed), len(packed))}
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.err = fmt.Errorf("%w: %w", ErrUnreadable, err)
	}
	d.rest = nil
}

func next[T any](d *decoder, read func([]byte) (T, []byte, error)) T {
	value, rest, err := read(d.rest)
	d.rest = rest
	if err != nil {
		d.fail(err)
	}
	return value
}

// arrayHeader never gives more than the bytes that are left could hold.
func (d *decoder) arrayHeader() int {
	length := int(next(d, msgp.ReadArrayHeaderBytes))
	if length > len(d.rest) {
		d.fail(msgp.ErrShortBytes)
		return 0
	}
	return length
}

func (d *decoder) string() string { return msgp.UnsafeString(next(d, msgp.ReadStringZC)) }

func (d *decoder) skip() {
	rest, err := msgp.Skip(d.rest)
	d.rest = rest
	if err != nil {
		d.fail(err)
	}
}

func (d *decoder) value(v reflect.Value) {
	const packedFalse = 0xc2
	if len(d.rest) > 0 && d.rest[0] == packedFalse {
		d.rest = d.rest[1:]
		return
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(d.string())
	case reflect.Bool:
		v.SetBool(next(d, msgp.ReadBoolBytes))
	case reflect.Int, reflect.Int64:
		v.SetInt(next(d, msgp.ReadInt64Bytes))
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.value(v.Elem())
	case reflect.Slice:
		length := d.arrayHeader()
		v.Set(reflect.MakeSlice(v.Type(), length, length))
		for i := range length {
			d.value(v.Index(i))
		}
	case reflect.Map:
		d.entries(v)
	case reflect.Struct:
		// Lua packs a table that has no fields as an array.
		if msgp.NextType(d.rest) == msgp.MapType {
			d.table(v)
		} else {
			d.record(v)
		}
	default:
		panic("wire: a " + v.Kind().String() + " has no packed form")
	}
}

// entries reads a map with strings for keys. Lua packs an empty one as an array.
func (d *decoder) entries(v reflect.Value) {
	if msgp.NextType(d.rest) != msgp.MapType {
		d.skip()
		return
	}
	v.Set(reflect.MakeMap(v.Type()))
	for left := next(d, msgp.ReadMapHeaderBytes); left > 0 && d.err == nil; left-- {
		key, value := d.string(), reflect.New(v.Type().Elem()).Elem()
		d.value(value)
		v.SetMapIndex(reflect.ValueOf(key), value)
	}
}

func (d *decoder) table(v reflect.Value) {
	fields := fieldsOf(v.Type())
	for left := next(d, msgp.ReadMapHeaderBytes); left > 0 && d.err == nil; left-- {
		name := d.string()
		at := slices.IndexFunc(fields, func(f field) bool { return f.name == name })
		if at < 0 {
			d.skip()
		} else {
			d.value(v.FieldByIndex(fields[at].index))
		}
	}
}

func (d *decoder) record(v reflect.Value) {
	fields := fieldsOf(v.Type())
	for i := range d.arrayHeader() {
		if i < len(fields) {
			d.value(v.FieldByIndex(fields[i].index))
		} else {
			d.skip()
		}
	}
}
