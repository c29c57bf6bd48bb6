// Package scenario holds what the benchmark measures. To add a scenario, write
// a func(*Trial) error that records its figures, and give it a row in All.
package scenario

import (
	"time"

	"sluice/test/bench/load"
	"sluice/test/bench/system"
)

// Scenario is one piece of work, done by each of its systems in every round.
type Scenario struct {
	Name, Title string
	Systems     []system.System
	Count       int  // messages that a trial times
	Synced      bool // Redis syncs every write, not once a second
	Idle        bool // mostly a long wait, so there is one round, with all systems at once

	// Fill, if set, is given Depth messages to store. Each system is then started
	// and filled once and kept for all rounds; otherwise every trial starts afresh.
	Fill  func(t *Trial, depth int) error
	Depth int

	Run func(*Trial) error
}

var (
	sluice     = []system.System{system.SluiceRedis, system.SluiceEmbedded}
	withBullMQ = []system.System{system.SluiceRedis, system.SluiceEmbedded, system.BullMQ}
	withRSMQ   = []system.System{system.SluiceRedis, system.SluiceEmbedded, system.RSMQ}
	withRelay  = []system.System{system.SluiceRedis, system.BullMQ, system.RSMQ, system.Asynq, system.Relay}
	redisOnly  = []system.System{system.SluiceRedis, system.BullMQ}
	stores     = []system.System{system.SluiceRedis, system.SluiceEmbedded, system.BullMQ, system.RSMQ, system.Asynq}
)

// All is sized so that five rounds of everything take about half an hour on two cores.
var All = []Scenario{
	{Name: "push", Title: "End to end, syncing each second", Systems: withRelay, Count: 40_000, Run: push{}.run},
	{
		Name: "push-synced", Title: "End to end, syncing every write",
		Systems: stores, Count: 40_000, Synced: true, Run: push{}.run,
	},
	{Name: "latency", Title: "Publish to receipt at 200 a second", Systems: withRelay, Count: 500, Run: latency},
	{
		Name: "latency-synced", Title: "Publish to receipt at 200 a second, syncing every write",
		Systems: stores, Count: 500, Synced: true, Run: latency,
	},
	{Name: "slots", Title: "A 50 ms receiver under a cap of 200", Systems: stores, Count: 6_000, Run: slots},
	{
		Name: "publish", Title: "Publishing one at a time",
		Systems: stores, Count: 10_000, Run: publishAlone(load.Flow{}),
	},
	{
		Name: "batch", Title: "Publishing in batches of 100",
		Systems: redisOnly, Count: 20_000, Run: publishAlone(inBatches),
	},
	{
		Name: "batch-synced", Title: "Publishing in batches of 100, syncing every write",
		Systems: withBullMQ, Count: 20_000, Synced: true, Run: publishAlone(inBatches),
	},
	{
		Name: "source", Title: "End to end from a source that verifies GitHub's signature",
		Systems: stores, Count: 10_000, Run: source,
	},
	{
		Name: "split", Title: "A source that splits requests of 1,000 members",
		Systems: sluice, Count: 50_000, Run: splitList.run,
	},
	{
		Name: "split-meta", Title: "Signed requests of 1,000 WhatsApp messages",
		Systems: sluice, Count: 50_000, Run: splitWhatsApp.run,
	},
	{
		Name: "consume", Title: "REST consume and ack, one at a time on 64 connections",
		Systems: withRSMQ, Count: 8_000, Run: consume,
	},
	{
		Name: "socket", Title: "WebSocket consume and ack, 64 at a time, with the client's CPU",
		Systems: redisOnly, Count: 15_000, Run: subscribe,
	},
	{
		Name: "socket-synced", Title: "WebSocket consume and ack, syncing every write",
		Systems: withBullMQ, Count: 15_000, Synced: true, Run: subscribe,
	},
	{Name: "rest-rsmq", Title: "rest-rsmq's routes, on 64 connections", Systems: withRSMQ, Count: 8_000, Run: restRSMQ},
	{Name: "backup", Title: "Export to a file, and restore from it", Systems: withBullMQ, Count: 20_000, Run: backup},
	{
		Name: "backlog", Title: "Behind a backlog of 1 KiB messages", Systems: sluice, Count: 10_000,
		Fill: fillReady, Depth: 1_000_000, Run: backlog,
	},
	{
		Name: "scheduled", Title: "Beside messages scheduled over a year, ten to a key", Systems: sluice, Count: 10_000,
		Fill: fillScheduled, Depth: 1_000_000, Run: scheduled,
	},
	{Name: "queues", Title: "Spread over 1,000 queues", Systems: sluice, Count: 5_000, Run: manyQueues},
	{
		Name: "idle", Title: "1,000 idle queues with targets, for 30 s",
		Systems: sluice, Count: 1_000, Idle: true, Run: idle,
	},
	{Name: "replay", Title: "Replaying dead messages with one call", Systems: sluice, Count: 10_000, Run: replay},
	{
		Name: "size-100b", Title: "Payloads of 100 B",
		Systems: stores, Count: 10_000, Run: push{flow: load.Flow{Size: 100}}.run,
	},
	{
		Name: "size-64k", Title: "Payloads of 64 KiB",
		Systems: stores, Count: 600, Run: push{flow: load.Flow{Size: 64 << 10}}.run,
	},
	{
		Name: "size-1m", Title: "Payloads of 1 MiB, from 8 connections", Systems: stores, Count: 48,
		Run: push{flow: load.Flow{Size: 1 << 20, Connections: 8}}.run,
	},
	{
		Name: "ack-immediately", Title: `ack: "immediately"`,
		Systems: sluice, Count: 10_000, Run: push{ack: "immediately"}.run,
	},
	{Name: "ack-finished", Title: `ack: "finished"`, Systems: sluice, Count: 10_000, Run: push{ack: "finished"}.run},
	{
		Name: "ack-later", Title: `ack: "later", through the lease URL`,
		Systems: sluice, Count: 10_000, Run: push{ack: "later"}.run,
	},
	{
		Name: "keyed", Title: "In order within 1,000 keys",
		Systems: sluice, Count: 10_000, Run: push{flow: load.Flow{Keys: 1_000}}.run,
	},
	{
		Name: "priorities", Title: "With ten priorities",
		Systems: sluice, Count: 30_000, Run: push{flow: load.Flow{Priorities: 10}}.runBesidePlain,
	},
	{
		Name: "limited", Title: "Under a limit, with 10,000 groups", Systems: sluice, Count: 30_000,
		Run: push{flow: load.Flow{Groups: 10_000}, limit: tenantLimit(groupCap)}.runBesidePlain,
	},
	{
		Name: "limited-rates", Title: "The same, with a rate for each group too", Systems: sluice, Count: 30_000,
		Run: push{flow: load.Flow{Groups: 10_000}, limit: tenantLimit(groupCapAndRate)}.runBesidePlain,
	},
	{Name: "result", Title: "Waiting for a result, at 200 a second", Systems: sluice, Count: 500, Run: resultLatency},
	{
		Name: "debounced", Title: "100 keys, debounced for 20 to 50 ms", Systems: sluice, Count: 10_000,
		Run: push{flow: load.Flow{Keys: 100}, settings: debounce(20*time.Millisecond, 50*time.Millisecond)}.run,
	},
}

// Headline names the scenarios that the chart shows.
var Headline = []string{"push", "push-synced"}
