package cli_test

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"sluice/test/rig"
)

func TestAnOperatorFindsOutWhyAMessageDiedAndReplaysIt(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store, "API_TOKEN=") // every command finds the generated token
		s.Token = strings.TrimSpace(s.ok("token"))
		var fixed atomic.Bool
		receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
			if fixed.Load() {
				return rig.Answer{}
			}
			return rig.Answer{Status: http.StatusInternalServerError, Body: "no such column"}
		})
		s.Patch("/queues/orders", rig.JSON{"retry": rig.JSON{"maxAttempts": 1}})

		wantText(t,
			s.ok("target", "add", "orders", "shop", receiver.URL, "-c", "3", "-H", "X-Team: a, b", "--timeout", "10m",
				"--lease", "1d12h"), "3 at a time", "whsec_")
		wantText(t, s.ok("inspect", "orders", "--json"), `"timeoutMs":600000`, `"leaseMs":129600000`)
		wantText(t, s.ok("publish", "orders", `{"total": 12}`, "--id", "order/1", "--key", "ada"),
			"Published message order/1")
		wantEqual(t, "the header", receiver.Next().Header.Get("X-Team"), "a, b")
		s.AwaitDrained("orders")

		wantEqual(t, "the row", strings.Fields(strings.Split(s.ok("queues"), "\n")[1]), []string{
			"orders", "0", "0", "0", "1", "-", "-",
		})
		wantText(t, s.ok("inspect", "orders"), "1 dead", "shop is active, with 0 of 3 slots", receiver.URL)
		wantText(t, s.ok("messages", "orders", "--state", "Dead"), "order/1", "ada", `{"total":12}`)
		wantText(t, s.ok("inspect", "orders", "order/1"), "shop: fail", "500 no such column")
		wantText(t, s.exits(failed, "target", "test", "orders", "shop").Stdout, "500 no such column")

		fixed.Store(true)
		s.ok("target", "test", "orders", "shop")
		s.ok("pause", "orders")
		wantText(t, s.ok("replay", "orders", "--all"), "Replayed 1 message.")
		wantText(t, s.ok("inspect", "orders"), "1 ready", "The queue is paused")
		s.ok("pause", "orders", "--target", "shop")
		s.ok("resume", "orders")
		wantText(t, s.ok("queues"), "target_paused")
		s.ok("resume", "orders", "--target", "shop")
		wantEqual(t, "acked", s.AwaitDrained("orders").Acked, 1)
		wantText(t, s.ok("inspect", "orders", "order/1"), "done", "shop: ack")
		s.ok("replay", "orders", "order/1")
		wantEqual(t, "acked", s.AwaitDrained("orders").Acked, 2)

		s.ok("target", "remove", "orders", "shop")
		wantNoText(t, s.ok("inspect", "orders"), "shop")
	})
}

func TestScriptsGetEveryValueOnALineOfItsOwn(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	s.PublishMany("orders", 1200, func(i int) rig.JSON { return rig.JSON{"id": fmt.Sprint(i), "data": i} })
	s.Post("/queues/exact/messages", "{\"id\":\"a\",\"data\":{\n  \"n\": 12345678901234567890.10\n}}")
	s.ok("target", "add", "exact", "shop", rig.NewReceiver(t, rig.Hold(nil)).URL)

	all := jsonLines[rig.Message](t, s.ok("messages", "orders", "--json"))
	wantEqual(t, "the listed", []any{len(all), all[1199].ID}, []any{1200, "1199"})
	wantEqual(t, "the limited", len(jsonLines[rig.Message](t, s.ok("messages", "orders", "--json", "-n", "3"))), 3)
	wantText(t, s.exits(0, "messages", "orders").Stderr, "There may be more")
	wantEqual(t, "the data", string(jsonLines[rig.Message](t, s.ok("inspect", "exact", "a", "--json"))[0].Data),
		`{"n":12345678901234567890.10}`)
	wantEqual(t, "the depth", jsonLines[rig.Queue](t, s.ok("queues", "--json"))[1].Ready, 1200)
	inspected := jsonLines[struct {
		Published int
		Targets   []struct{ Name string }
	}](t, s.ok("inspect", "exact", "--json"))[0]
	wantEqual(t, "the queue", fmt.Sprint(inspected), "{1 [{shop}]}")
}

