package embedded

import (
	"bytes"
	"errors"
	"iter"
	"strconv"

	lua "github.com/yuin/gopher-lua"
)

var errRange = errors.New("ERR min or max not valid string range item")

// zrange takes {from, to, "BYLEX", perhaps "REV", perhaps "LIMIT", offset, count}.
func (k *keyspace) zrange(state *lua.LState, key string, args []string) (lua.LValue, error) {
	r, err := parseRange(args)
	if err != nil {
		return nil, err
	}
	set := k.find(key)
	if set == nil {
		return list(state, nil), nil
	}
	var members []lua.LValue
	for key, stored := range set.entriesFrom(r.from, r.direction) {
		member := key[1:]
		if len(members) == r.count || !within(member, r.to, r.direction) {
			break
		}
		// A damaged member would name something that was never added. The next start finds it.
		_, sound := valueOf(set.nameSum.add(key), stored)
		if !sound || !within(member, r.from, -r.direction) {
			continue
		}
		if r.offset > 0 {
			r.offset--
			continue
		}
		members = append(members, lua.LString(member))
	}
	return list(state, members), nil
}

type memberRange struct {
	from, to      string
	direction     int // 1 or -1
	offset, count int // a negative count is no limit
}

func parseRange(args []string) (r memberRange, err error) {
	r = memberRange{from: args[0], to: args[1], direction: 1, count: -1}
	if !isBound(r.from) || !isBound(r.to) {
		return r, errRange
	}
	options := args[3:]
	if len(options) > 0 && options[0] == "REV" {
		r.direction = -1
		options = options[1:]
	}
	if len(options) == 3 && options[0] == "LIMIT" {
		if r.offset, err = strconv.Atoi(options[1]); err == nil {
			r.count, err = strconv.Atoi(options[2])
		}
		options = nil
	}
	if err != nil || args[2] != "BYLEX" || len(options) > 0 {
		return r, errSyntax
	}
	return r, nil
}

func isBound(bound string) bool {
	return bound == "+" || bound == "-" || (bound != "" && (bound[0] == '[' || bound[0] == '('))
}

// within reports whether a member is inside an upper bound (side 1) or a lower one (side -1).
func within(member []byte, bound string, side int) bool {
	if bound == "+" || bound == "-" {
		return (bound == "+") == (side > 0)
	}
	beyond := side * bytes.Compare(member, bytesOf(bound[1:]))
	return beyond < 0 || (beyond == 0 && bound[0] == '[')
}

// entriesFrom starts at a bound, or one entry short of it.
func (c *collection) entriesFrom(bound string, direction int) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, stored []byte) bool) {
		if direction < 0 {
			c.descend(bound, yield)
			return
		}
		key, stored := c.seekBound(bound)
		for key != nil && yield(key, stored) {
			key, stored = c.cursor.Next()
		}
	}
}

func (c *collection) seekBound(bound string) (key, stored []byte) {
	if bound == "+" {
		return nil, nil
	}
	return c.cursor.Seek(c.entryKey(bound[1:]))
}

// descend knows the end by the first key, because Prev also gives nil on a page that this
// transaction has emptied.
func (c *collection) descend(bound string, yield func(key, stored []byte) bool) {
	first, _ := c.cursor.First()
	if first == nil {
		return
	}
	key, stored := c.seekBound(bound)
	if key == nil {
		key, stored = c.cursor.Last()
	}
	for key == nil || (yield(key, stored) && bytes.Compare(key, first) > 0) {
		key, stored = c.cursor.Prev()
	}
}
