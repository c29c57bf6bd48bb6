package rsmq_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestAnImportKeepsSettingsOrderTimesAndCounts(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, rest := start(t, store)
		source := newSource(t)
		rsmq := source.library("rsmq")
		call[int](rsmq, "createQueue", rig.JSON{"qname": "jobs", "vt": 600, "delay": 700, "maxsize": 2048})
		call[int](rsmq, "createQueue", rig.JSON{"qname": "idle", "vt": 0, "maxsize": -1})
		const text = "é😀 \"<\x00\r\n"
		rsmq.send("jobs", text, 0)
		tried := rsmq.receive("jobs", 0)
		rsmq.sendMany("jobs", 600)
		late := rsmq.send("jobs", "", 9_999_999)
		// RSMQ's own order, in which those sent within a millisecond go by id.
		order := source.ZRange(t.Context(), "rsmq:jobs", 0, -2).Val()
		dueAt := int64(source.ZScore(t.Context(), "rsmq:jobs", late).Val())

		source.importInto(gateway, "rsmq", true, "idle 0 0 0 0 created", "jobs 602 1 0 0 created")

		keys := source.keys()
		if !slices.Equal(keys, []string{"rsmq:QUEUES", "rsmq:idle:Q", "rsmq:jobs:Q"}) ||
			source.do("HLEN", "rsmq:jobs:Q") != int64(7) {
			t.Errorf("the source should keep its queues and nothing else, but has %q", keys)
		}
		play(t, rest, "", []step{
			ok("GET /queues/jobs", "", attributes(600, 700, 2048, 0, 602, 602, 1)),
			ok("GET /queues/idle", "", attributes(0, 0, -1, 0, 0, 0, 0)),
		})
		if reply := gateway.Get("/queues/jobs"); !strings.Contains(string(reply.Body), `"maxAttempts":0`) {
			t.Errorf("the queue should retry without limit: %s", reply)
		}
		m := lookUp(gateway, "jobs", late)
		if m.State != "delayed" || m.AvailableAt != dueAt || string(m.Data) != `""` {
			t.Errorf("the message due at %d is %+v", dueAt, m)
		}
		want := received{tried["id"].(string), text, 2, int64(tried["fr"].(float64)), int64(tried["sent"].(float64))}
		if got := awaitMessage(t, rest, "/messages/jobs"); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
		if got := leaseAll(gateway, "jobs"); !slices.Equal(got, order[1:]) {
			t.Error("the order changed")
		}
	})
}

func TestADryRunChangesNothing(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("rsmq")
	rsmq.create("jobs")
	rsmq.sendMany("jobs", 600)
	rsmq.send("jobs", "late", 900)
	rsmq.receive("jobs", 900)
	source.publishToTheMQ("orders", "a", "1", 0)
	before := source.writes()

	source.importInto(gateway, "rsmq --dry-run", true, "TO MOVE", "jobs 600 1 1 0 dry run")
	source.importInto(gateway, "themq --dry-run", true, "orders 1 0 0 0 dry run")

	if after := source.writes(); after != before || before == "" {
		t.Errorf("the source's count of writes went from %q to %q", before, after)
	}
	if reply := gateway.Get("/queues"); string(reply.Body) != `{"queues":[]}` {
		t.Errorf("the gateway has %s", reply)
	}
}

func TestWhatCannotBeMovedIsReportedAndStays(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded, "MAX_MESSAGE_BYTES=2000"), newSource(t)
	rsmq := source.library("rsmq")
	rsmq.create("jobs")
	binary := rsmq.send("jobs", "", 0)
	large := rsmq.send("jobs", strings.Repeat("a", 3000), 0)
	huge := rsmq.send("jobs", "", 0)
	source.do("HSET", "rsmq:jobs:Q", binary, "caf\xe9", huge, strings.Repeat("a", 17<<20))
	rsmq.sendMany("jobs", 3)
	before := source.ZRangeWithScores(t.Context(), "rsmq:jobs", 0, 2).Val()
	// RSMQ accepts this name, and then stores bodies that it cannot index.
	rsmq.create("QUEUES")
	source.do("HSET", "rsmq:QUEUES:Q", strangerID, "stranded", "totalsent", 1)

	source.importInto(gateway, "rsmq", false, "jobs 3 0 0 3", "QUEUES 0 0 0 1", "for the reasons above: 4",
		binary+`" of "jobs" stays at the source: its body is not UTF-8`,
		large+`" of "jobs" stays at the source: Message payload exceeds the 2000 byte limit`,
		huge+`" of "jobs" stays at the source: Invalid request. The body is over the limit`,
		`The messages of "QUEUES" stay at the source: its key rsmq:QUEUES holds other data`)

	if after := source.ZRangeWithScores(t.Context(), "rsmq:jobs", 0, -1).Val(); !slices.Equal(after, before) {
		t.Errorf("the source had %v, and has %v", before, after)
	}
	got := source.do("HGET", "rsmq:jobs:Q", binary)
	if got != "caf\xe9" || source.do("SCARD", "rsmq:QUEUES") != int64(2) {
		t.Errorf("the source was damaged; the body is %q", got)
	}
}

