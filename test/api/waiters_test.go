package api_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"sluice/test/rig"
)

func quotesOn(t *testing.T, gateway *rig.Gateway) *scene {
	return &scene{Client: gateway.Client, t: t, queue: "quotes", path: "/queues/quotes"}
}

// metric reads one that has no labels.
func (s *scene) metric(name string) float64 {
	s.t.Helper()
	line := regexp.MustCompile(`(?m)^` + name + ` (\S+)$`).FindSubmatch(s.Get("/metrics").Body)
	if line == nil {
		s.t.Fatalf("there is no metric %s", name)
	}
	value, err := strconv.ParseFloat(string(line[1]), 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return value
}

func (s *scene) awaitWaiters(count int) {
	s.t.Helper()
	rig.Await(s.t, fmt.Sprint(count, " waiting callers"), func() (float64, bool) {
		waiting := s.metric("sluice_waiting_callers")
		return waiting, int(waiting) == count
	})
}

func TestACallerOnOneGatewayGetsAResultThatAnotherSettled(t *testing.T) {
	t.Parallel()
	gateway := rig.Start(t, rig.Redis)
	here, there := quotesOn(t, gateway), quotesOn(t, gateway.Peer())
	const callers = 20
	var published, fetched [callers]func() rig.Reply
	for i := range callers {
		published[i] = here.ask(JSON{"id": fmt.Sprint(i), "data": i})
	}
	there.AwaitQueue(there.queue, "the messages", func(q rig.Queue) bool { return q.Ready == callers })
	for i := range callers {
		fetched[i] = here.begin("GET", fmt.Sprint("/messages/", i, "/result", longWait), nil)
	}
	here.awaitWaiters(2 * callers)

	for _, lease := range there.pull(callers, 0) {
		there.Post(there.path+"/messages/"+lease.ID+"/ack", JSON{"result": "for " + lease.ID})
	}
	for i := range callers {
		want := fmt.Sprintf(`"data":"for %d"`, i)
		here.want(published[i](), 201, want)
		here.want(fetched[i](), 200, want)
	}
	here.awaitWaiters(0)
}

func TestAStoppingGatewayAnswersItsWaitingCallers(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		gateway := rig.Start(t, store, "SHUTDOWN_GRACE_MS=600000")
		s, release := quotesOn(t, gateway), make(chan struct{})
		receiver := s.target(JSON{}, func(push rig.Push) rig.Answer {
			push.HoldUntil(release)
			return rig.Answer{Body: "in time"}
		})
		running := s.ask(JSON{"data": 1})
		receiver.Next()
		queued := s.ask(JSON{"id": "queued", "data": 2})
		s.AwaitQueue(s.queue, "the message", func(q rig.Queue) bool { return q.Ready == 1 })
		fetched := s.begin("GET", "/messages/queued/result"+longWait, nil)
		s.awaitWaiters(3)

		gateway.BeginShutdown()
		late := s.begin("POST", "/messages"+longWait, JSON{"data": 3})
		s.awaitWaiters(4)
		close(release)
		s.want(running(), 201, `"state":"done"`, `"data":"in time"`)
		s.want(queued(), 201, `"id":"queued"`, `"result":null`)
		s.want(late(), 201, `"result":null`)
		s.want(fetched(), 200, `{"result":null}`)
		gateway.AwaitExit()

		gateway.Restart()
		s.want(s.Get(s.path+"/messages/queued/result"+longWait), 200, `"data":"in time"`)

		idle := s.ask(JSON{"data": 4, "delayMs": 600_000})
		s.awaitWaiters(1)
		gateway.Signal(syscall.SIGTERM)
		s.want(idle(), 201, `"result":null`)
		gateway.AwaitExit()
	})
}

// crowd has callers publish a body and wait, until the function that it gives makes them hang up.
func (s *scene) crowd(callers int, body string) (leave func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	url := s.URL + s.path + "/messages" + longWait
	var calls sync.WaitGroup
	for range callers {
		calls.Go(func() {
			request, _ := http.NewRequestWithContext(ctx, http.MethodPost, url, strings.NewReader(body))
			request.Header.Set("Authorization", "Bearer "+s.Token)
			if response, err := http.DefaultClient.Do(request); err == nil {
				s.t.Errorf("a caller got %s before it left", response.Status)
				_ = response.Body.Close()
			}
		})
	}
	s.awaitWaiters(callers)
	return func() {
		cancel()
		calls.Wait()
	}
}

func TestWaitingCallersAreBoundedAndOneWhoLeavesHoldsNothing(t *testing.T) {
	t.Parallel()
	// These descriptors allow 448 connections, half of which may wait.
	const callers, rounds, bodyBytes = 224, 2, 400 << 10
	gateway := rig.StartProgram(t, []string{"sh", "-c", `ulimit -n 1024 && exec "$0"`, rig.Binary(t)}, rig.Redis)
	s := quotesOn(t, gateway)
	s.Publish(s.queue, JSON{"id": "plain", "data": 1})
	goroutines := s.metric("go_goroutines")

	// The padding makes the bodies more than a gateway reads at once, and adds nothing to the store.
	body := `{"data":1}` + strings.Repeat(" ", bodyBytes)
	for round := 1; round <= rounds; round++ {
		leave := s.crowd(callers, body)
		stored := 1 + round*callers
		s.AwaitQueue(s.queue, "every message", func(q rig.Queue) bool { return q.Ready == stored })

		refusal := s.Do("POST", s.path+"/messages"+longWait, JSON{"id": "refused", "data": 1})
		s.want(refusal, 503, "224 callers waiting", "Nothing was stored")
		s.wantIn(refusal.Header.Get("Retry-After"), "1")
		s.want(s.Do("GET", s.path+"/messages/refused", nil), 404)
		s.want(s.Post(s.beside("other").path+"/consume", JSON{"waitMs": 1}), 200)

		leave()
		s.awaitWaiters(0)
		s.want(s.Get(s.path), 200, fmt.Sprintf(`"ready":%d,`, stored))
	}
	rig.Await(t, "the callers' goroutines to end", func() (float64, bool) {
		now := s.metric("go_goroutines")
		return now, now < goroutines+callers/4
	})
}
