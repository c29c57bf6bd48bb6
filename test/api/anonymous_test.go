package api_test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/gofiber/fiber/v2"
	"github.com/golang-jwt/jwt/v5"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/queue/budget"
	"sluice/queue/scripts"
	"sluice/test/storetest"
	"sluice/web/api"
	"sluice/web/api/socket"
	"sluice/web/auth"
	"sluice/web/intake"
	"sluice/web/rsmq"
	"sluice/web/ui"
	"sluice/webhooks"
	"sluice/webhooks/source"
)

// A writeCounter counts the calls that take the embedded store's write lock.
type writeCounter struct {
	scripts.Store
	writes atomic.Int64
}

func (w *writeCounter) Run(ctx context.Context, calls []scripts.Call) {
	for _, call := range calls {
		if !call.ReadOnly {
			w.writes.Add(1)
		}
	}
	w.Store.Run(ctx, calls)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newAPI(t *testing.T, store scripts.Store) *api.API {
	t.Helper()
	broker, err := queue.Open(t.Context(), store, queue.Config{})
	must(t, err)
	cfg := api.Config{Broker: broker, Dispatcher: &dispatch.Dispatcher{}, Budget: budget.New(64 << 20)}
	cfg.Auth, err = auth.New(t.Context(), broker, auth.Config{Token: "the-token"})
	must(t, err)
	cfg.Leases, err = webhooks.NewLeaseSigner(t.Context(), broker)
	must(t, err)
	return api.New(cfg)
}

func TestARequestWithNoValidCredentialWritesNothing(t *testing.T) {
	t.Parallel()
	store := &writeCounter{Store: storetest.Embedded(t).Store}
	a := newAPI(t, store)
	stopBroker := storetest.Background(t, a.Broker.Run)
	sessions, err := ui.NewSessions(t.Context(), a.Broker, "the-token")
	must(t, err)
	routes := append(a.Routes(), socket.NewServer(a).Routes()...)
	app := intake.NewApp(a.HandleError)
	a.Mount(app, routes)
	must(t, ui.Mount(app, a, sessions))
	app.Use(a.NotFound)
	rest := &rsmq.Server{API: a}
	restApp := rest.App()

	// The source "x" exists, so that a request gets as far as its slug.
	must(t, a.Sources().Restore(t.Context(), source.Source{
		Name: "x", Slug: strings.Repeat("s", 32), Settings: source.Settings{Routes: []source.Route{{Queue: "q"}}},
	}))
	key, revoked, err := a.Auth.CreateKey(t.Context(), auth.Key{
		Name: "old", Queues: []string{"*"}, Can: []auth.Ability{auth.Publish, auth.Consume},
	})
	must(t, err)
	_, err = a.Auth.RevokeKey(t.Context(), key.ID)
	must(t, err)
	claims := jwt.RegisteredClaims{ID: key.ID, Issuer: "sluice", Subject: "x"}
	foreign, err := jwt.NewWithClaims(jwt.SigningMethodHS256, claims).SignedString([]byte("another store's key"))
	must(t, err)

	// Now only requests call the store. One that needed the broker's rounds would get 503.
	stopBroker()

	parameter := regexp.MustCompile(`:\w+`)
	for _, token := range []string{"", "wrong", revoked, foreign} {
		call := func(app *fiber.App, method, pattern, body string) {
			path := parameter.ReplaceAllString(strings.Replace(pattern, ":token", "x"+token, 1), "x")
			request := httptest.NewRequest(method, path, strings.NewReader(body))
			request.Header.Set("Authorization", "Bearer "+token)
			request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
			before := store.writes.Load()
			response, err := app.Test(request, 10_000)
			must(t, err)
			response.Body.Close()
			a.Sources().Flush(t.Context())
			if store.writes.Load() != before || response.StatusCode >= http.StatusInternalServerError {
				t.Errorf("%s %s with %q gave %d, after %d writes",
					method, pattern, token, response.StatusCode, store.writes.Load()-before)
			}
		}
		for _, route := range routes {
			call(app, route.Method, route.Path, `{"data":1}`)
		}
		for _, route := range rest.Routes() {
			call(restApp, route.Method, route.Path, `{"message":"m"}`)
		}
		call(app, http.MethodGet, "/nowhere", "")
		call(app, http.MethodGet, "/ui/", "")
		call(app, http.MethodGet, "/ui/sign-in?code="+token, "")
		call(app, http.MethodPost, "/ui/sign-in", "token="+token)
		call(app, http.MethodPost, "/ui/sign-in", "do=sign-out")
		call(app, http.MethodPost, "/ui/new-queue", "name=q")
	}
}
