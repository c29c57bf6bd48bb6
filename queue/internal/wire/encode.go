package wire

import (
	"reflect"

	"github.com/tinylib/msgp/msgp"
)

// Packed is values that are already encoded. As a field it must hold exactly one.
type Packed []byte

// Append appends values. A struct is written as a table.
func Append(b []byte, values ...any) []byte {
	for _, value := range values {
		b = appendValue(b, reflect.ValueOf(value))
	}
	return b
}

// Pack is [Append] to nothing.
func Pack(values ...any) string { return string(Append(nil, values...)) }

// PackRecord writes a struct as a record.
func PackRecord(record any) string {
	v := reflect.Indirect(reflect.ValueOf(record))
	header := msgp.AppendArrayHeader(nil, uint32(len(fieldsOf(v.Type()))))
	return string(appendItem(header, v))
}

// AppendItem appends a struct as an item.
func AppendItem(b []byte, item any) []byte {
	return appendItem(b, reflect.Indirect(reflect.ValueOf(item)))
}

// PackItems writes structs as items, one after another.
func PackItems[T any](items ...T) string {
	var b []byte
	for _, item := range items {
		b = AppendItem(b, item)
	}
	return string(b)
}

// PackItemArray writes structs as items, inside one array.
func PackItemArray[T any](items []T) string {
	length := len(items) * len(fieldsOf(reflect.TypeFor[T]()))
	return string(msgp.AppendArrayHeader(nil, uint32(length))) + PackItems(items...)
}

// Array gives the array of a number of values that are already encoded.
func Array(count int, values ...[]byte) Packed {
	size := 5
	for _, some := range values {
		size += len(some)
	}
	b := msgp.AppendArrayHeader(make([]byte, 0, size), uint32(count))
	for _, some := range values {
		b = append(b, some...)
	}
	return b
}

func appendValue(b []byte, v reflect.Value) []byte {
	switch v.Kind() {
	case reflect.String:
		return msgp.AppendString(b, v.String())
	case reflect.Bool:
		return msgp.AppendBool(b, v.Bool())
	case reflect.Int, reflect.Int64:
		// The shortest form, as cmsgpack writes it, so that a packed number can bound an index.
		if v.Int() < 0 {
			return msgp.AppendInt64(b, v.Int())
		}
		return msgp.AppendUint64(b, uint64(v.Int()))
	case reflect.Pointer:
		return appendValue(b, v.Elem())
	case reflect.Struct:
		return appendTable(b, v)
	case reflect.Slice:
		if v.Type() == reflect.TypeFor[Packed]() {
			return append(b, v.Bytes()...)
		}
		b = msgp.AppendArrayHeader(b, uint32(v.Len()))
		for i := range v.Len() {
			b = appendValue(b, v.Index(i))
		}
		return b
	default:
		panic("wire: a " + v.Kind().String() + " has no packed form")
	}
}

// AppendTable appends one table with the fields of two structs.
func AppendTable(b []byte, first, second any) []byte {
	return appendTable(b, reflect.Indirect(reflect.ValueOf(first)), reflect.Indirect(reflect.ValueOf(second)))
}

func appendTable(b []byte, structs ...reflect.Value) []byte {
	// The header is filled in once the fields have been counted.
	const map16 = 0xde
	b = append(b, map16, 0, 0)
	countAt, count := len(b)-1, byte(0)
	for _, v := range structs {
		for _, f := range fieldsOf(v.Type()) {
			if value := v.FieldByIndex(f.index); !f.optional || !value.IsZero() {
				b = appendValue(msgp.AppendString(b, f.name), value)
				count++
			}
		}
	}
	b[countAt] = count
	return b
}

func appendItem(b []byte, v reflect.Value) []byte {
	for _, f := range fieldsOf(v.Type()) {
		if value := v.FieldByIndex(f.index); !f.optional || !value.IsZero() {
			b = appendValue(b, value)
		} else {
			b = msgp.AppendBool(b, false)
		}
	}
	return b
}
