package embedded

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	lua "github.com/yuin/gopher-lua"
	bolt "go.etcd.io/bbolt"

	"sluice/queue/scripts"
)

// An interpreter runs scripts as Redis does, in one transaction at a time. Its zero value is ready.
type interpreter struct {
	state   *lua.LState
	defined map[*scripts.Script]lua.LValue
	keys    keyspace
	shared  *lua.LTable // by the calls of one transaction
	words   []string    // reused for each command
}

func (in *interpreter) start() {
	// The registry is the stack, which variadic commands fill.
	state := lua.NewState(lua.Options{
		SkipOpenLibs:     true,
		RegistrySize:     1 << 10,
		RegistryGrowStep: 1 << 12,
		RegistryMaxSize:  1 << 15,
	})
	openStandardLibraries(state)
	redis := map[string]lua.LGFunction{"call": in.call, "pcall": in.pcall}
	state.SetGlobal("redis", state.SetFuncs(state.NewTable(), redis))
	state.SetGlobal("cmsgpack", state.SetFuncs(state.NewTable(), newPacker(state).functions()))
	in.state = state
	in.defined = map[*scripts.Script]lua.LValue{}
}

func (in *interpreter) begin(tx *bolt.Tx, incoming int) {
	if in.state == nil {
		in.start()
	}
	in.keys.begin(tx, incoming)
	in.shared = in.state.CreateTable(0, 1)
}

func (in *interpreter) end() {
	in.keys.end()
	in.shared = nil
}

// runUntilFailure makes the calls that have not failed before, and reports false if one does now.
func (in *interpreter) runUntilFailure(calls []scripts.Call) bool {
	for i := range calls {
		call := &calls[i]
		if call.Err != nil {
			continue
		}
		if call.Reply, call.Err = in.run(call); call.Err != nil {
			return false
		}
	}
	return true
}

func (in *interpreter) run(call *scripts.Call) ([]string, error) {
	function, err := in.define(call.Script)
	if err != nil {
		return nil, fmt.Errorf("define the %s script: %w", call.Script.Name, err)
	}
	in.keys.readOnly = call.ReadOnly
	result, err := in.protectedCall(function, in.table(call.Keys), in.table(call.Args), in.shared)
	if err != nil {
		return nil, fmt.Errorf("run the %s script: %w", call.Script.Name, err)
	}
	table, ok := result.(*lua.LTable)
	if !ok {
		return nil, fmt.Errorf("the %s script replied with a %s", call.Script.Name, result.Type())
	}
	if failure, ok := table.RawGetString("err").(lua.LString); ok {
		return nil, fmt.Errorf("run the %s script: %s", call.Script.Name, failure)
	}
	reply := make([]string, table.Len())
	for i := range reply {
		reply[i] = lua.LVAsString(table.RawGetInt(i + 1))
	}
	return reply, nil
}

// define gives a script's function. It compiles the script on first use.
func (in *interpreter) define(script *scripts.Script) (lua.LValue, error) {
	if function, ok := in.defined[script]; ok {
		return function, nil
	}
	chunk, err := in.state.Load(strings.NewReader(script.Source()), scripts.ChunkName)
	if err != nil {
		return nil, err
	}
	presizeEmptyTables(chunk.Proto)
	function, err := in.protectedCall(chunk)
	if err == nil {
		in.defined[script] = function
	}
	return function, err
}

// protectedCall gives a function's result, or what it raised without the stack trace.
func (in *interpreter) protectedCall(function lua.LValue, args ...lua.LValue) (lua.LValue, error) {
	if err := in.state.CallByParam(lua.P{Fn: function, NRet: 1, Protect: true}, args...); err != nil {
		value := raised(err)
		if table, ok := value.(*lua.LTable); ok {
			value = table.RawGetString("err")
		}
		if !lua.LVCanConvToString(value) {
			return nil, errors.New("the script raised an error that has no text")
		}
		return nil, errors.New(value.String())
	}
	defer in.state.Pop(1)
	return in.state.Get(-1), nil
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
