package record

import (
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"sluice/queue/internal/wire"
)

// Lua gives the text of scripts/lib/records.lua. Tables need no layout, as their fields are stored with their names.
func Lua() string {
	var lua strings.Builder
	lua.WriteString("-- Code generated from queue/internal/record, which explains each field. DO NOT EDIT.\n")
	lua.WriteString("-- luacheck: ignore 211 241 431\n\nlocal records = {}\n")
	writeMessageLayout(&lua)

	fmt.Fprintf(&lua, "\nrecords.LOG_LENGTH = %d\n", LogLength)
	fmt.Fprintf(&lua, "records.UNREADABLE_PAYLOAD = %q\n", UnreadablePayload)
	fmt.Fprintf(&lua, "records.EXECUTION_MARK = %s\n", quote(ExecutionMark))
	fmt.Fprintf(&lua, "records.UPGRADED_MARK = %s\n", quote(UpgradedMark))
	fmt.Fprintf(&lua, "records.GROUP_SEPARATOR = %s\n", quote(GroupSeparator))
	fmt.Fprintf(&lua, "records.PLAIN_RANK = %d\n", PlainRank)
	fmt.Fprintf(&lua, "\nrecords.keyCounts = { plain = %d, upgraded = %d, limited = %d }\n",
		PlainKeyCount, UpgradedKeyCount, LimitedKeyCount)
	lua.WriteString("\nrecords.keyPositions = {\n")
	for i, name := range KeyNames {
		fmt.Fprintf(&lua, "  [%q] = %d,\n", name, i+1)
	}
	lua.WriteString("}\n\nrecords.spans = {\n")
	for _, span := range Spans {
		fmt.Fprintf(&lua, "  { field = %q, periodMs = %d, periods = %d },\n", span.Field, span.PeriodMs, span.Periods)
	}
	lua.WriteString("}\n")

	writeLayout(&lua, "call", Call{})
	writeLayout(&lua, "queue", Queue{}, wire.Names(Upgrades{})...)
	writeLayout(&lua, "attempt", Attempt{})
	writeLayout(&lua, "member", Member{})
	writeLayout(&lua, "kept", Kept{})
	writeLayout(&lua, "consumer", Consumer{})
	writeLayout(&lua, "target", Target{})
	writeLayout(&lua, "sample", Sample{})
	writeLayout(&lua, "lock", Lock{})
	writeLayout(&lua, "wakeUp", WakeUp{})
	writePositions(&lua, "group", Group{})
	writePositions(&lua, "groupUse", GroupUse{})
	return lua.String()
}

// quote writes a string for Lua 5.1, which has only decimal escapes.
func quote(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '"' || b == '\\' {
			fmt.Fprintf(&quoted, `\%03d`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return `"` + quoted.String() + `"`
}

const messageTemplate = `
-- A message stays an array, as in m[STATE], because both interpreters build and change one far
-- faster than a table with names. So do a group and its use. The other records become tables.
%s
function records.emptyMessage()
  return { %s }
end
`

func writeMessageLayout(lua *strings.Builder) {
	var positions strings.Builder
	var zeros []string
	for i, field := range reflect.VisibleFields(reflect.TypeFor[Message]()) {
		words := regexp.MustCompile(`([a-z])([A-Z])`).ReplaceAllString(field.Name, "${1}_$2")
		fmt.Fprintf(&positions, "local %s = %d\n", strings.ToUpper(words), i+1)
		zeros = append(zeros, zeroOf(field.Type.Kind()))
	}
	fmt.Fprintf(lua, messageTemplate, &positions, strings.Join(zeros, ", "))
}

func zeroOf(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return `""`
	case reflect.Int, reflect.Int64:
		return "0"
	default:
		return "false"
	}
}

const layoutTemplate = `
records.%s = {
  length = %d,
  fromValues = function(
%s
  )
    return {
%s
    }
  end,
  toValues = function(r)
    return
%s
  end,
}
`

// writeLayout takes the names of the numbers that are zero if a stored record ends before them.
func writeLayout(lua *strings.Builder, name string, layout any, zeroIfAbsent ...string) {
	names := wire.Names(layout)
	fields, values := make([]string, len(names)), make([]string, len(names))
	for i, field := range names {
		fields[i], values[i] = field+" = "+field, "r."+field
		if slices.Contains(zeroIfAbsent, field) {
			fields[i] += " or 0"
		}
		if wire.IsOptional(layout, i) {
			values[i] += " or false" // a nil would end the array
		}
	}
	fmt.Fprintf(lua, layoutTemplate, name, len(names),
		list(names, "    "), list(fields, "      "), list(values, "      "))
}

// writePositions is for a record that stays an array.
func writePositions(lua *strings.Builder, name string, layout any) {
	var positions []string
	for i, field := range wire.Names(layout) {
		positions = append(positions, fmt.Sprintf("%s = %d", field, i+1))
	}
	fmt.Fprintf(lua, "\nrecords.%s = {\n%s\n}\n", name, list(positions, "  "))
}

// list sets names out three to a line.
func list(names []string, indent string) string {
	text := indent
	for i, name := range names {
		switch {
		case i == 0:
		case i%3 == 0:
			text += ",\n" + indent
		default:
			text += ", "
		}
		text += name
	}
	return text
}
