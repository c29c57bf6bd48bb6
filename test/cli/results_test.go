package cli_test

import (
	"strconv"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestPublishWaitsForTheResultAndExitsByIt(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store)
		key := rig.As[struct{ Token string }](s.Post("/keys", rig.JSON{
			"name": "k", "queues": []string{"q"}, "can": []string{"publish"},
		})).Token
		for _, ending := range []struct {
			id, verb, body string
			code           int
			text           string
		}{
			{"done", "/ack", `{"price": 1.10}`, 0, `{"price":1.10}`},
			{"dead", "/dead", `{"error":"no such\u001b sku"}`, notDone, `message dead is dead: no such\u001b sku`},
			{"large", "/ack", `"` + strings.Repeat("x", 1<<20) + `"`, failed, "not kept: too_large"},
		} {
			waiting := s.Spawn(nil, "publish", "q", "1", "--id", ending.id, "--wait", "1h", "--api-token", key)
			s.Post(s.lease("q").LeaseURL+ending.verb, ending.body)
			wantExit(t, waiting, ending.code)
			wantText(t, waiting.Output(), ending.text)

			fetched := s.exits(ending.code, "result", "q", ending.id)
			wantText(t, fetched.Stdout+fetched.Stderr, ending.text)
		}
		wantEqual(t, "the output", s.ok("result", "q", "done"), `{"price":1.10}`+"\n")
		wantText(t, s.ok("result", "q", "done", "--json"), `{"result":{"state":"done"`, `"data":{"price":1.10}`)

		late := s.exits(notEnded, "publish", "q", "1", "--id", "slow", "--wait", "20ms", "--json")
		wantText(t, late.Stdout, `"id":"slow"`, `"state":"ready"`, `"result":null`)
		wantText(t, s.exits(notEnded, "result", "q", "slow").Stderr, "yet to end")
		s.Delete("/queues/q/messages/slow")
		wantText(t, s.exits(notDone, "result", "q", "slow").Stderr, "is deleted")

		s.ok("publish", "q", "1", "--id", "plain")
		s.exits(notFound, "result", "q", "plain", "--wait", "1h")
		s.ok("publish", "q", "1", "--id", "kept", "--keep-result")
		s.exits(notEnded, "result", "q", "kept", "--wait", "20ms")
	})
}

func TestAWaitLastsThroughARestartOfTheGateway(t *testing.T) {
	for name, end := range map[string]func(*rig.Gateway){"stop": (*rig.Gateway).Stop, "kill": (*rig.Gateway).Kill} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t, rig.Embedded, "API_PORT="+strconv.Itoa(rig.FreePort(t)))
			s.Patch("/queues/q", rig.JSON{})
			waiting := s.Spawn(nil, "publish", "q", "1", "--wait", "1h", "--json")
			s.AwaitQueue("q", "the message", func(q rig.Queue) bool { return q.Ready == 1 })
			end(s.Gateway)
			awaitLine(t, waiting, "Still trying")
			s.Restart()
			s.Post(s.lease("q").LeaseURL+"/ack", `{"n":1}`)
			wantExit(t, waiting, 0)
			wantText(t, waiting.Output(), `"result":{"state":"done"`, `"data":{"n":1}`)
			wantEqual(t, "messages", s.Queue("q").Published, 1)
		})
	}
}

func TestAFileBecomesAJobThatCanBeClosed(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store)
		file := fileWith(t, "1\n\n2\n3\n")
		s.ok("publish", "pages", "-f", file, "--job", "a/b", "--then", "reports", "--from-line", "3")
		wantText(t, squeeze(s.ok("job", "list", "pages")), "a/b open 3 2 0 0 0 0 reports")
		wantText(t, squeeze(s.ok("inspect", "pages")), "Open jobs 1")
		s.exits(conflict, "publish", "pages", "4", "--job", "a/b", "--job-total", "9", "--then", "reports")

		s.drain("pages", 1)
		s.Post(s.lease("pages").LeaseURL+"/dead", nil)
		wantText(t, squeeze(s.ok("job", "show", "pages", "a/b")), "Published 2 of 3 Ended 1 done, 1 dead", "Closes")
		wantText(t, squeeze(s.ok("job", "close", "pages", "a/b")), "State finished", "Missing 1")
		s.wantOneReport(jobCounts{Total: 3, Done: 1, Dead: 1})
		wantText(t, s.ok("job", "list", "pages", "--json"), `"state":"finished"`)
		s.exits(notFound, "job", "close", "pages", "other")
	})
}
