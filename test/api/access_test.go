package api_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"sluice/queue/budget"
	"sluice/test/rig"
	"sluice/web/api"
	"sluice/web/api/socket"
)

// allowed says who besides the operator may call each route: anyone, or keys with these abilities.
var allowed = map[string]string{
	"POST /queues/:queue/messages":                     "publish",
	"POST /queues/:queue/batch":                        "publish",
	"GET /queues":                                      "publish consume subscribe read",
	"PUT /queues/:queue":                               "publish consume subscribe",
	"GET /queues/:queue":                               "read",
	"PATCH /queues/:queue":                             "",
	"DELETE /queues/:queue":                            "",
	"GET /queues/:queue/messages":                      "read",
	"GET /queues/:queue/messages/:id":                  "read",
	"DELETE /queues/:queue/messages/:id":               "consume",
	"PUT /queues/:queue/messages/:id/ttl":              "consume",
	"POST /queues/:queue/messages/:id/ack":             "consume",
	"POST /queues/:queue/messages/:id/requeue":         "consume",
	"POST /queues/:queue/consume":                      "consume",
	"POST /queues/:queue/consumers/:consumerId/cancel": "consume",
	"GET /queues/:queue/subscribe":                     "consume",
	"POST /queues/:queue/messages/:id/replay":          "",
	"POST /queues/:queue/replay":                       "",
	"POST /queues/:queue/purge":                        "",
	"GET /queues/:queue/messages/:id/result":           "read",
	"GET /queues/:queue/jobs":                          "read",
	"GET /queues/:queue/jobs/:id":                      "read",
	"POST /queues/:queue/jobs/:id/close":               "publish",
	"GET /limits":                                      "",
	"GET /limits/:name":                                "",
	"PUT /limits/:name":                                "",
	"DELETE /limits/:name":                             "",
	"GET /queues/:queue/targets":                       "subscribe read",
	"GET /queues/:queue/targets/:name":                 "subscribe read",
	"PUT /queues/:queue/targets/:name":                 "subscribe",
	"PATCH /queues/:queue/targets/:name":               "subscribe",
	"DELETE /queues/:queue/targets/:name":              "subscribe",
	"POST /queues/:queue/targets/:name/rotate":         "subscribe",
	"POST /queues/:queue/targets/:name/test":           "",
	"GET /queues/:queue/schedules":                     "read",
	"GET /queues/:queue/schedules/:name":               "read",
	"PUT /queues/:queue/schedules/:name":               "",
	"DELETE /queues/:queue/schedules/:name":            "",
	"POST /schedules/preview":                          "read",
	"GET /connections":                                 "",
	"GET /connections/:name":                           "",
	"PUT /connections/:name":                           "",
	"DELETE /connections/:name":                        "",
	"GET /connections/:name/workflows":                 "",
	"GET /sources":                                     "",
	"GET /sources/:name":                               "",
	"PUT /sources/:name":                               "",
	"PATCH /sources/:name":                             "",
	"POST /sources/:name/test":                         "",
	"DELETE /sources/:name":                            "",
	"POST /keys":                                       "",
	"GET /keys":                                        "",
	"DELETE /keys/:id":                                 "",
	"GET /export":                                      "",
	"POST /restore":                                    "",
	"POST /queues/:queue/restore":                      "",
	"GET /metrics":                                     "read",
	"GET /openapi.json":                                anyone,
	"GET /health/live":                                 anyone,
	"GET /health/ready":                                anyone,
	"POST /leases/:token/ack":                          anyone,
	"POST /leases/:token/fail":                         anyone,
	"POST /leases/:token/requeue":                      anyone,
	"POST /leases/:token/dead":                         anyone,
	"POST /leases/:token/extend":                       anyone,
	"POST /leases/:token/follow":                       anyone,
	"GET /in/:name/:slug/*":                            anyone,
	"POST /in/:name/:slug/*":                           anyone,
	"PUT /in/:name/:slug/*":                            anyone,
	"PATCH /in/:name/:slug/*":                          anyone,
	"OPTIONS /in/:name/:slug/*":                        anyone,
	"DELETE /in/:name/:slug/*":                         anyone,
}

const anyone = "anyone"

type key struct{ ID, Token string }

func newKey(c *rig.Client, queues string, can ...string) key {
	return rig.As[key](c.Post("/keys", JSON{"name": "test", "queues": []string{queues}, "can": can}))
}

