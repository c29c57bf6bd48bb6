package embedded

import (
	"errors"

	lua "github.com/yuin/gopher-lua"
)

// openStandardLibraries replaces two functions in which gopher-lua differs from Redis's Lua.
func openStandardLibraries(state *lua.LState) {
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenTable, lua.OpenString, lua.OpenMath} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	state.SetGlobal("pcall", state.NewFunction(new(threadPool).pcall))

	tables := state.GetGlobal("table")
	state.SetField(tables, "sort", state.NewClosure(sortTable, state.GetField(tables, "sort")))
}

// At an error, gopher-lua parts every local on the stack from the closures that share it, even
// outside the pcall that catches the error. So each pcall runs on a stack of its own.
type threadPool struct{ idle []*lua.LState }

func (p *threadPool) pcall(state *lua.LState) int {
	state.CheckAny(1)
	thread := p.take(state)
	defer p.put(thread)

	count := state.GetTop()
	state.XMoveTo(thread, count)
	if err := thread.PCall(count-1, lua.MultRet, nil); err != nil {
		state.Push(lua.LFalse)
		state.Push(raised(err))
		return 2
	}
	state.Push(lua.LTrue)
	thread.XMoveTo(state, thread.GetTop())
	return state.GetTop()
}

func (p *threadPool) take(state *lua.LState) *lua.LState {
	if len(p.idle) == 0 {
		thread, _ := state.NewThread() // there is no context to cancel
		return thread
	}
	thread := p.idle[len(p.idle)-1]
	p.idle = p.idle[:len(p.idle)-1]
	return thread
}

func (p *threadPool) put(thread *lua.LState) {
	thread.SetTop(0)
	p.idle = append(p.idle, thread)
}

// raised gives the value with which a protected call failed.
func raised(err error) lua.LValue {
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		return failure.Object
	}
	return lua.LString(err.Error())
}

// sortTable sorts a copy, because gopher-lua's sort also compares the nils that removals leave at the end.
func sortTable(state *lua.LState) int {
	table := state.CheckTable(1)
	length := table.Len()
	sorted := state.CreateTable(length, 0)
	for i := 1; i <= length; i++ {
		sorted.RawSetInt(i, table.RawGetInt(i))
	}
	state.Replace(1, sorted)
	state.Insert(state.Get(lua.UpvalueIndex(1)), 1)
	state.Call(state.GetTop()-1, 0)
	for i := 1; i <= length; i++ {
		table.RawSetInt(i, sorted.RawGetInt(i))
	}
	return 0
}
