package embedded

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tinylib/msgp/msgp"
	lua "github.com/yuin/gopher-lua"
)

const (
	// Redis packs nil in place of a table that is nested deeper, which also ends a cycle.
	maxPackDepth   = 16
	maxUnpackDepth = 100

	// A header may claim any length, so no more room than this is made on its word.
	maxPresized = 1024
	maxArrayKey = 1 << 14
)

// A packer is Redis's cmsgpack library. It writes the same bytes, except that the fields of a
// map may come in another order.
type packer struct {
	state  *lua.LState
	buffer []byte
	small  [256]lua.LValue // boxing a number allocates
}

func newPacker(state *lua.LState) *packer {
	p := &packer{state: state}
	for n := range p.small {
		p.small[n] = lua.LNumber(n)
	}
	return p
}

func (p *packer) functions() map[string]lua.LGFunction {
	return map[string]lua.LGFunction{"pack": p.pack, "unpack": p.unpack}
}

func (p *packer) number(n int64) lua.LValue {
	if n >= 0 && n < int64(len(p.small)) {
		return p.small[n]
	}
	return lua.LNumber(n)
}

func (p *packer) pack(state *lua.LState) int {
	state.CheckAny(1)
	b := p.buffer[:0]
	for i := range state.GetTop() {
		b = p.encode(b, state.Get(i+1), 0)
	}
	state.Push(lua.LString(b))
	if cap(b) <= 1<<20 {
		p.buffer = b
	}
	return 1
}

func (p *packer) encode(b []byte, value lua.LValue, depth int) []byte {
	switch v := value.(type) {
	case lua.LString:
		return msgp.AppendString(b, string(v))
	case lua.LNumber:
		return encodeNumber(b, float64(v))
	case lua.LBool:
		return msgp.AppendBool(b, bool(v))
	case *lua.LTable:
		if depth < maxPackDepth {
			return p.encodeTable(b, v, depth+1)
		}
	}
	return msgp.AppendNil(b)
}

func encodeNumber(b []byte, n float64) []byte {
	switch {
	case n != math.Trunc(n) || n < math.MinInt64 || n >= math.MaxInt64:
		return msgp.AppendFloat(b, n)
	case n < 0:
		return msgp.AppendInt64(b, int64(n))
	}
	return msgp.AppendUint64(b, uint64(n))
}

// encodeTable writes an array if the keys are 1 to n, and otherwise a map.
func (p *packer) encodeTable(b []byte, table *lua.LTable, depth int) []byte {
	length := table.Len()
	last := lua.LNil
	if length > 0 {
		last = p.number(int64(length))
	}
	further, _ := table.Next(last)
	if further != lua.LNil {
		return p.encodeMap(b, table, depth)
	}
	start := len(b)
	b = msgp.AppendArrayHeader(b, uint32(length))
	for i := range length {
		value := table.RawGetInt(i + 1)
		if value == lua.LNil {
			return p.encodeMap(b[:start], table, depth)
		}
		b = p.encode(b, value, depth)
	}
	return b
}

func (p *packer) encodeMap(b []byte, table *lua.LTable, depth int) []byte {
	start := len(b)
	var count uint32
	for key, value := table.Next(lua.LNil); key != lua.LNil; key, value = table.Next(key) {
		b = p.encode(b, key, depth)
		b = p.encode(b, value, depth)
		count++
	}
	var header [5]byte
	return slices.Insert(b, start, msgp.AppendMapHeader(header[:0], count)...)
}

func (p *packer) unpack(state *lua.LState) int {
	count := 0
	for rest := bytesOf(state.CheckString(1)); len(rest) > 0; count++ {
		value, after, err := p.decode(rest, 0)
		if err != nil {
			state.RaiseError("cannot unpack: %s", err)
		}
		state.Push(value)
		rest = after
	}
	return count
}

// The strings that decode gives share the memory of its input, which is a Lua string too.
func (p *packer) decode(b []byte, depth int) (lua.LValue, []byte, error) {
	if depth > maxUnpackDepth {
		return nil, nil, errors.New("the tables are nested too deeply")
	}
	switch msgp.NextType(b) {
	case msgp.StrType:
		text, rest, err := msgp.ReadStringZC(b)
		return lua.LString(msgp.UnsafeString(text)), rest, err
	case msgp.IntType, msgp.UintType:
		n, rest, err := msgp.ReadInt64Bytes(b)
		return p.number(n), rest, err
	case msgp.BoolType:
		truth, rest, err := msgp.ReadBoolBytes(b)
		return lua.LBool(truth), rest, err
	case msgp.ArrayType:
		return p.decodeArray(b, depth+1)
	case msgp.MapType:
		return p.decodeMap(b, depth+1)
	case msgp.NilType:
		return lua.LNil, b[1:], nil
	case msgp.Float32Type, msgp.Float64Type:
		n, rest, err := msgp.ReadFloat64Bytes(b)
		return lua.LNumber(n), rest, err
	default:
		return nil, nil, errors.New("the data is cut short, or is not MessagePack")
	}
}

func (p *packer) decodeArray(b []byte, depth int) (lua.LValue, []byte, error) {
	length, b, err := msgp.ReadArrayHeaderBytes(b)
	if err != nil {
		return nil, nil, err
	}
	table := p.state.CreateTable(int(min(length, maxPresized)), 0)
	for i := range length {
		var value lua.LValue
		if value, b, err = p.decode(b, depth); err != nil {
			return nil, nil, err
		}
		table.RawSetInt(int(i+1), value)
	}
	return table, b, nil
}

func (p *packer) decodeMap(b []byte, depth int) (lua.LValue, []byte, error) {
	length, b, err := msgp.ReadMapHeaderBytes(b)
	if err != nil {
		return nil, nil, err
	}
	table := p.state.CreateTable(0, int(min(length, maxPresized)))
	for range length {
		var key, value lua.LValue
		if key, b, err = p.decode(b, depth); err != nil {
			return nil, nil, err
		}
		if value, b, err = p.decode(b, depth); err != nil {
			return nil, nil, err
		}
		if !isKey(key) {
			return nil, nil, fmt.Errorf("a map has the key %s", key)
		}
		table.RawSet(key, value)
	}
	return table, b, nil
}

// isKey refuses large whole numbers too: gopher-lua would make an array that reaches up to them.
func isKey(key lua.LValue) bool {
	if n, ok := key.(lua.LNumber); ok {
		return n <= maxArrayKey || n >= lua.LNumber(lua.MaxArrayIndex)
	}
	return key != lua.LNil
}
