package cli_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

type jobCounts struct{ Total, Published, Done, Dead, Deleted int }

func (s shell) job(queue, id string) jobCounts {
	s.t.Helper()
	return rig.As[jobCounts](s.Get("/queues/" + queue + "/jobs/" + id))
}

// drain acks a number of messages one at a time, and gives their ids.
func (s shell) drain(queue string, count int) (ids []string) {
	s.t.Helper()
	for range count {
		leased := s.lease(queue)
		s.Post(leased.LeaseURL+"/ack", nil)
		ids = append(ids, leased.ID)
	}
	return ids
}

// wantOneReport expects the queue `reports` to get this report, and to have had no other.
func (s shell) wantOneReport(want jobCounts) {
	s.t.Helper()
	var got jobCounts
	wantEqual(s.t, "the report's error", json.Unmarshal(s.lease("reports").Data, &got), nil)
	wantEqual(s.t, "the report", got, want)
	wantEqual(s.t, "reports", s.Queue("reports").Published, 1)
}

func member(job string, total, i int) rig.JSON {
	return rig.JSON{
		"id": fmt.Sprint(job, "-", i), "data": i, "then": "reports", "job": rig.JSON{"id": job, "total": total},
	}
}

func TestLimitsAndOptionsSurviveABackup(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		old, fresh := start(t, rig.Embedded), start(t, store)
		old.Put("/limits/api", rig.JSON{
			"concurrency": 1, "perGroup": rig.JSON{"rate": rig.JSON{"limit": 9, "perMs": 1}},
		})
		old.Put("/limits/unused", rig.JSON{})
		old.Patch("/queues/orders", rig.JSON{"limits": []string{"api"}, "expireAfterMs": 3_600_000})
		old.Put("/queues/orders/schedules/yearly", rig.JSON{
			"every": "P1Y", "startAt": "2100-01-01T00:00:00Z",
			"group": "g", "priority": -3, "expireAfterMs": 5, "keepResult": true, "then": "next",
		})
		for _, message := range []rig.JSON{
			{"id": "low", "priority": -5, "expireAfterMs": 0},
			{"id": "a1", "group": "a"}, {"id": "a2", "group": "a"}, {"id": "a3", "group": "a"},
			{"id": "b1", "group": "b", "expiresAt": "2100-01-01T00:00:00Z"}, {"id": "b2", "group": "b"},
			{"id": "high", "priority": 7, "keepResult": true},
			{"id": "urgent", "group": "a", "priority": 100, "then": "next"},
		} {
			message["data"] = 1
			old.Publish("orders", message)
		}
		old.Put("/sources/form", rig.JSON{
			"routes": []rig.JSON{{"queue": "orders"}}, "group": "body.tenant", "priority": "3",
			"reply": "result", "waitMs": 7,
		})
		fresh.Put("/limits/api", rig.JSON{"concurrency": 50})

		file := old.export()
		wantText(t, rig.ReadFile(t, file), `"priority":-3`, `"then":"next"`, `"expiresAt":4102444800000`,
			`"group":"body.tenant","priority":"3"`, `"reply":"result"`, `"waitMs":7`, `"expireAfterMs":3600000`)
		wantText(t, fresh.ok("restore", file), "8 messages", "2 limits")
		wantEqual(t, "the backup", recordsOf(t, fresh), recordsOf(t, old))

		first := fresh.lease("orders")
		wantNoText(t, string(fresh.Post("/queues/orders/consume", nil).Body), "leaseUrl")
		fresh.Post(first.LeaseURL+"/ack", `{"answer":42}`)
		order := strings.Join(append([]string{first.ID}, fresh.drain("orders", 7)...), " ")
		// Whose turn is first is not kept.
		if order != "urgent high a1 b1 a2 b2 a3 low" && order != "urgent high b1 a1 b2 a2 a3 low" {
			t.Errorf("the messages ran as %s", order)
		}
		wantText(t, string(fresh.lease("next").Data), `"messageId":"urgent"`, `{"answer":42}`)
		wantText(t, string(fresh.Get("/queues/orders/messages/high/result").Body), `"state":"done"`)
	})
}

