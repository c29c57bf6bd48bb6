package record

import (
	"fmt"
	"strings"

	"sluice/queue/internal/wire"
)

// Lua gives the text of scripts/lib/records.lua. Tables need no layout, as their fields are stored with their names.
func Lua() string {
	var lua strings.Builder
	lua.WriteString("-- Code generated from queue/internal/record, which explains each field. DO NOT EDIT.\n")

	fmt.Fprintf(&lua, "\nrecords.LOG_LENGTH = %d\n", LogLength)
	fmt.Fprintf(&lua, "records.UNREADABLE_PAYLOAD = %q\n", UnreadablePayload)
	lua.WriteString("\nrecords.keyPositions = {\n")
	for i, name := range KeyNames {
		fmt.Fprintf(&lua, "  [%q] = %d,\n", name, i+1)
	}
	lua.WriteString("}\n\nrecords.spans = {\n")
	for _, span := range Spans {
		fmt.Fprintf(&lua, "  { field = %q, periodMs = %d, periods = %d },\n", span.Field, span.PeriodMs, span.Periods)
	}
	lua.WriteString("}\n")

	writeLayout(&lua, "queue", Queue{})
	writeLayout(&lua, "message", Message{})
	writeLayout(&lua, "attempt", Attempt{})
	writeLayout(&lua, "member", Member{})
	writeLayout(&lua, "kept", Kept{})
	writeLayout(&lua, "consumer", Consumer{})
	writeLayout(&lua, "target", Target{})
	writeLayout(&lua, "sample", Sample{})
	writeLayout(&lua, "lock", Lock{})
	writeLayout(&lua, "wakeUp", WakeUp{})
	return lua.String()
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

func writeLayout(lua *strings.Builder, name string, layout any) {
	names := wire.Names(layout)
	fmt.Fprintf(lua, layoutTemplate, name, len(names),
		list(names, "    ", "%s"), list(names, "      ", "%[1]s = %[1]s"), list(names, "      ", "r.%s"))
}

// list formats each name, and sets them out four to a line.
func list(names []string, indent, format string) string {
	text := indent
	for i, name := range names {
		switch {
		case i == 0:
		case i%4 == 0:
			text += ",\n" + indent
		default:
			text += ", "
		}
		text += fmt.Sprintf(format, name)
	}
	return text
}
