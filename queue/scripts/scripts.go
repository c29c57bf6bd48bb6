// Package scripts holds the queue's state machine, which both stores run as it is written.
//
// A script is Lua files joined in order. lib/records.lua and lib/shared.lua declare the names
// that they share, and a main.lua is where a call starts.
//
// The two interpreters differ in one trap: in `t[k], n = n, n + 1` gopher-lua stores the
// new n. Never assign to a local that the same statement also has as a bare value, nor to a shared
// name and a table's field in one statement.
package scripts

import (
	"embed"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
)

//go:embed *.lua */*.lua
var embedded embed.FS

// The scripts. A file may use what those before it have defined.
var (
	// Queue runs any mix of operations on one queue, and grants leases.
	Queue = join("queue",
		"lib/records.lua", "lib/shared.lua", "lib/encoding.lua", "lib/store.lua", "lib/hash.lua", "lib/index.lua",
		"lib/*.lua", "queue/*.lua", "message/*.lua", "lease/leases.lua", "lease/*.lua", "target/*.lua",
		"group/*.lua", "limit/limits.lua", "limit/*.lua", "result/*.lua", "schedule/*.lua", "main.lua")
	// Read answers a question about one queue, and writes nothing.
	Read = join("read",
		"lib/records.lua", "lib/shared.lua", "lib/encoding.lua", "read/store.lua", "read/messages.lua",
		"read/history.lua", "read/stats.lua", "read/schedules.lua", "read/results.lua", "read/limits.lua",
		"read/dump.lua", "read/main.lua")
	// Repair locks one queue, and applies the corrections that a check has found.
	Repair = join("repair", "lib/records.lua", "lib/shared.lua", "lib/encoding.lua", "repair.lua")
	// Catalog reads or changes one document that belongs to no queue.
	Catalog = join("catalog", "catalog.lua")
)

// A Script is Lua source in the dialect that Redis runs. It returns a function of (keys,
// arguments, shared), which can make any number of calls. The calls that a store makes in one
// go get the same shared table.
type Script struct {
	Name   string
	Source func() string // joined on first use, which spares the commands that open no store

	files func() []file // nil for a script that is not made of files
}

func join(name string, patterns ...string) *Script {
	s := &Script{Name: name, files: sync.OnceValue(func() []file { return readFiles(patterns) })}
	s.Source = sync.OnceValue(func() string {
		var source strings.Builder
		for _, file := range s.files() {
			source.WriteString(file.text)
		}
		return source.String()
	})
	return s
}

type file struct{ name, text string }

// deferredFolders have the files that only an upgraded queue needs: see defer, in lib/shared.lua.
var deferredFolders = []string{"group", "limit", "result"}

// readFiles gives a script's files in order. Each is a block, so that its locals are its own,
// except for the two that declare the shared names.
func readFiles(patterns []string) []file {
	var all []file
	for _, pattern := range patterns {
		names, _ := fs.Glob(embedded, pattern) // it fails only on a bad pattern
		for _, name := range names {
			if slices.ContainsFunc(all, func(f file) bool { return f.name == name }) {
				continue
			}
			text, _ := embedded.ReadFile(name) // it has just been listed
			all = append(all, file{name, string(text)})
		}
	}
	for i, f := range all {
		body := strings.TrimSuffix(f.text, "\n")
		switch {
		case f.name == "lib/records.lua" || f.name == "lib/shared.lua":
		case slices.Contains(deferredFolders, path.Dir(f.name)):
			all[i].text = "defer(function() " + body + " end)\n"
		default:
			all[i].text = "do " + body + " end\n"
		}
	}
	return all
}

// ChunkName is what errors call a script's source. Redis has chosen it.
const ChunkName = "user_script"

var sourceLine = regexp.MustCompile(`@?` + ChunkName + `: ?(\d+)`)

// Locate rewrites the line numbers in an error's text as the file and line that were written.
func (s *Script) Locate(text string) string {
	if s.files == nil {
		return text
	}
	return sourceLine.ReplaceAllStringFunc(text, func(found string) string {
		line, _ := strconv.Atoi(sourceLine.FindStringSubmatch(found)[1])
		for _, file := range s.files() {
			length := strings.Count(file.text, "\n")
			if line <= length {
				return fmt.Sprintf("scripts/%s:%d", file.name, line)
			}
			line -= length
		}
		return found
	})
}