func TestARestoredMessageKeepsItsPublisherAndFollowsItsQueuesExpiry(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Embedded)
	key := rig.As[struct{ Token string }](s.Post("/keys", rig.JSON{
		"name": "k", "queues": []string{"*"}, "can": []string{"publish"},
	})).Token
	s.ok("configure", "q", "--expire-after", "1h")
	s.ok("publish", "q", "1", "--id", "own", "--then", "reports", "--api-token", key)
	s.ok("publish", "q", "1", "--id", "dead", "--priority", "1")
	s.Post(s.lease("q").LeaseURL+"/dead", nil)
	file := fileWith(t, s.ok("export"))
	s.Delete("/queues/q")

	s.ok("restore", file)
	s.ok("publish", "q", "2", "--id", "own", "--upsert", "--api-token", key)
	s.ok("configure", "q", "--expire-after", "0")
	s.ok("replay", "q", "dead")
	wantEqual(t, "an expiry", strings.Contains(s.ok("inspect", "q", "dead", "--json"), "expiresAt"), false)
}

func TestARestoredJobReportsOnceWithItsCounts(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		old, fresh := start(t, rig.Embedded), start(t, store, "MAX_MESSAGE_BYTES=1024")
		// More finished jobs than one request restores.
		old.PublishMany("pages", 201, func(i int) rig.JSON {
			job := rig.JSON{"id": fmt.Sprint(i), "total": 1}
			return rig.JSON{"data": i, "expiresAt": 1, "then": "earlier", "job": job}
		})
		old.AwaitQueue("pages", "the deaths", func(q rig.Queue) bool { return q.Dead == 201 })
		old.lease("earlier")
		old.AwaitQueue("earlier", "the reports", func(q rig.Queue) bool { return q.Published == 201 })
		old.PublishMany("pages", 7, func(i int) rig.JSON { return member("crawl", 8, i) })
		old.drain("pages", 2)
		old.Post(old.lease("pages").LeaseURL+"/dead", nil)
		old.Delete("/queues/pages/messages/crawl-6")
		old.lease("pages")
		old.Publish("too-large", rig.JSON{"data": strings.Repeat("x", 2000)})
		file := old.export()

		fresh.exits(badInput, "restore", file)
		fresh.Restart("MAX_MESSAGE_BYTES=4096")
		wantText(t, fresh.ok("restore", file), "202 jobs")
		fresh.ok("restore", file)
		wantEqual(t, "the job", fresh.job("pages", "crawl"), jobCounts{8, 7, 2, 1, 1})

		fresh.Post("/queues/pages/messages/crawl-2/replay", nil)
		fresh.Publish("pages", member("crawl", 8, 7))
		fresh.drain("pages", 5)
		fresh.wantOneReport(jobCounts{Total: 8, Done: 7, Deleted: 1})
		wantEqual(t, "a finished job", fresh.job("pages", "200"), jobCounts{1, 1, 0, 1, 0})
		wantEqual(t, "the earlier reports", fresh.Queue("earlier").Published, 201)
	})
}

func TestAJobThatMovesOnDuringItsExportIsRestoredWithTheRightCounts(t *testing.T) {
	for name, total := range map[string]int{"it finishes": 400, "it has more to come": 402} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const published, deadBefore = 400, 2
			old, fresh := start(t, rig.Embedded), start(t, rig.Redis)
			// The export cannot end while its reader stands still, as it is larger than a socket's buffers.
			padding := strings.Repeat("x", 40<<10)
			for i := range published / 20 {
				old.PublishMany("pages", 20, func(j int) rig.JSON {
					message := member("crawl", total, 20*i+j)
					message["data"] = padding
					return message
				})
			}
			for range deadBefore {
				old.Post(old.lease("pages").LeaseURL+"/dead", nil)
			}
			old.drain("pages", 3)

			diedUnseen := ""
			backup := exportWithPause(t, old, func(read string) {
				diedUnseen = regexp.MustCompile(`"id":"(crawl-\d+)","state":"ready"`).FindStringSubmatch(read)[1]
				for range old.Queue("pages").Ready {
					next, ending := old.lease("pages"), "/ack"
					if next.ID == diedUnseen {
						ending = "/dead"
					}
					old.Post(next.LeaseURL+ending, nil)
				}
			})
			wantText(t, backup[len(backup)-1000:], `"published":400,"done":397`)

			fresh.feed(backup, "restore", "-")
			for i := published; i < total; i++ {
				fresh.Publish("pages", member("crawl", total, i))
			}
			wantText(t, strings.Join(fresh.drain("pages", fresh.Queue("pages").Ready), " ")+" ", diedUnseen+" ")
			fresh.wantOneReport(jobCounts{Total: total, Done: total - deadBefore, Dead: deadBefore})
		})
	}
}

// exportWithPause gives a backup, and calls meanwhile once it has read the start of it.
func exportWithPause(t *testing.T, s shell, meanwhile func(read string)) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/export", nil)
	wantEqual(t, "the request's error", err, nil)
	request.Header.Set("Authorization", "Bearer "+rig.Token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	var backup strings.Builder
	_, err = io.CopyN(&backup, response.Body, 400<<10)
	wantEqual(t, "the first read's error", err, nil)
	meanwhile(backup.String())
	_, err = io.Copy(&backup, response.Body)
	wantEqual(t, "the last read's error", err, nil)
	return backup.String()
}

