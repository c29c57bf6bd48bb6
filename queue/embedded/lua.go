package embedded

import (
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"

	"sluice/queue/scripts"
)

// An interpreter gives scripts the libraries that Redis does: redis and cmsgpack.
type interpreter struct {
	state   *lua.LState
	keys    *keyspace
	defined map[*scripts.Script]lua.LValue
	words   []string // reused for each command
}

func newInterpreter(keys *keyspace) *interpreter {
	// The registry is the stack, which variadic commands fill.
	state := lua.NewState(lua.Options{SkipOpenLibs: true, RegistrySize: 1 << 15})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	in := &interpreter{state: state, keys: keys, defined: map[*scripts.Script]lua.LValue{}}
	state.SetGlobal("redis", state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{"call": in.call, "pcall": in.pcall}))
	state.SetGlobal("cmsgpack", state.SetFuncs(state.NewTable(), newPacker().functions()))
	return in
}

// define gives a script's function. It compiles the script on first use.
func (in *interpreter) define(script *scripts.Script) (lua.LValue, error) {
	if function, ok := in.defined[script]; ok {
		return function, nil
	}
	chunk, err := in.state.Load(strings.NewReader(script.Source()), scripts.ChunkName)
	if err == nil {
		err = in.state.CallByParam(lua.P{Fn: chunk, NRet: 1, Protect: true})
	}
	if err != nil {
		return nil, fmt.Errorf("define the %s script: %w", script.Name, err)
	}
	in.defined[script] = in.state.Get(-1)
	in.state.Pop(1)
	return in.defined[script], nil
}

func (in *interpreter) run(call *scripts.Call, run *lua.LTable) ([]string, error) {
	state := in.state
	function, err := in.define(call.Script)
	if err != nil {
		return nil, err
	}
	if err := state.CallByParam(lua.P{Fn: function, NRet: 1, Protect: true}, in.table(call.Keys), in.table(call.Args), run); err != nil {
		return nil, fmt.Errorf("run the %s script: %w", call.Script.Name, err)
	}
	result := state.CheckTable(-1)
	state.Pop(1)

	reply := make([]string, result.Len())
	for i := range reply {
		reply[i] = lua.LVAsString(result.RawGetInt(i + 1))
	}
	return reply, nil
}

func (in *interpreter) table(values []string) *lua.LTable {
	table := in.state.CreateTable(len(values), 0)
	for i, value := range values {
		table.RawSetInt(i+1, lua.LString(value))
	}
	return table
}

func (in *interpreter) command(state *lua.LState) (lua.LValue, error) {
	words := in.words[:0]
	for i := range state.GetTop() {
		switch arg := state.Get(i + 1).(type) {
		case lua.LString:
			words = append(words, string(arg))
		case lua.LNumber:
			words = append(words, strconv.FormatFloat(float64(arg), 'f', -1, 64))
		default:
			return nil, fmt.Errorf("ERR argument %d of a command is a %s", i+1, arg.Type())
		}
	}
	in.words = words
	defer clear(words) // or they would keep payloads alive
	return in.keys.run(state, words)
}

func (in *interpreter) call(state *lua.LState) int {
	reply, err := in.command(state)
	if err != nil {
		state.RaiseError("%s", err)
	}
	state.Push(reply)
	return 1
}

func (in *interpreter) pcall(state *lua.LState) int {
	reply, err := in.command(state)
	if err != nil {
		failure := state.CreateTable(0, 1)
		failure.RawSetString("err", lua.LString(err.Error()))
		reply = failure
	}
	state.Push(reply)
	return 1
}
