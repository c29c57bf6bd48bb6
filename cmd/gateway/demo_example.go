package main

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"sluice/dispatch"
	"sluice/queue"
	"sluice/webhooks/source"
)

// An example is a small shop's queues, with one of each kind of trouble. The stuck queue
// can really be fixed, by following its advice.
type example struct {
	*gateway
	receiver string // the base URL of every target
	source   string // the URL at which payments arrive
}

var exampleQueues = []struct {
	name, target, path string
	concurrency        int
	settings           func(*queue.Settings)
}{
	{demoQueue, "", "", 0, func(*queue.Settings) {}}, // it has its target from the burst
	{"crm-sync", "n8n", "/webhook-test/crm-sync", 2, func(*queue.Settings) {}},
	{"invoices", "render-pdf", "/webhook/invoices", 2, func(s *queue.Settings) {
		s.Retry.MaxAttempts, s.Retry.BaseMs = 3, 500
	}},
	{"emails", "mailer", "/webhook/emails", 8, func(s *queue.Settings) { s.Rate = &queue.Rate{Limit: 4, PerMs: 1000} }},
	{"payments", "ledger", "/webhook/payments", 1, func(*queue.Settings) {}},
	{"reports", "build-report", "/webhook/reports", 1, func(*queue.Settings) {}},
	{"reminders", "mailer", "/webhook/reminders", 1, func(s *queue.Settings) { s.DelayMs = time.Hour.Milliseconds() }},
}

func exampleReceiver() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("/webhook/", func(http.ResponseWriter, *http.Request) {
		time.Sleep(150*time.Millisecond + rand.N(500*time.Millisecond))
	})
	mux.HandleFunc("/webhook-test/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"code":404,"message":"The requested webhook is not registered."}`, http.StatusNotFound)
	})
	mux.HandleFunc("/webhook/invoices", func(w http.ResponseWriter, r *http.Request) {
		var envelope struct {
			Data struct {
				Currency string `json:"currency"`
			} `json:"data"`
		}
		if json.UnmarshalRead(r.Body, &envelope) != nil || envelope.Data.Currency == "" {
			http.Error(w, `{"message":"An invoice needs a currency."}`, http.StatusUnprocessableEntity)
		}
	})
	return mux
}

// startExample sets the example up, with its first messages.
func startExample(ctx context.Context, g *gateway) (*example, error) {
	server := httptest.NewServer(exampleReceiver())
	context.AfterFunc(ctx, server.Close)
	e := &example{gateway: g, receiver: server.URL}

	for _, q := range exampleQueues {
		_, _, err := g.Broker.Queues.Configure(ctx, q.name, func(s *queue.Settings) error {
			q.settings(s)
			return nil
		})
		if err == nil && q.target != "" {
			target := dispatch.DefaultSettings()
			target.URL, target.Concurrency = e.receiver+q.path, q.concurrency
			_, _, err = g.Dispatcher.Put(ctx, q.name, q.target, dispatch.Editor{Origin: g.url}, target)
		}
		if err != nil {
			return nil, err
		}
	}

	source, _, err := g.Sources().Save(ctx, "checkout", source.Settings{
		Routes: []source.Route{{Queue: "payments", When: `body.type == "payment.succeeded"`}}, ID: "body.id",
		Key: "body.customer",
	}, g.url)
	if err != nil {
		return nil, err
	}
	e.source = source.URL("")
	_, _, err = g.Broker.Schedules.Save(ctx, "reports", queue.Schedule{
		Name: "sales", Timing: queue.Timing{Every: "PT30S"}, Data: `{"report":"sales"}`,
	})

	// The trouble is there from the start, and does not wait for chance.
	for n := range 3 {
		customer := fmt.Sprint("c-", 7+n)
		err = cmp.Or(err,
			e.publish(ctx, "invoices", fmt.Sprint("invoice-", 1001+n), `{"customer":%q,"total":%d}`,
				customer, 120+35*n),
			e.publish(ctx, "crm-sync", fmt.Sprint("contact-", 1001+n), `{"customer":%q,"stage":"won"}`, customer))
		e.pay(ctx, 1000+n, customer)
	}
	return e, err
}

func (e *example) publish(ctx context.Context, queueName, id, format string, args ...any) error {
	_, err := e.Broker.Messages.Publish(ctx, queueName, queue.Draft{
		ID: id, Payload: queue.Payload{Bytes: fmt.Sprintf(format, args...)},
	})
	return err
}

// run keeps messages coming until ctx ends. Whatever the person does to the queues
// meanwhile may get a message refused, which is no reason to stop.
func (e *example) run(ctx context.Context) {
	const step = 100 * time.Millisecond
	chance := func(perSecond float64) bool { return rand.Float64() < perSecond*step.Seconds() }
	ticks := time.Tick(step)
	for n := 2000; ctx.Err() == nil; n++ {
		<-ticks
		load := 1 + math.Sin(float64(n)/250)*0.6
		customer := fmt.Sprint("c-", rand.N(40))
		if chance(5 * load) {
			_ = e.publish(ctx, demoQueue, fmt.Sprint("order-", n), `{"customer":%q,"total":%d}`,
				customer, 10+rand.N(200))
		}
		if chance(1.5 * load) {
			_ = e.publish(ctx, "invoices", fmt.Sprint("invoice-", n), `{"customer":%q,"total":%d,"currency":"EUR"}`,
				customer, 10+rand.N(200))
		}
		if chance(0.4) {
			_ = e.publish(ctx, "crm-sync", fmt.Sprint("contact-", n), `{"customer":%q,"stage":"won"}`, customer)
		}
		if chance(0.1) {
			_ = e.publish(ctx, "reminders", fmt.Sprint("reminder-", n), `{"customer":%q}`, customer)
		}
		if chance(1) {
			e.pay(ctx, n, customer)
		}
		for i := 0; n%500 == 0 && i < 150; i++ { // a mailing, which the rate limit spreads out
			_ = e.publish(ctx, "emails", fmt.Sprint("mail-", n+i), `{"to":"c-%d@example.com","template":"offer"}`, i)
		}
	}
}

// pay calls the source as a provider would, now and then with an event that no route takes.
func (e *example) pay(ctx context.Context, n int, customer string) {
	kind := "payment.succeeded"
	if n%5 == 0 {
		kind = "payment.pending"
	}
	event := fmt.Sprintf(`{"id":"evt_%d","type":%q,"customer":%q}`, n, kind, customer)
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.source, strings.NewReader(event))
	if err != nil {
		return
	}
	request.Header.Set("Content-Type", "application/json")
	if response, err := http.DefaultClient.Do(request); err == nil {
		response.Body.Close()
	}
}