func TestMembersThatExpiredSinceTheBackupCountAsDead(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		old, fresh := start(t, rig.Embedded), start(t, store)
		old.Patch("/queues/pages", rig.JSON{"expireAfterMs": 3_600_000})
		old.PublishMany("pages", 4, func(i int) rig.JSON { return member("crawl", 4, i) })
		old.drain("pages", 1)
		old.Post(old.lease("pages").LeaseURL+"/dead", nil)
		aged := regexp.MustCompile(`"expiresAt":\d+`).ReplaceAllString(rig.ReadFile(t, old.export()), `"expiresAt":1`)

		fresh.feed(aged, "restore", "-")
		fresh.wantOneReport(jobCounts{Total: 4, Done: 1, Dead: 3})
		wantEqual(t, "deliveries", fresh.Queue("pages").Delivered, 0)
	})
}

func TestReportsThatAFullStoreCouldNotSendAreInTheBackup(t *testing.T) {
	t.Parallel()
	const count = 300 // more than one read of the outbox gives
	server := redistest.Start(t)
	old, fresh := start(t, rig.RedisAt(server.URL)), start(t, rig.Embedded)
	old.Patch("/queues/next", rig.JSON{"maxDepth": 1})
	old.PublishMany("pages", count, func(i int) rig.JSON {
		return rig.JSON{"data": i, "group": "acme", "then": "next"}
	})
	old.Publish("pages", member("crawl", 1, 0))
	server.Do("config", "set", "maxmemory", 1)
	old.drain("pages", count+1)
	wantEqual(t, "reports that were sent", old.Queue("next").Published, 0)

	file := old.export()
	fresh.ok("restore", file)
	fresh.ok("restore", file, "--again")
	wantEqual(t, "reports of messages", fresh.Queue("next").Ready, count)
	wantText(t, fresh.ok("messages", "next", "--group", "acme", "-n", "1"), `"type":"message.finished"`)
	fresh.wantOneReport(jobCounts{Total: 1, Done: 1})
}

func TestBadLimitsOptionsAndJobsInABackupChangeNothing(t *testing.T) {
	t.Parallel()
	old, fresh := start(t, rig.Embedded), start(t, rig.Embedded)
	old.Put("/limits/api", rig.JSON{"concurrency": 77})
	old.Publish("pages", rig.JSON{"data": 1, "priority": 5, "then": "reports", "job": rig.JSON{"id": "j", "total": 2}})
	whole := rig.ReadFile(t, old.export())
	for field, value := range map[string]string{"concurrency": "77", "priority": "5", "published": "1"} {
		edited := strings.Replace(whole, `"`+field+`":`+value, `"`+field+`":-500`, 1)
		wantText(t, fresh.exits(badInput, "restore", fileWith(t, edited)).Stderr, "nothing was restored", field)
	}
	wantEqual(t, "the queues", fresh.ok("queues"), "")

	key := fresh.keyFor("*", "read", "publish", "consume")
	for path, body := range map[string]string{
		"/restore":              `{"sluice":{"version":1,"id":"x"},"limit":{"name":"api"}}`,
		"/queues/pages/restore": `{"messages":[{"id":"m","data":1,"then":"other"}]}`,
	} {
		wantEqual(t, "a key at "+path, key.Do(http.MethodPost, path, body).Status, http.StatusForbidden)
	}
}

func TestAClusterTakesABackupWithLimitsOnlyUnderAHashTag(t *testing.T) {
	t.Parallel()
	old := start(t, rig.Embedded)
	old.keyFor("*", "read")
	old.Put("/limits/api", rig.JSON{"concurrency": 1})
	old.Publish("a-plain", rig.JSON{"data": 1})
	old.Patch("/queues/orders", rig.JSON{"limits": []string{"api"}})
	old.Publish("orders", rig.JSON{"data": 1})
	file := old.export()

	fresh := start(t, rig.RedisAt(redistest.ClusterURL(t)), "REDIS_KEY_PREFIX=restored")
	wantText(t, fresh.exits(badInput, "restore", file).Stderr, "REDIS_KEY_PREFIX", "hash tag")
	wantText(t, fresh.ok("export", fileWith(t, "")), "0 queues", "0 keys")

	fresh.Restart("REDIS_KEY_PREFIX={restored}")
	wantText(t, fresh.ok("restore", file), "2 messages", "1 limit")
	fresh.drain("orders", 1)
}
