package cli_test

import (
	"strings"
	"testing"

	"sluice/test/rig"
)

// squeeze takes the padding out of a table.
func squeeze(table string) string { return strings.Join(strings.Fields(table), " ") }

func TestALimitIsSetSharedShownAndRemoved(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store)
		wantText(t, s.exits(0, "limit", "list").Stderr, "gateway limit set")
		made := s.exits(0, "limit", "set", "api", "-c", "5", "--rate", "60/m", "--group-rate", "10 / 1h")
		wantText(t, made.Stderr, "gateway configure QUEUE --limit api")
		wantText(t, s.ok("limit", "set", "api", "--group-concurrency", "1", "--group-rate", "none", "--json"),
			`"concurrency":5,"rate":{"limit":60,"perMs":60000},"perGroup":{"concurrency":1,"rate":null}`)

		s.ok("limit", "set", "other")
		wantText(t, s.ok("configure", "first", "--limit", "api,other", "--expire-after", "1d"), "Declared")
		wantText(t, s.ok("configure", "first", "--limit", "api"), "Changed")
		s.ok("configure", "second", "--limit", "api")
		for _, name := range []string{"first", "first", "second"} {
			s.ok("publish", name, "1", "--group", "acme\x1b[2J")
		}
		s.lease("first")
		wantNoText(t, string(s.Post("/queues/second/consume", nil).Body), "leaseUrl")

		wantText(t, squeeze(s.ok("limit", "list")), "api 1 5 60/1m 1 - first,second other 0 - - - - -")
		wantText(t, squeeze(s.ok("limit", "show", "api")), "first has 1 in use", `acme\u001b[2J has 1 in use`)
		wantText(t, squeeze(s.ok("inspect", "second")), "Limited 1 of the ready ones", `"limits":["api"]`)
		wantText(t, s.ok("inspect", "first"), `"expireAfterMs":86400000`)

		wantText(t, s.exits(conflict, "limit", "remove", "api").Stderr, "first")
		s.ok("configure", "first", "--no-limits")
		s.ok("configure", "second", "--no-limits")
		s.ok("limit", "remove", "api")
		s.ok("limit", "delete", "other")
		s.exits(notFound, "limit", "show", "api")
	})
}

func TestBadLimitsAndOptionsAreRefusedAndStoreNothing(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	file := fileWith(t, "1\n2\n")
	for _, refused := range []struct {
		code       int
		line, text string
	}{
		{usage, "limit set api --rate 60", "such as 10/s"},
		{usage, "limit set api --rate 0/s", "not a rate"},
		{badInput, "limit set api --concurrency=-1", "concurrency"},
		{usage, "configure q", "--limit"},
		{usage, "configure q --limit a --no-limits", "together"},
		{badInput, "configure q --limit nowhere", "nowhere"},
		{usage, "publish q 1 --priority high", "from -100 to 100"},
		{badInput, "publish q -f FILE --priority 101", "priority"},
		{badInput, "publish q 1 --expires-at tomorrow", "expiresAt"},
		{badInput, "publish q 1 --expires-at 2100-01-01T00:00:00Z --expire-after 1h", "not both"},
		{usage, "publish q 1 --job j --job-total 1", "--then"},
		{usage, "publish q 1 --job j --then r", "--job-total"},
		{usage, "publish q 1 --job-total 1", "needs --job"},
		{usage, "publish q -f FILE --wait 1s", "one message"},
		{usage, "publish q -f FILE --bodies --group a", "in its body"},
		{usage, "schedule add q s", "--cron"},
		{badInput, "schedule add q s { --every PT1H", "JSON"},
		{badInput, "schedule add q s --every PT1H --priority 101", "priority"},
		{usage, "source add s --queue q --wait 1s", "--reply-result"},
		{usage, "source add s --queue q --reply-result --reply ok", "those of the result"},
	} {
		args := strings.Fields(strings.Replace(refused.line, "FILE", file, 1))
		result := s.Run(args...)
		if result.Code != refused.code || !strings.Contains(result.Stderr, refused.text) {
			t.Errorf("%s: got %+v, want exit code %d and %q", refused.line, result, refused.code, refused.text)
		}
	}
	wantEqual(t, "what was stored", s.ok("queues")+s.ok("limit", "list")+s.ok("source", "list"), "")
}

func TestOptionsArePublishedShownAndFilteredBy(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	s.ok("publish", "q", "1", "--id", "low", "--priority", "-5", "--group", "acme", "--expire-after", "2h")
	s.ok("publish", "q", "2", "--id", "high", "--priority", "9", "--then", "next", "--job", "j", "--job-total", "2")
	s.ok("publish", "q", "3", "--id", "late", "--group", "acme", "--expires-at", "2001-01-01T00:00:00Z")
	s.ok("publish", "q", "4", "--id", "later", "--group", "globex", "--expires-at", "1")

	wantText(t, squeeze(s.ok("inspect", "q", "low")), "Expires 2", "Group acme Priority -5")
	wantText(t, squeeze(s.ok("inspect", "q", "high")), "Then next Job j, of 2 messages")
	listed := squeeze(s.ok("messages", "q", "--group", "acme", "--state", "ready"))
	wantText(t, listed, "GROUP PRIORITY DATA", "low - 0 acme -5 1")
	wantNoText(t, listed, "high")
	wantEqual(t, "the job's messages", len(jsonLines[any](t, s.ok("messages", "q", "--job", "j", "--json"))), 1)
	wantText(t, s.ok("replay", "q", "--all", "--group", "acme"), "Replayed 1 message")
	wantEqual(t, "the order", s.drain("q", 3), []string{"high", "late", "low"})
}

func TestAScheduleGivesItsOptionsToItsMessages(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	s.ok("schedule", "add", "q", "tick", `{"n": 1.10}`, "--every", "P1D", "--group", "acme", "--priority", "-2",
		"--expire-after", "90m", "--then", "next")
	s.exits(conflict, "schedule", "add", "q", "tick", "--cron", "@daily")
	wantText(t, squeeze(s.ok("inspect", "q")),
		"tick runs every P1D in UTC", "group acme priority -2 expires after 1h30m", "then next")
	wantText(t, s.ok("inspect", "q", "--json"), `"schedules":[{"name":"tick"`)

	run := s.lease("q")
	wantText(t, squeeze(s.ok("inspect", "q", run.ID)), "Group acme Priority -2", `{"n":1.10}`)
	wantText(t, s.ok("schedule", "add", "q", "tick", "--cron", "0 3 * * *", "--timezone", "Europe/Berlin", "--replace"),
		`runs at "0 3 * * *" in Europe/Berlin`)
	s.ok("schedule", "remove", "q", "tick")
	wantNoText(t, s.ok("inspect", "q"), "tick")
}

func TestASourceIsAddedWithAGroupAPriorityAndTheResultAsItsReply(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	s.ok("source", "add", "form", "--queue", "q", "--group", "body.tenant", "--priority", "body.level",
		"--reply-result", "--wait", "1m")
	wantText(t, squeeze(s.ok("source", "show", "form")),
		"group body.tenant priority body.level", "result, if it comes within 1m")
	wantText(t, s.ok("source", "show", "form", "--json"), `"reply":"result"`, `"waitMs":60000`)
	wantText(t, squeeze(s.ok("source", "test", "form", fileWith(t, `{"tenant":"acme","level":7}`))), "acme 7")
}