func TestExitCodesSayWhatWentWrong(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	url := rig.NewReceiver(t, rig.Accept).URL
	s.Patch("/queues/full", rig.JSON{"maxDepth": 1, "paused": true})
	s.ok("publish", "full", "1", "--id", "a")
	s.ok("target", "add", "full", "shop", url)

	for _, c := range []struct {
		code int
		says string
		args []string
	}{
		{badInput, "--text", []string{"publish", "orders", "hello"}},
		{badInput, "not one JSON value", []string{"publish", "orders", `1,"upsert":true`}},
		{badInput, "time zone", []string{"publish", "orders", "1", "--at", "2030-01-31 09:00"}},
		{badInput, "concurrency", []string{"target", "add", "full", "other", url, "-c", "0"}},
		{badInput, "no such file", []string{"publish", "orders", "--file", "missing.jsonl"}},
		{notFound, "'ful' not found", []string{"pause", "ful"}},
		{notFound, "'b' not found", []string{"replay", "full", "b"}},
		{conflict, "already exists", []string{"publish", "full", "1", "--id", "a"}},
		{conflict, "--replace", []string{"target", "add", "full", "shop", url}},
		{denied, "token", []string{"queues", "--api-token", "wrong"}},
		{tryAgain, "maxDepth", []string{"publish", "full", "2"}},
		{failed, "does not answer as Sluice does", []string{"queues", "--url", url}},
		{usage, "--all", []string{"replay", "full"}},
		{usage, "--all", []string{"replay", "full", "a", "--key", "k"}},
		{usage, "http://", []string{"queues", "--url", "localhost:3000"}},
	} {
		wantText(t, s.exits(c.code, c.args...).Stderr, c.says)
	}
	wantEqual(t, "queues after the refusals", len(jsonLines[rig.Queue](t, s.ok("queues", "--json"))), 1)

	s.Stop()
	wantText(t, s.exits(tryAgain, "queues").Stderr, "no answer from the gateway at "+s.URL)
}

func TestLookingForATokenCreatesNone(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		wantText(t, rig.Run(t, store(t), "token").Stderr, "there is no token in")
	})
}

func TestControlCharactersDoNotReachTheTerminal(t *testing.T) {
	t.Parallel()
	const (
		inName = "\u009b2J\u202e"                    // what a name may hold
		inText = "\x1b]0;title\a\r\n\t\x7f" + inName // and anything else
	)
	s, queue, id := start(t, rig.Embedded), "q"+inName, "id"+inText
	receiver := rig.NewReceiver(t, func(rig.Push) rig.Answer {
		return rig.Answer{Status: http.StatusInternalServerError, Body: inText}
	})
	var printed strings.Builder
	run := func(code int, args ...string) {
		t.Helper()
		result := s.exits(code, args...)
		wantText(t, result.Stdout+result.Stderr, `\u009b2J\u202e`)
		printed.WriteString(result.Stdout + result.Stderr)
	}

	run(0, "target", "add", queue, "t"+inName, receiver.URL)
	follower := s.Spawn(nil, "messages", queue, "--follow")
	awaitLine(t, follower, "Following")
	run(0, "publish", queue, "--bodies",
		`{"id":"id\u001b]0;title\u0007\r\n\t`+"\x7f"+inName+`","key":"\u001b[1m","retry":{"maxAttempts":1},"data":[`+
			"\r\n\t\"\x7f"+inName+`"]}`)
	awaitLine(t, follower, "dead")
	for _, format := range []string{"--json=false", "--json"} {
		run(0, "queues", format)
		run(0, "inspect", queue, format)
		run(0, "inspect", queue, id, format)
		run(0, "messages", queue, format)
		run(failed, "target", "test", queue, "t"+inName, format)
	}
	run(conflict, "publish", queue, "1", "--id", id)
	run(badInput, "publish", queue, "--bodies", "--file", fileWith(t, `{"\u001b`+inName+`":1}`))

	wantNoText(t, printed.String()+follower.Output(), "\x1b", "\a", "\r", "\t", "\x7f", "\u009b", "\u202e")
	wantEqual(t, "rows", strings.Count(s.ok("messages", queue), "\n"), 2)
	wantEqual(t, "the id for scripts", jsonLines[rig.Message](t, s.ok("messages", queue, "--json"))[0].ID, id)
}

func TestFollowShowsWhatHappensFromNowOnOnce(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	url := rig.NewReceiver(t, rig.Accept).URL
	s.ok("target", "add", "orders", "shop", url)
	s.ok("publish", "orders", "1", "--id", "earlier")
	s.AwaitDrained("orders")
	s.ok("pause", "orders")

	follower := s.Spawn(nil, "messages", "orders", "--follow", "--json")
	awaitLine(t, follower, "Following")
	s.ok("publish", "orders", "1", "--id", "first")
	awaitLine(t, follower, `"id":"first","queue":"orders","state":"ready"`)
	s.ok("resume", "orders")
	awaitLine(t, follower, `"id":"first","queue":"orders","state":"done"`)

	s.Kill()
	awaitLine(t, follower, "Still trying")
	s.Restart()
	s.ok("publish", "orders", "1", "--id", "second")
	awaitLine(t, follower, `"id":"second","queue":"orders","state":"done"`)

	if err := follower.Signal(os.Interrupt); err != nil {
		t.Fatal(err)
	}
	wantExit(t, follower, 0)
	wantNoText(t, follower.Output(), "earlier")
	wantEqual(t, "done lines", strings.Count(follower.Output(), `"state":"done"`), 2)
}
