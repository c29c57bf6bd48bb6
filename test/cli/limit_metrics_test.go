package cli_test

import (
	"encoding/json"
	"net/http"
	"testing"

	"sluice/test/rig"
)

func TestMetricsShowLimitsResultsJobsAndWaitingCallers(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		s := start(t, store)
		receiver := rig.NewReceiver(t, rig.Hold(nil))
		s.Put("/limits/api", rig.JSON{
			"concurrency": 2, "rate": rig.JSON{"limit": 2, "perMs": 3_600_000}, "perGroup": rig.JSON{"concurrency": 1},
		})
		for _, name := range []string{"first", "second"} {
			s.Patch("/queues/"+name, rig.JSON{"limits": []string{"api"}})
			s.Put("/queues/"+name+"/targets/t", rig.JSON{"url": receiver.URL, "concurrency": 5})
		}
		s.PublishMany("first", 3, func(i int) rig.JSON { return rig.JSON{"group": "acme", "data": i} })
		receiver.Next()
		s.PublishMany("second", 2, func(i int) rig.JSON { return rig.JSON{"data": i} })
		receiver.Next()

		s.Publish("quotes", rig.JSON{"data": 1, "keepResult": true})
		s.Post(s.lease("quotes").LeaseURL+"/ack", `"12345"`)
		s.Publish("pages", rig.JSON{"data": 1, "then": "reports", "job": rig.JSON{"id": "j", "total": 2}})
		s.Publish("pages", rig.JSON{"data": 1, "expireAfterMs": 1})
		s.Publish("pages", rig.JSON{"data": 1, "expiresAt": 1})
		answered := make(chan error)
		go func() {
			_, err := s.Try(http.MethodPost, "/queues/quotes/messages?waitMs=60000", rig.JSON{"data": 2})
			answered <- err
		}()

		scrape(t, s.Client, []string{
			`sluice_limit_slots{limit="api"} 2`, `sluice_limit_slots_in_use{limit="api"} 2`,
			`sluice_limit_rate_exhausted{limit="api"} 1`, `sluice_queue_limited_messages{queue="first"} 2`,
			`sluice_limit_waiting_queues{limit="api"} `,
			`sluice_queue_results{queue="quotes"} 1`, `sluice_queue_result_bytes{queue="quotes"} 7`,
			`sluice_queue_open_jobs{queue="pages"} 1`, `sluice_queue_expired_total{queue="pages"} 2`,
			`sluice_queue_messages{queue="quotes",state="ready"} 1`, "sluice_waiting_callers 1\n",
		}, "acme", `sluice_limit_waiting_queues{limit="api"} 0`)
		s.Post(s.lease("quotes").LeaseURL+"/ack", nil)
		wantEqual(t, "the caller's error", <-answered, nil)
		scrape(t, s.Client, []string{"sluice_waiting_callers 0\n"})

		scrape(t, s.keyFor("*", "read"), []string{`sluice_limit_slots_in_use{limit="api"} 2`})
		scoped := s.keyFor("first", "read")
		scrape(t, scoped, []string{`sluice_queue_limited_messages{queue="first"} 2`}, "sluice_limit_")
	})
}

type leased struct {
	ID, LeaseURL string
	Data         json.RawMessage
}

// lease takes the next message of a queue, and waits for one if needed.
func (s shell) lease(queue string) leased {
	s.t.Helper()
	return rig.Await(s.t, "a message in "+queue, func() (leased, bool) {
		reply := s.Do(http.MethodPost, "/queues/"+queue+"/consume", nil)
		messages := rig.As[struct{ Messages []leased }](reply).Messages
		if len(messages) == 0 {
			return leased{}, false
		}
		return messages[0], true
	})
}

func (s shell) keyFor(queues string, can ...string) *rig.Client {
	s.t.Helper()
	key := s.Post("/keys", rig.JSON{"name": "k", "queues": []string{queues}, "can": can})
	return s.WithToken(rig.As[struct{ Token string }](key).Token)
}
