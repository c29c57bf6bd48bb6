package embedded

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
	"unsafe"

	lua "github.com/yuin/gopher-lua"
)

// A command takes its key, and at least minArgs arguments after that.
type command struct {
	run     func(k *keyspace, state *lua.LState, key string, args []string) (lua.LValue, error)
	minArgs int
	writes  bool
}

var commands = map[string]command{
	"HGET":    {(*keyspace).hget, 1, false},
	"HMGET":   {(*keyspace).hmget, 1, false},
	"HGETALL": {(*keyspace).hgetall, 0, false},
	"HSCAN":   {(*keyspace).hscan, 3, false},
	"HSET":    {(*keyspace).hset, 2, true},
	"HSETNX":  {(*keyspace).hsetnx, 2, false},
	"HDEL":    {(*keyspace).remove, 1, true},
	"ZADD":    {(*keyspace).zadd, 2, true},
	"ZREM":    {(*keyspace).remove, 1, true},
	"ZRANGE":  {(*keyspace).zrange, 3, false},
	"UNLINK":  {(*keyspace).unlink, 0, true},
}

// The scripts do not read what writes return.
const written = lua.LNumber(0)

var errSyntax = errors.New("ERR syntax error")

func (k *keyspace) run(state *lua.LState, words []string) (lua.LValue, error) {
	if len(words) == 0 {
		return nil, errSyntax
	}
	if words[0] == "TIME" {
		now := time.Now()
		return list(state, []lua.LValue{lua.LNumber(now.Unix()), lua.LNumber(now.Nanosecond() / 1000)}), nil
	}
	command, ok := commands[words[0]]
	if !ok {
		return nil, fmt.Errorf("ERR the embedded store has no command %q", words[0])
	}
	if len(words) < 2+command.minArgs {
		return nil, fmt.Errorf("ERR wrong number of arguments for %s", words[0])
	}
	if command.writes && k.planning {
		k.planned = append(k.planned, slices.Clone(words))
		return written, nil
	}
	return command.run(k, state, words[1], words[2:])
}

// bytesOf does not copy, so what it gives must only be read.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func list(state *lua.LState, values []lua.LValue) *lua.LTable {
	table := state.CreateTable(len(values), 0)
	for i, value := range values {
		table.RawSetInt(i+1, value)
	}
	return table
}

func get(hash *collection, field string) lua.LValue {
	key, stored, found := hash.find(field)
	if !found {
		return lua.LFalse
	}
	return lua.LString(hash.value(key, stored))
}

func (k *keyspace) hget(_ *lua.LState, key string, args []string) (lua.LValue, error) {
	return get(k.find(key), args[0]), nil
}

func (k *keyspace) hmget(state *lua.LState, key string, fields []string) (lua.LValue, error) {
	hash := k.find(key)
	values := state.CreateTable(len(fields), 0)
	for i, field := range fields {
		values.RawSetInt(i+1, get(hash, field))
	}
	return values, nil
}

// pairs gives up to limit fields and values from a field on, and the key of the entry that follows.
// A negative limit is none.
func pairs(hash *collection, from string, limit int) (pairs []lua.LValue, next []byte) {
	key, stored, _ := hash.find(from)
	for key != nil && len(pairs) != 2*limit {
		pairs = append(pairs, lua.LString(key[1:]), lua.LString(hash.value(key, stored)))
		key, stored = hash.cursor.Next()
	}
	return pairs, key
}

func (k *keyspace) hgetall(state *lua.LState, key string, _ []string) (lua.LValue, error) {
	all, _ := pairs(k.find(key), "", -1)
	return list(state, all), nil
}

// hscan takes {cursor, "COUNT", count}. Its cursor is "0", or ">" and the next field.
func (k *keyspace) hscan(state *lua.LState, key string, args []string) (lua.LValue, error) {
	count, err := strconv.Atoi(args[2])
	if err != nil || count < 1 || args[0] == "" {
		return nil, errSyntax
	}
	page, next := pairs(k.find(key), args[0][1:], count)
	cursor := "0"
	if next != nil {
		cursor = ">" + string(next[1:])
	}
	return list(state, []lua.LValue{lua.LString(cursor), list(state, page)}), nil
}

func (k *keyspace) hset(_ *lua.LState, key string, pairs []string) (lua.LValue, error) {
	if len(pairs)%2 != 0 {
		return nil, errSyntax
	}
	hash, err := k.findOrCreate(key)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		err = hash.put(pairs[i], bytesOf(pairs[i+1]))
	}
	return written, err
}

// hsetnx is how scripts ask whether the store has room. With a field that exists it is no write.
func (k *keyspace) hsetnx(state *lua.LState, key string, pair []string) (lua.LValue, error) {
	if !k.hasRoom() {
		return nil, errFull
	}
	if k.find(key).has(pair[0]) {
		return written, nil
	}
	if k.planning {
		k.planned = append(k.planned, []string{"HSET", key, pair[0], pair[1]})
		return written, nil
	}
	return k.hset(state, key, pair)
}

func (k *keyspace) zadd(_ *lua.LState, key string, pairs []string) (lua.LValue, error) {
	if len(pairs)%2 != 0 {
		return nil, errSyntax
	}
	set, err := k.findOrCreate(key)
	for i := 0; i < len(pairs) && err == nil; i += 2 {
		if pairs[i] != "0" {
			return nil, errors.New("ERR the embedded store keeps no scores")
		}
		err = set.put(pairs[i+1], nil)
	}
	return written, err
}

func (k *keyspace) remove(_ *lua.LState, key string, fields []string) (lua.LValue, error) {
	c, err := k.findToChange(key)
	for i := 0; i < len(fields) && c != nil && err == nil; i++ {
		err = c.delete(fields[i])
	}
	return written, err
}

func (k *keyspace) unlink(_ *lua.LState, key string, more []string) (lua.LValue, error) {
	err := k.moveToTrash(key)
	for i := 0; i < len(more) && err == nil; i++ {
		err = k.moveToTrash(more[i])
	}
	return written, err
}
