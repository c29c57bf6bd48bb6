package cli_test

import (
	"fmt"
	"net/http"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/test/redistest"
	"sluice/test/rig"
)

// scrape waits for metrics that have all the wanted texts and none of the unwanted. A push is
// counted apart from its settling, and a store that is slow to answer counts as down.
func scrape(t *testing.T, c *rig.Client, wanted []string, unwanted ...string) (all string) {
	t.Helper()
	has := func(text string) bool { return strings.Contains(all, text) }
	lacks := func(text string) bool { return !has(text) }
	rig.Await(t, "no text to be missing or unwanted in the metrics", func() ([]string, bool) {
		all = string(c.Get("/metrics").Body)
		wrong := append(slices.DeleteFunc(slices.Clone(wanted), has),
			slices.DeleteFunc(slices.Clone(unwanted), lacks)...)
		return wrong, len(wrong) == 0
	})
	return all
}

func TestMetricsShowDepthsVerdictsAndTargets(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store)
		receiver := rig.NewReceiver(t, func(p rig.Push) rig.Answer {
			switch p.MessageID {
			case "held":
				p.HoldUntil(nil)
			case "bad":
				return rig.Answer{Status: http.StatusInternalServerError}
			}
			return rig.Answer{}
		})
		s.Put("/queues/orders/targets/shop", rig.JSON{"url": receiver.URL + "/secret-path"})
		for _, id := range []string{"good", "bad", "held", "waiting"} {
			s.Publish("orders", rig.JSON{"id": id, "data": 1, "retry": rig.JSON{"maxAttempts": 1}})
		}
		s.Publish(`a "b" \`, rig.JSON{"data": 1, "delayMs": 3_600_000})
		s.Put("/limits/api", rig.JSON{"concurrency": 5})
		s.Patch("/queues/orders", rig.JSON{"limits": []string{"api"}})
		receiver.Take(3)
		rig.NewN8n(t).Connect(s.Client, "main")

		all := scrape(t, s.Client, []string{
			"sluice_store_up 1\n", "sluice_queues 2\n", "process_cpu_seconds_total",
			`sluice_queue_messages{queue="orders",state="ready"} 1`,
			`sluice_queue_messages{queue="orders",state="dead"} 1`,
			`sluice_queue_messages{queue="a \"b\" \\",state="delayed"} 1`,
			`sluice_queue_oldest_ready_age_seconds{queue="a \"b\" \\"} 0` + "\n",
			`sluice_queue_published_total{queue="orders"} 4`, `sluice_queue_died_total{queue="orders"} 1`,
			`sluice_pushes_total{queue="orders",target="shop",verdict="ack"} 1`,
			`sluice_pushes_total{queue="orders",target="shop",verdict="fail"} 1`,
			`sluice_target_state{queue="orders",state="active",target="shop"} 1`,
			`sluice_target_state{queue="orders",state="misconfigured",target="shop"} 0`,
			`sluice_connection_state{connection="main",state="active"} 1`,
			`sluice_target_slots_in_use{queue="orders",target="shop"} 1`,
			`sluice_push_duration_seconds_count{queue="orders",target="shop"} 2`,
		}, "secret-path", rig.N8nKey, "sluice_store_round_duration_seconds_count 0\n",
			`sluice_queue_oldest_ready_age_seconds{queue="orders"} 0`+"\n")

		// Every metric is in the manual, and every one that a rule or the manual names is real.
		names := regexp.MustCompile(`sluice_[a-z_]+`)
		manual := rig.ReadFile(t, filepath.Join(rig.Root(t), "docs/monitoring.md"))
		wantText(t, all,
			names.FindAllString(manual+rig.ReadFile(t, filepath.Join(rig.Root(t), "deploy/alerts.yml")), -1)...)
		for _, declared := range regexp.MustCompile(`# TYPE (sluice_\S+)`).FindAllStringSubmatch(all, -1) {
			wantText(t, manual, "`"+declared[1]+"`")
		}

		keyThatCan := func(ability string) *rig.Client {
			return s.WithToken(rig.As[struct{ Token string }](s.Post("/keys", rig.JSON{
				"name": "k", "queues": []string{"a*"}, "can": []string{ability},
			})).Token)
		}
		wantNoText(t, scrape(t, keyThatCan("read"), []string{"sluice_queues 1\n"}), "orders", "shop")
		wantEqual(t, "a publisher's scrape", keyThatCan("publish").Do(http.MethodGet, "/metrics", nil).Status,
			http.StatusForbidden)
		wantEqual(t, "a stranger's scrape", s.WithToken("").Do(http.MethodGet, "/metrics", nil).Status,
			http.StatusUnauthorized)

		s.Delete("/queues/orders")
		scrape(t, s.Client, []string{"sluice_queues 1\n"}, "orders")
	})
}

func TestQueuesPastTheCapAreSummedUnderAnEmptyLabel(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Redis)
	for i := range 503 {
		// Among so many, one may meet a Redis that has stalled, and be told to retry.
		rig.Await(t, "a publish", func() (rig.Reply, bool) {
			reply := s.Do(http.MethodPost, fmt.Sprintf("/queues/q%03d/messages", i), rig.JSON{
				"id": "m", "data": 1, "onConflict": "skip",
			})
			return reply, reply.OK()
		})
	}
	scrape(t, s.Client, []string{
		"sluice_queues 503\n", `sluice_queue_messages{queue="q499",state="ready"} 1`,
		`sluice_queue_messages{queue="",state="ready"} 3`,
	}, "q500")
}

func TestAStoreThatIsDownIsAMetric(t *testing.T) {
	t.Parallel()
	redis := redistest.Start(t)
	s := start(t, rig.RedisAt(redis.URL))
	s.Publish("orders", rig.JSON{"data": 1})
	redis.Kill()
	all := string(s.Get("/metrics").Body)
	wantText(t, all, "sluice_store_up 0\n")
	wantNoText(t, all, "sluice_queue_messages", "sluice_queues ")
}
