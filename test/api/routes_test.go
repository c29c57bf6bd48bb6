package api_test

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"sluice/test/rig"
)

func TestRoutes(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"json is read as people save and send it": func(s *scene) {
			var zipped bytes.Buffer
			writer := gzip.NewWriter(&zipped)
			_, _ = writer.Write([]byte(`{"data":"zipped"}`))
			_ = writer.Close()
			s.Post(s.path+"/messages",
				"\uFEFF\r\n{\"data\":\"\\ud83d\",\r\n\"delayMs\":6e5,\"onConflict\":\"Skip\",\"key\":null}\r\n\r\n")
			s.Header.Set("Content-Encoding", "gzip")
			s.Post(s.path+"/messages", zipped.Bytes())
			s.want(s.Get(s.path+"/messages"), 200, `"data":"\ud83d"`, `"data":"zipped"`)
		},

		"a time is the same however it is spelled": func(s *scene) {
			for _, spelling := range []any{
				1896166800000, "1896166800000", "2030-02-01T09:00:00Z", "2030-02-01t09:00:00.000z",
				"2030-02-01 11:00:00+02:00",
				"2030-02-01 04:00:00 -0500", "2030-02-01T09:00Z", "2030-02-01 09:00:00 UTC",
				"Fri, 01 Feb 2030 09:00:00 GMT",
			} {
				s.want(s.Do("POST", s.path+"/messages", JSON{"data": 1, "runAt": spelling}), 201,
					`"availableAt":1896166800000`)
			}
			s.want(s.Get(s.path+"/messages?limit=1&from=2030-02-01T11:00:00+02:00"), 200, `"state":"delayed"`)
			for spelling, why := range map[any]string{
				1896166800: "looks like seconds", "2030-02-01T09:00": "time zone", "01/02/2030": "RFC 3339",
			} {
				s.want(s.Do("POST", s.path+"/messages", JSON{"data": 1, "runAt": spelling}), 400, "runAt", why)
			}
		},

		"a batch answers for each member in order": func(s *scene) {
			reply := s.Post(s.path+"/batch",
				`{"messages":[{"id":"a","data":1},{"id":"a","data":2},{"data":3,"dealy":1},7,{"id":"a","data":4,`+
					`"upsert":true}]}`)
			s.wantIn(fmt.Sprint(rig.As[struct{ Results []struct{ Status int } }](reply).Results),
				"[{201} {409} {400} {400} {200}]")
			s.want(reply, 200, `Unrecognized key: \"dealy\"`)
			s.want(s.Do("POST", s.path+"/batch", `{"messages":[`+strings.Repeat(`{"data":1},`, 1000)+`{"data":1}]}`),
				400, "at most 1000")
			s.want(s.Do("POST", s.path+"/batch", `{"messages":{}}`), 400, "expected array")
			s.want(s.Get(s.path), 200, `"published":1`)
		},

		"a patch merges and null restores a default": func(s *scene) {
			s.Patch(s.path, JSON{
				"retry": JSON{"maxAttempts": 3, "jitter": false}, "rate": JSON{"limit": 5, "perMs": 10},
				"visibilityTimeoutMs": 500,
			})
			s.want(s.Patch(s.path, JSON{"retry": JSON{"baseMs": 7}, "rate": nil, "visibilityTimeoutMs": nil}), 200,
				`"maxAttempts":3,"strategy":"exponential","baseMs":7`, `"jitter":0}`, `"rate":null`,
				`"visibilityTimeoutMs":30000`)
			s.want(s.Do("PATCH", s.path, JSON{"paused": true, "retry": JSON{"tries": nil}}), 400,
				`retry: Unrecognized key: \"tries\"`)
			s.want(s.Put(s.path, nil), 200, `"created":false`)
			s.want(s.Get(s.path), 200, `"paused":false`, `"baseMs":7`)
		},

		"a secret is shown on creation and survives a replacement": func(s *scene) {
			target := JSON{"url": "http://127.0.0.1:9/a", "headers": JSON{"a": "1", "b": "2"}, "concurrency": 4}
			s.want(s.Put(s.path+"/targets/hook", target), 201, "whsec_")
			s.want(s.Patch(s.path+"/targets/hook", JSON{"headers": JSON{"a": nil}}), 200, `"headers":{"b":"2"}`,
				`"concurrency":4`, "!whsec_")
			s.want(s.Put(s.path+"/targets/hook", JSON{"url": target["url"]}), 200, `"concurrency":1`, "!whsec_")
			s.want(s.Delete(s.path+"/targets/hook"), 204)
			s.want(s.Do("PATCH", s.path+"/targets/hook", JSON{}), 404, "target 'hook' not found")
		},

		"a target that cannot work is refused by field": func(s *scene) {
			for field, settings := range map[string]JSON{
				"headers.X":            {"headers": JSON{"X": "a\r\nY: b"}},
				"headers.Webhook-Id":   {"headers": JSON{"Webhook-Id": "1"}},
				"auth.algorithm":       {"auth": JSON{"type": "jwt", "secret": "s", "algorithm": "RS256"}},
				"secret":               {"secret": "whsec_short"},
				"concurrency":          {"concurrency": 0},
				"own listener":         {"url": s.URL + "/queues/loop/messages"},
				"PUBLIC_URL":           {"url": "http://10.0.0.7/hook", "ack": "later"},
				"expected one of":      {"ack": "sometimes"},
				"whole http:// or htt": {"url": "localhost:5678/webhook/a"},
			} {
				if settings["url"] == nil {
					settings["url"] = "http://127.0.0.1:9/a"
				}
				s.want(s.Do("PUT", s.path+"/targets/hook", settings), 400, field)
			}
			s.want(s.Do("GET", s.path, nil), 404)
		},

		"a full queue says when to retry": func(s *scene) {
			s.Patch(s.path, JSON{"maxDepth": 1, "maxMessageBytes": 10})
			s.want(s.Do("POST", s.path+"/messages", JSON{"data": "more than ten bytes"}), 413, "maxMessageBytes")
			s.send("a")
			reply := s.Do("POST", s.path+"/messages", JSON{"data": 1})
			s.want(reply, 429, "maxDepth")
			s.wantIn(reply.Header.Get("Retry-After"), "1")
		},

		"listing pages and a mistyped filter purges nothing": func(s *scene) {
			s.send("apple", "apricot", "banana")
			first := s.Get(s.path + "/messages?q=AP&limit=1")
			s.want(first, 200, "apple", "!apricot")
			cursor := url.QueryEscape(rig.As[struct{ Cursor string }](first).Cursor)
			s.want(s.Get(s.path+"/messages?q=AP&limit=1&cursor="+cursor), 200, "apricot", `"cursor":null`)
			s.want(s.Do("POST", s.path+"/purge?stat=dead", nil), 400, "stat")
			s.want(s.Do("POST", s.path+"/purge", JSON{"text": "ap"}), 400, "text")
			s.want(s.Post(s.path+"/purge?state=ready", JSON{"q": "ap"}), 200, `"purged":2`)
		},

		"no body undoes the filter in a purge's query, nor the reverse": func(s *scene) {
			s.send("a")
			for _, body := range []string{`null`, `{"q":null}`, `{"q":""}`, `{"q":"other"}`} {
				s.want(s.Post(s.path+"/purge?q=other", body), 200, `"purged":0`)
			}
			s.want(s.Post(s.path+"/purge?q=", `{"q":"other"}`), 200, `"purged":0`)
			s.want(s.Post(s.path+"/purge?state=dead&state=", nil), 200, `"purged":0`)
			s.want(s.Do("POST", s.path+"/purge?state=dead", `{"state":"ready"}`), 400, "state", "given twice")
			s.want(s.Do("POST", s.path+"/purge?key=a&key=b", nil), 400, "key", "given twice")
		},

		"a waiting queue says why": func(s *scene) {
			s.Publish(s.queue, JSON{"id": "a", "data": 1, "key": "k", "delayMs": 600_000})
			s.awaitWaiting("delayed")
			s.want(s.Put(s.path+"/messages/a/ttl", JSON{"ttl": 0}), 200, `"state":"ready"`)
			s.awaitWaiting("no_consumer")
			s.target(JSON{"paused": true, "concurrency": 9}, rig.Hold(nil))
			s.awaitWaiting("target_paused")
			s.Patch(s.path+"/targets/hook", JSON{"paused": false})
			s.Publish(s.queue, JSON{"data": 2, "key": "k"})
			s.awaitWaiting("key")
			for _, c := range []struct {
				reason   string
				settings JSON
			}{
				{"paused", JSON{"paused": true}},
				{"concurrency", JSON{"paused": false, "concurrency": 1}},
				{"rate", JSON{"concurrency": 0, "rate": JSON{"limit": 1, "perMs": 600_000}}},
			} {
				s.Patch(s.path, c.settings)
				s.send(c.reason)
				s.awaitWaiting(c.reason)
			}
		},

		"a schedule is saved and previewed through a clock change": func(s *scene) {
			schedule := JSON{"cron": "30 2 * * *", "timezone": "Europe/Berlin", "data": JSON{"a": 1}}
			s.want(s.Put(s.path+"/schedules/nightly", schedule), 201, `"overlap":"skip"`, `"data":{"a":1}`,
				`!"nextRunAt":null`)
			s.want(s.Get(s.path+"/schedules"), 200, `"name":"nightly"`)
			schedule["from"], schedule["count"] = "2030-03-30T12:00:00Z", 2
			// 03:00, then 02:30.
			s.want(s.Post("/schedules/preview", schedule), 200, `{"runs":[1901149200000,1901233800000]}`)
			s.want(s.Do("PUT", s.path+"/schedules/nightly", JSON{"every": "PT0S"}), 400, "every")
			s.want(s.Delete(s.path+"/schedules/nightly"), 204)
			s.want(s.Do("GET", s.path+"/schedules/nightly", nil), 404, "schedule 'nightly'")
		},

		"a debounced batch is one array that lists its ids": func(s *scene) {
			s.Patch(s.path, JSON{"debounce": JSON{"quietMs": 50}})
			receiver := s.target(JSON{}, rig.Accept)
			s.Post(s.path+"/batch",
				`{"messages":[{"id":"a","key":"k","data":1.10},{"id":"b","key":"k","data":{"x":[]}}]}`)
			s.wantIn(string(receiver.Next().Body), `"data":[1.10,{"x":[]}],"messageIds":["a","b"]`)
		},

		"an alert about a death is itself a webhook": func(s *scene) {
			alerts := rig.NewReceiver(s.t, rig.Accept)
			s.Put(s.path+"-alerts/targets/pager", JSON{"url": alerts.URL, "format": "raw"})
			s.Patch(s.path, JSON{"notify": s.queue + "-alerts"})
			s.target(JSON{}, answering(422, "bad address"))
			s.Publish(s.queue, JSON{"id": "a", "data": 1, "retry": JSON{"maxAttempts": 1}})
			s.wantIn(string(alerts.Next().Body), `"type":"message.dead"`, `"messageId":"a"`, "bad address")
			s.want(s.Post(s.path+"/replay", nil), 200, `"replayed":1`)
		},
	})
}
