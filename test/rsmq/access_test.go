package rsmq_test

import (
	"encoding/base64"
	"net/http"
	"slices"
	"strings"
	"testing"

	"sluice/test/rig"
	"sluice/web/rsmq"
)

// allowed names the abilities that open each route. The API token opens them all.
var allowed = map[string]string{
	"GET /queues":                 "publish consume subscribe read",
	"POST /queues/:qname":         "publish consume subscribe",
	"GET /queues/:qname":          "read",
	"PUT /queues/:qname":          "",
	"DELETE /queues/:qname":       "",
	"POST /messages/:qname":       "publish",
	"GET /messages/:qname":        "consume",
	"POST /messages/:qname/pop":   "consume",
	"PUT /messages/:qname/:id":    "consume",
	"DELETE /messages/:qname/:id": "consume",
}

func newKey(gateway *rig.Gateway, ability string) (key struct{ ID, Token string }) {
	return rig.As[struct{ ID, Token string }](gateway.Post("/keys", rig.JSON{
		"name": ability, "queues": []string{"shop-*"}, "can": []string{ability},
	}))
}

func TestEveryRouteChecksTheAbilityAndTheQueue(t *testing.T) {
	t.Parallel()
	gateway, rest := start(t, rig.Embedded)
	tokens := map[string]string{}
	for _, ability := range []string{"publish", "consume", "subscribe", "read"} {
		tokens[ability] = newKey(gateway, ability).Token
	}

	for _, route := range new(rsmq.Server).Routes() {
		name := route.Method + " " + route.Path
		t.Run(name, func(t *testing.T) {
			abilities, listed := allowed[name]
			if !listed {
				t.Fatal("this route has no row in the table")
			}
			// check expects a refusal with that status, or with 0 none.
			check := func(who, token, queue string, want int) {
				path := strings.NewReplacer(":qname", queue, ":id", strangerID).Replace(route.Path)
				reply := rest.In(t).WithToken(token).Do(route.Method, path, nil)
				got := reply.Status
				if got == http.StatusOK || got == http.StatusInternalServerError {
					got = 0
				}
				if got != want {
					t.Errorf("%s on %s got %s", who, queue, reply)
				}
			}
			check("nobody", "", "shop-a", http.StatusUnauthorized)
			check("a wrong token", rig.Token+"x", "shop-a", http.StatusUnauthorized)
			check("the operator", rig.Token, "bank", 0)
			for ability, token := range tokens {
				want := http.StatusForbidden
				if slices.Contains(strings.Fields(abilities), ability) {
					want = 0
				}
				check(ability, token, "shop-a", want)
				if strings.Contains(route.Path, ":qname") {
					check(ability, token, "bank", http.StatusForbidden)
				}
			}
		})
	}
}

func TestAScopedKey(t *testing.T) {
	t.Parallel()
	gateway, rest := start(t, rig.Embedded)
	key := newKey(gateway, "publish")
	scoped := rest.WithToken(key.Token)
	rest.Post("/queues/bank", nil)
	scoped.Post("/queues/shop-a", nil)

	if reply := scoped.Do("POST", "/queues/shop-b", rig.JSON{"delay": 900}); reply.Status != http.StatusForbidden {
		t.Errorf("it chose a queue's settings: %s", reply)
	}
	if reply := scoped.Get("/queues"); string(reply.Body) != `{"queues":["shop-a"]}` {
		t.Errorf("it listed %s", reply)
	}
	gateway.Delete("/keys/" + key.ID)
	if reply := scoped.Do("GET", "/queues", nil); reply.Status != http.StatusUnauthorized {
		t.Errorf("once revoked, it got %s", reply)
	}
}

func TestTheTokenMayComeAsBasicCredentials(t *testing.T) {
	t.Parallel()
	_, rest := start(t, rig.Embedded)
	for credentials, want := range map[string]int{
		"anyone:" + rig.Token: 200, ":" + rig.Token: 200, rig.Token + ":": 200, "anyone:wrong": 401,
		rig.Token + ":wrong": 401, ":": 401,
	} {
		client := rest.WithToken("")
		client.Header.Set("Authorization", "basic "+base64.StdEncoding.EncodeToString([]byte(credentials)))
		if reply := client.Do("GET", "/queues", nil); reply.Status != want {
			t.Errorf("%q got %s", credentials, reply)
		}
	}
}

func TestAnonymousOpensTheseRoutesAndNoOthers(t *testing.T) {
	t.Parallel()
	gateway, rest := start(t, rig.Embedded, "RSMQ_ANONYMOUS=true")
	anyone := rest.WithToken("")
	if reply := anyone.Get("/queues"); string(reply.Body) != `{"queues":[]}` {
		t.Errorf("got %s", reply)
	}
	if reply := anyone.Do("GET", "/keys", nil); reply.Status != http.StatusNotFound {
		t.Errorf("the API's routes are on this port: %s", reply)
	}
	if reply := gateway.WithToken("").Do("GET", "/queues", nil); reply.Status != http.StatusUnauthorized {
		t.Errorf("the API answered %s", reply)
	}
}