func TestAHeldMessageStaysUnlessItIsAskedFor(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("shop:v2")
	rsmq.create("jobs")
	rsmq.create("other")
	rsmq.sendMany("jobs", 2)
	rsmq.sendMany("other", 1)
	held := rsmq.receive("jobs", 900)["id"].(string)
	gateway.Patch("/queues/jobs", rig.JSON{"visibilityTimeoutMs": 1234})

	source.importInto(gateway, "rsmq --ns shop:v2 --queue jobs", false, "jobs 1 0 1 0 kept its settings here",
		"consumers hold 1", "--leased")
	source.importInto(gateway, "rsmq --prefix shop:v2 --queue jobs --leased", true, "jobs 1 1 0 0")

	if m := lookUp(gateway, "jobs", held); m.State != "delayed" || m.DeliveryCount != 1 {
		t.Errorf("it should be hidden until its lease would have ended, but is %+v", m)
	}
	reply := gateway.Get("/queues/jobs")
	if !strings.Contains(string(reply.Body), `"visibilityTimeoutMs":1234`) || rsmq.depth("other") != 1 {
		t.Errorf("the import went beyond what was asked: %s", reply)
	}
}

func TestAKilledImportRepeatsNothingAndKeepsTheOrder(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway, source := rig.Start(t, store), newSource(t)
		rsmq := source.library("rsmq")
		rsmq.create("jobs")
		rsmq.sendMany("jobs", 600)
		order := source.ZRange(t.Context(), "rsmq:jobs", 0, -1).Val()

		stall := newStall(t, gateway, 1)
		first := source.startImport(stall.URL, "rsmq")
		stall.await(t)
		first.Kill()
		delivered := leaseAll(gateway, "jobs")
		gateway.Post("/queues/jobs/messages/"+order[0]+"/ack", nil) // and this one has left the queue

		source.importInto(gateway, "rsmq", true, "jobs 600 0 0 0", "500 had been stored already")
		delivered = append(delivered, leaseAll(gateway, "jobs")...)
		if !slices.Equal(delivered, order) {
			t.Error("the order changed")
		}
		if q := gateway.Queue("jobs"); q.Published != 600 || rsmq.depth("jobs") != 0 {
			t.Errorf("the queue is %+v, and the source has %d", q, rsmq.depth("jobs"))
		}
	})
}

func TestAFullSourceCanStillBeEmptied(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("rsmq")
	rsmq.create("jobs")
	rsmq.sendMany("jobs", 3)
	source.publishToTheMQ("orders", "a", "1", 0)
	source.do("CONFIG", "SET", "maxmemory", "1")

	source.importInto(gateway, "rsmq", true, "jobs 3 0 0 0")
	source.importInto(gateway, "themq", true, "orders 1 0 0 0")
}

func TestAMistakeInTheCommandIsExplainedAndMovesNothing(t *testing.T) {
	t.Parallel()
	gateway, source := rig.Start(t, rig.Embedded), newSource(t)
	rsmq := source.library("rsmq")
	rsmq.create("jobs")
	rsmq.sendMany("jobs", 1)

	for args, text := range map[string]string{
		"rsmq --prefix other":             `no queues under the prefix "other"`,
		"themq":                           `no queues under the prefix "themq"`,
		"rsmq --queue job":                `no queue "job"; it has ["jobs"]`,
		"rsmq --follow --dry-run":         "--follow goes with neither",
		"rsmq --api-token wrong":          "needs its API token",
		"rsmq --api-token wrong --follow": "needs its API token",
		fmt.Sprint("rsmq --url http://127.0.0.1:", rig.FreePort(t)): "no answer from the gateway",
	} {
		source.importInto(gateway, args, false, text)
	}
	if rsmq.receive("jobs", 900)["message"] != "0" {
		t.Error("the message is no longer ready at the source")
	}
	source.server.Kill()
	source.importInto(gateway, "rsmq --follow", false, "from the source's Redis")
}
