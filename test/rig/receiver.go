package rig

import (
	"cmp"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"sluice/test/rig/child"
)

// Push is one request that a receiver got.
type Push struct {
	Envelope // zero if the body is not one
	At       time.Time
	Method   string
	URI      string
	Header   http.Header
	Body     []byte

	abandoned <-chan struct{}
}

type Envelope struct {
	Queue, MessageID, ConsumerID, Key, LeaseURL string
	Data                                        json.RawMessage
	DeliveryCount                               int
	Redelivered                                 bool
}

// HoldUntil blocks until release yields or is closed, or the gateway hangs up.
func (p Push) HoldUntil(release <-chan struct{}) {
	select {
	case <-release:
	case <-p.abandoned:
	}
}

// Answer is a receiver's response. The zero value is an empty 200.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Script decides the answer to a push. Calls overlap as the pushes do.
type Script func(Push) Answer

// Accept answers 200 at once.
func Accept(Push) Answer { return Answer{} }

// Hold answers 200 once release yields or is closed. With nil it never answers.
func Hold(release <-chan struct{}) Script {
	return func(p Push) Answer {
		p.HoldUntil(release)
		return Answer{}
	}
}

// Receiver is a webhook endpoint that records what it gets.
type Receiver struct {
	URL string

	t       testing.TB
	script  Script
	arrived chan struct{}

	mu         sync.Mutex
	pushes     []Push
	returned   int
	open, peak int
}

func NewReceiver(t testing.TB, script Script) *Receiver {
	r := &Receiver{t: t, script: script, arrived: make(chan struct{}, 1)}
	server := httptest.NewServer(http.HandlerFunc(r.serve))
	t.Cleanup(func() {
		// Server.Close would wait for held pushes; this hangs up on them.
		_ = server.Config.Close()
		server.Close()
	})
	r.URL = server.URL
	return r
}

func (r *Receiver) serve(w http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // the sender died mid-push, so nothing was delivered
	}
	push := Push{
		At: time.Now(), Method: request.Method, URI: request.RequestURI, Header: request.Header, Body: body,
		abandoned: request.Context().Done(),
	}
	_ = json.Unmarshal(body, &push.Envelope) // a raw push has none

	r.begin(push)
	answer := r.script(push)
	r.end() // before answering, or the next push could seem to overlap this one

	maps.Copy(w.Header(), answer.Header)
	w.WriteHeader(cmp.Or(answer.Status, http.StatusOK))
	_, _ = io.WriteString(w, answer.Body) // the gateway may have hung up
}

func (r *Receiver) begin(push Push) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.pushes = append(r.pushes, push)
	r.open++
	r.peak = max(r.peak, r.open)
	select {
	case r.arrived <- struct{}{}:
	default:
	}
}

func (r *Receiver) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
}

// Next waits for the earliest push that it has not returned yet. The push may still be unanswered.
func (r *Receiver) Next() Push {
	r.t.Helper()
	deadline := time.After(child.Patience)
	for {
		if push, ok := r.shift(); ok {
			return push
		}
		select {
		case <-r.arrived:
		case <-deadline:
			r.t.Fatalf("waited %s for push number %d", child.Patience, len(r.Pushes())+1)
		}
	}
}

func (r *Receiver) shift() (Push, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.returned == len(r.pushes) {
		return Push{}, false
	}
	r.returned++
	return r.pushes[r.returned-1], true
}

// Take waits for the next n pushes.
func (r *Receiver) Take(n int) []Push {
	r.t.Helper()
	pushes := make([]Push, n)
	for i := range pushes {
		pushes[i] = r.Next()
	}
	return pushes
}

// Pushes is every push so far, in order of arrival.
func (r *Receiver) Pushes() []Push {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.pushes)
}

// Peak is the most pushes that were ever unanswered at once.
func (r *Receiver) Peak() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.peak
}
