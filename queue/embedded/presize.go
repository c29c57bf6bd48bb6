package embedded

import lua "github.com/yuin/gopher-lua"

// An instruction of gopher-lua has its opcode in the top bits. The one that makes a table has
// the room to give its array and its fields in the lowest two groups of nine.
const (
	opcodeShift = 26
	fieldsShift = 9
	roomBits    = 1<<(2*fieldsShift) - 1
	roomForAFew = 1<<fieldsShift | 4
)

// presizeEmptyTables makes each `{}` of a compiled function start small. Left alone, gopher-lua gives
// it room for 32 values at its first write, which was over a quarter of all that a lone message allocated.
// The room is only a hint, so no script behaves differently.
func presizeEmptyTables(function *lua.FunctionProto) {
	for i, instruction := range function.Code {
		if int(instruction>>opcodeShift) == lua.OP_NEWTABLE && instruction&roomBits == 0 {
			function.Code[i] |= roomForAFew
		}
	}
	for _, inner := range function.FunctionPrototypes {
		presizeEmptyTables(inner)
	}
}
