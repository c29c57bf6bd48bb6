// Package scripts holds the queue's state machine, which both stores run as it is.
//
// Each transition is a Lua file of its own. They are joined, with the prelude and the
// parts that they share, into one script, so that a single atomic call can carry any mix
// of operations on a queue. main.lua is where a call starts.
//
// The two interpreters differ in one trap: in `t[k], n = n, n + 1` gopher-lua stores the
// new n. Never assign to a local that the same statement also has as a bare value.
package scripts

import (
	"embed"
	"sync"
)

//go:embed *.lua prelude/*.lua parts/*.lua alone/*.lua
var files embed.FS

// A Script is Lua source in the dialect that Redis runs. It gives a function of (KEYS,
// ARGV, run), which can make any number of calls. The calls that a store makes in one
// go are a run, and share that table.
type Script struct {
	Name   string
	Source func() string // built on demand, which spares the commands that open no store
}

// ChunkName is what errors call a script's source. Redis has chosen it.
const ChunkName = "user_script"

// Damaged is what a store gives a script in place of a value that fails its checksum.
// It is neither MessagePack nor JSON.
const Damaged = "\xc1"

// A Call runs a script atomically. The store fills in Reply or Err.
type Call struct {
	Script *Script
	Keys   []string
	Args   []string
	// ReadOnly promises that the call changes nothing, so it need not wait for those that do.
	ReadOnly bool

	Reply []string
	Err   error
}

var (
	// Queue runs a batch of operations on one queue.
	Queue = &Script{Name: "queue", Source: sync.OnceValue(join)}
	// Catalog reads or changes one document that belongs to no queue.
	Catalog = &Script{Name: "catalog", Source: func() string { return read("alone/catalog.lua") }}
	// Stats reads one queue.
	Stats = &Script{Name: "stats", Source: func() string { return read("alone/stats.lua") }}
	// All lists the scripts that a store must be able to run.
	All = []*Script{Queue, Catalog, Stats}
)

// QueueKeys names the parts of a queue, in the order that the scripts open them.
// Each gateway has its own under "senders".
var QueueKeys = []string{
	"meta", "senders", "messages", "payloads", "ready", "delayed", "unacked", "dead", "done", "consumers", "pages", "page-contents",
	"lines", "behind", "seen", "seen-order", "rate", "roster", "events", "targets", "schedules", "timetable",
}

// StatsKeys names the parts that alone/stats.lua takes.
var StatsKeys = []string{"meta", "messages", "ready", "delayed", "consumers", "roster", "targets"}

func read(name string) string {
	source, err := files.ReadFile(name)
	if err != nil {
		panic(err) // embedded at build time
	}
	return string(source)
}