func TestEveryRouteAgainstEveryAbility(t *testing.T) {
	t.Parallel()
	for _, route := range append(api.New(api.Config{Budget: budget.New(0)}).Routes(),
		socket.NewServer(nil).Routes()...) {
		if _, ok := allowed[route.Method+" "+route.Path]; !ok {
			t.Errorf("%s %s has no row", route.Method, route.Path)
		}
	}

	gateway := rig.Start(t, rig.Embedded)
	abilities := []string{"publish", "consume", "subscribe", "read"}
	keys := map[string]key{}
	for _, ability := range abilities {
		keys[ability] = newKey(gateway.Client, "shop-*", ability)
	}
	revoked := newKey(gateway.Client, "*", abilities...)
	gateway.Delete("/keys/" + revoked.ID)

	parameter := regexp.MustCompile(`:\w+`)
	for route, who := range allowed {
		method, pattern, _ := strings.Cut(route, " ")
		check := func(caller, token, queue string, want int) {
			reply := gateway.WithToken(token).Do(method,
				parameter.ReplaceAllString(strings.Replace(pattern, ":queue", queue, 1), "x"), nil)
			got := reply.Status
			if got != http.StatusForbidden && !strings.Contains(string(reply.Body), "Bearer token") {
				got = 0 // it got past the door, whatever happened then
			}
			if got != want || strings.Contains(string(reply.Body), "Route '") {
				t.Errorf("%s by %s on %s: got %s, want %d", route, caller, queue, reply, want)
			}
		}
		unless := func(may bool, refusal int) int {
			if may || who == anyone {
				return 0
			}
			return refusal
		}

		check("the operator", rig.Token, "shop-1", 0)
		check("nobody", "", "shop-1", unless(false, 401))
		check("a revoked key", revoked.Token, "shop-1", unless(false, 401))
		for ability, key := range keys {
			may := slices.Contains(strings.Fields(who), ability)
			check(ability, key.Token, "shop-1", unless(may, 403))
			check(ability, key.Token, "my-shop-1", unless(may && !strings.Contains(pattern, ":queue"), 403))
		}
	}
}

func TestScopedKeys(t *testing.T) {
	scenes(t, map[string]func(*scene){
		"a key lists only its own queues": func(s *scene) {
			for _, name := range []string{".a/b", "Xa", ".", ".a.b"} {
				s.Put(s.path+strings.ReplaceAll(name, "/", "%2F"), nil)
			}
			reply := s.WithToken(newKey(s.Client, s.queue+".?*b", "publish").Token).Get("/queues")
			s.want(reply, 200, `.a/b"`, `.a.b"`, `!Xa"`, `!."`)
		},

		"a key manages only the targets that it made and reads no credential": func(s *scene) {
			s.target(JSON{"url": "/sesame", "headers": JSON{"x-key": "sesame"}}, rig.Accept)
			zap := s.WithToken(newKey(s.Client, s.queue, "subscribe", "read").Token)
			mine := JSON{"url": "http://127.0.0.2:9/sesame"}
			s.want(zap.Do("PUT", s.path+"/targets/hook", mine), 403)
			s.want(zap.Do("DELETE", s.path+"/targets/hook", nil), 403)
			s.want(zap.Do("POST", s.path+"/targets/hook/rotate", nil), 403)
			s.want(zap.Do("PUT", s.path+"/targets/zap", JSON{"url": "http://127.0.0.1:9/"}), 400, "must be public")
			s.want(zap.Put(s.path+"/targets/zap", mine), 201)
			s.want(zap.Get(s.path+"/targets"), 200, `"name":"hook"`, "!sesame", "!whsec_")

			s.Patch(s.path+"/targets/zap", JSON{"paused": true})
			s.want(zap.Do("PATCH", s.path+"/targets/zap", JSON{"concurrency": 2}), 200)
			s.Patch(s.path+"/targets/zap", JSON{"headers": JSON{"x-key": "the operator's"}})
			s.want(zap.Do("PATCH", s.path+"/targets/zap", JSON{"url": "http://127.0.0.2:9/mine"}), 403)
		},

		"revoking a key removes its targets": func(s *scene) {
			s.target(JSON{}, rig.Accept)
			key := newKey(s.Client, s.queue, "subscribe")
			s.WithToken(key.Token).Put(s.path+"/targets/zap", JSON{"url": "http://127.0.0.2:9/"})
			s.want(s.Get("/keys"), 200, key.ID, "!"+key.Token)
			s.Delete("/keys/" + key.ID)
			s.want(s.Get(s.path+"/targets"), 200, `"hook"`, `!"zap"`)
		},

		"a lease token is no key and a key no lease token": func(s *scene) {
			receiver := s.target(JSON{"ack": "later"}, rig.Accept)
			s.send("a")
			url := receiver.Next().LeaseURL
			s.want(s.WithToken(url[strings.LastIndex(url, "/")+1:]).Do("GET", "/queues", nil), 401)
			s.want(s.Do("POST", "/leases/"+newKey(s.Client, "*", "consume").Token+"/ack", nil), 401)
		},
	}, "ALLOW_NETS=127.0.0.2")
}
