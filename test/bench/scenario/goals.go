package scenario

import (
	"sluice/test/bench/report"
	"sluice/test/bench/system"
)

// The metrics that a goal reads.
var (
	rate            = report.More("Rate", "/s")
	cpuPerMessage   = report.Less("CPU per message", "µs")
	p99             = report.Less("p99", "ms")
	slotsBusy       = report.More("Slots busy", "%")
	publishOfEmpty  = report.More("Publish, of empty", "%")
	deliveryOfEmpty = report.More("Delivery, of empty", "%")
	ofOneQueue      = report.More("Of one queue", "%")
	ofBatchPublish  = report.More("Of a batch publish", "%")
	ofPlainQueue    = report.More("Of a plain queue", "%")
	addedByWaiting  = report.Less("Added at p50", "ms")
	ownMemory       = report.Less("Own memory", "MB")
	idleCPU         = report.Less("CPU", "% of a core")
)

var (
	onRedis  = []system.System{system.SluiceRedis}
	embedded = []system.System{system.SluiceEmbedded}
)

// Goals are what Sluice is held to.
var Goals = []report.Goal{
	{
		Measure:  "End to end, syncing each second, against the fastest peer",
		Scenario: "push", Systems: onRedis, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "End to end, syncing every write, against the fastest peer",
		Scenario: "push-synced", Systems: onRedis, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "End to end on the embedded store, against the fastest peer syncing every write",
		Scenario: "push-synced", Systems: embedded, Metric: rate, OfBestPeer: true, Must: 1.5, Aim: 3,
	},
	{
		Measure:  "CPU per message, gateway and Redis together, against the leanest peer",
		Scenario: "push", Systems: onRedis, Metric: cpuPerMessage, OfBestPeer: true, Must: 1. / 2, Aim: 1. / 3,
	},
	{
		Measure:  "Batch publish, against BullMQ's `addBulk`",
		Scenario: "batch", Systems: onRedis, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "The same, syncing every write",
		Scenario: "batch-synced", Systems: sluice, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "Storing requests of 1,000 members through a source, against a batch publish",
		Scenario: "split", Systems: sluice, Metric: ofBatchPublish, Must: 50, Aim: 80,
	},
	{
		Measure:  "The same, for signed WhatsApp messages",
		Scenario: "split-meta", Systems: sluice, Metric: ofBatchPublish, Must: 50, Aim: 80,
	},
	{
		Measure:  "WebSocket consume and ack, against BullMQ's worker",
		Scenario: "socket", Systems: onRedis, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "The same, syncing every write",
		Scenario: "socket-synced", Systems: sluice, Metric: rate, OfBestPeer: true, Must: 2, Aim: 3,
	},
	{
		Measure:  "p99 from publish to receipt at 200 a second, against the best peer",
		Scenario: "latency", Systems: onRedis, Metric: p99, OfBestPeer: true, Must: 1. / 2, Aim: 1. / 5,
	},
	{
		Measure:  "The same, syncing every write",
		Scenario: "latency-synced", Systems: sluice, Metric: p99, OfBestPeer: true, Must: 1. / 2, Aim: 1. / 5,
	},
	{
		Measure:  "Share of the time that slots are busy, with a 50 ms receiver under a cap of 200",
		Scenario: "slots", Systems: sluice, Metric: slotsBusy, Must: 95, Aim: 99,
	},
	{
		Measure:  "Publishing behind the backlog, against an empty queue",
		Scenario: "backlog", Systems: sluice, Metric: publishOfEmpty, Must: 70, Aim: 95,
	},
	{
		Measure:  "Delivery from the backlog, against an empty queue",
		Scenario: "backlog", Systems: sluice, Metric: deliveryOfEmpty, Must: 70, Aim: 95,
	},
	{
		Measure:  "Rate over 1,000 queues, against one",
		Scenario: "queues", Systems: sluice, Metric: ofOneQueue, Must: 50, Aim: 80,
	},
	{
		Measure:  "Rate with priorities, against a plain queue",
		Scenario: "priorities", Systems: sluice, Metric: ofPlainQueue, Must: 80, Aim: 95,
	},
	{
		Measure:  "Rate under a limit with 10,000 groups, against a plain queue",
		Scenario: "limited", Systems: sluice, Metric: ofPlainQueue, Must: 70, Aim: 90,
	},
	{
		Measure:  "The same, with a rate for each group too",
		Scenario: "limited-rates", Systems: sluice, Metric: ofPlainQueue, Must: 70, Aim: 90,
	},
	{
		Measure:  "What waiting for a result adds at the median, at 200 a second",
		Scenario: "result", Systems: sluice, Metric: addedByWaiting, Must: 2, Aim: 1,
	},
	{
		Measure:  "The gateway's own memory, mapped file aside, with the backlog",
		Scenario: "backlog", Systems: sluice, Metric: ownMemory, Must: 100, Aim: 50,
	},
	{
		Measure:  "1,000 idle queues with targets, gateway and Redis together",
		Scenario: "idle", Systems: sluice, Metric: idleCPU, Must: 2, Aim: 0.5,
	},
}
