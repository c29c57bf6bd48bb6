package scripts

import (
	"io/fs"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// The files of the prelude and the parts share their locals, so each may use those before it.
var (
	prelude = []string{"call", "storage", "queue", "message", "consumer", "attempt", "target", "history", "trend", "begin"}
	parts   = []string{"time", "line", "debounce", "dedupe", "rate", "roster", "outbox", "failure", "outage", "past", "timetable"}
	// Most calls need the prelude, these transitions and no more.
	everyday = []string{"publish.lua", "lease.lua", "ack.lua"}
)

var (
	constantLine = regexp.MustCompile(`(?m)^local ([A-Z][A-Z_, ]*) = (\d[\d, ]*\d|\d)( --.*)?$`)
	capitalWord  = regexp.MustCompile(`\b[A-Z][A-Z_]+\b`)
)

// join puts what most calls need first.
func join() string {
	var source strings.Builder
	constants := map[string]string{}
	shared := func(name string) string { return inlineConstants(read(name), constants) }
	private := func(name string) string { return "do\n" + inlineConstants(read(name), maps.Clone(constants)) + "end\n" }

	for _, name := range prelude {
		source.WriteString(shared("prelude/" + name + ".lua"))
	}
	for _, name := range everyday {
		source.WriteString(private(name))
	}
	source.WriteString(shared("main.lua"))
	for _, name := range parts {
		source.WriteString(shared("parts/" + name + ".lua"))
	}
	transitions, _ := fs.Glob(files, "*.lua") // fails only on a bad pattern
	for _, name := range transitions {
		if name != "main.lua" && !slices.Contains(everyday, name) {
			source.WriteString(private(name))
		}
	}
	return source.String() + "return main"
}

// inlineConstants adds the code's `local NAME = 1` lines to constants, and writes them all
// out. Lua has no constants, and each local that a function uses makes it dearer to define.
func inlineConstants(code string, constants map[string]string) string {
	for _, match := range constantLine.FindAllStringSubmatch(code, -1) {
		values := strings.Split(match[2], ", ")
		for i, name := range strings.Split(match[1], ", ") {
			constants[name] = values[i]
		}
	}
	return capitalWord.ReplaceAllStringFunc(constantLine.ReplaceAllString(code, ""), func(word string) string {
		if value, ok := constants[word]; ok {
			return value
		}
		return word
	})
}
