package faults_test

import (
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"sluice/test/rig"
)

const (
	// The operators go on for this long, and until each has done its task this many times.
	managementLength = 2 * time.Second
	managementRounds = 5
	// sideQueue is outside the ledger, so that it can be purged and deleted while it is busy.
	sideQueue = "/queues/side"
)

var management = fault{"queues are managed during delivery", 3, afterOutage, (*trial).manage}

// An operator repeats one task, beside the others.
type operator struct {
	task  func(o *operations, round int)
	pause time.Duration
}

var operators = []operator{
	{(*operations).listAndSearch, 10 * time.Millisecond},
	{(*operations).upsertPostponed, 50 * time.Millisecond},
	{(*operations).editSettingsAndTargets, 50 * time.Millisecond},
	{(*operations).pauseAndResume, 50 * time.Millisecond},
	{(*operations).upsertOnTheSide, 0},
	{(*operations).upsertOnTheSide, 0},
	{(*operations).listOnTheSide, 0},
	{(*operations).listOnTheSide, 0},
	{(*operations).purgeOrDeleteOnTheSide, 100 * time.Millisecond},
}

// operations are the operators' tasks. They report to the ledger, as they are not on the test's goroutine.
type operations struct {
	*trial
	sideReceiverURL string
}

func (r *trial) manage() {
	// Each error page is kept in its message's attempt log, so records grow past 4 KiB as they are retried.
	failing := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
		_, _ = io.WriteString(w, strings.Repeat("e", 1024)) // the gateway may have hung up
	}))
	defer failing.Close()
	o := &operations{trial: r, sideReceiverURL: failing.URL}

	longEnough := time.After(managementLength)
	var working, begun sync.WaitGroup
	begun.Add(len(operators))
	enough := make(chan struct{})
	for _, operator := range operators {
		working.Go(func() {
			for round := 1; ; round++ {
				operator.task(o, round)
				if round == managementRounds {
					begun.Done()
				}
				select {
				case <-enough:
					return
				case <-time.After(operator.pause):
				}
			}
		})
	}
	begun.Wait()
	<-longEnough
	close(enough)
	working.Wait()
	o.do(http.MethodDelete, sideQueue, nil, http.StatusNotFound)
}

// do repeats a request that gets 503. Any other answer must be a 2xx or one of the allowed statuses.
func (o *operations) do(method, path string, body any, allowed ...int) rig.Reply {
	for {
		reply, err := o.balance().Try(method, path, body)
		if reply.Status == http.StatusServiceUnavailable && sleep(o.Context(), retryPause) {
			continue
		}
		if err != nil || !reply.OK() && !slices.Contains(allowed, reply.Status) {
			o.ledger.violate(wrongAnswer, "%s %s: %s (%v)", method, path, reply, err)
		}
		return reply
	}
}

func (o *operations) firstPage(w *workload, query string) map[int]rig.Message {
	var listed page
	_ = json.Unmarshal(o.do(http.MethodGet, w.path()+"/messages?"+query, nil).Body, &listed) // do has judged the reply
	return o.bySerial(listed)
}

func (o *operations) listAndSearch(int) {
	w := anyOf(o.workloads...)
	o.firstPage(w, "state="+anyOf("ready", "delayed", "unacked", "dead", "done"))
	o.firstPage(w, "limit=20&q="+anyOf("SERIAL", "absent"))
}

// upsertPostponed writes a message again as it was, so the ledger expects of it what it did before.
func (o *operations) upsertPostponed(int) {
	for _, w := range o.workloads {
		for serial := range o.firstPage(w, "state=delayed&limit=5") {
			if kindOf(serial) == postponed {
				message := fmt.Sprintf(`{"id":"%d","upsert":true,"delayMs":%d,"data":%s}`,
					serial, aDayMs, dataOf(serial))
				o.do(http.MethodPost, w.path()+"/messages", message)
			}
		}
	}
}

func (o *operations) editSettingsAndTargets(round int) {
	w := o.workloads[round%len(o.workloads)]
	o.do(http.MethodPatch, w.path(), rig.JSON{"history": rig.JSON{"count": anyOf(0, 10, 1000)}})
	o.do(http.MethodPatch, w.path(), rig.JSON{"history": nil, "retry": rig.JSON{"baseMs": anyOf(5, 10)}})
	if w.transport == byPush {
		o.do(http.MethodPatch, w.targetPath(), rig.JSON{"headers": rig.JSON{"X-Edit": fmt.Sprint(round)}})
	}
}

func (o *operations) pauseAndResume(round int) {
	w := o.workloads[round%len(o.workloads)]
	paths := []string{w.path()}
	if w.transport == byPush {
		paths = append(paths, w.targetPath())
	}
	for _, path := range paths {
		o.do(http.MethodPatch, path, rig.JSON{"paused": true})
		o.do(http.MethodPatch, path, rig.JSON{"paused": false})
	}
}

// upsertOnTheSide writes values on both sides of 4 KiB, which is a page of the embedded store.
func (o *operations) upsertOnTheSide(int) {
	message := rig.JSON{"id": fmt.Sprint(rand.IntN(40)), "upsert": true, "data": strings.Repeat("x", anyOf(100, 8000))}
	o.do(http.MethodPost, sideQueue+"/messages", message, http.StatusConflict) // if it is being pushed
}

func (o *operations) listOnTheSide(int) {
	o.do(http.MethodGet, sideQueue+"/messages?state="+anyOf("ready", "delayed"), nil, http.StatusNotFound)
}

func (o *operations) purgeOrDeleteOnTheSide(round int) {
	if round%3 == 0 {
		o.do(http.MethodPost, sideQueue+"/purge", nil, http.StatusNotFound)
		return
	}
	o.do(http.MethodDelete, sideQueue, nil, http.StatusNotFound)
	o.do(http.MethodPatch, sideQueue, rig.JSON{"retry": rig.JSON{"strategy": "fixed", "baseMs": 1}})
	o.do(http.MethodPut, sideQueue+"/targets/failing", rig.JSON{"url": o.sideReceiverURL, "concurrency": 4})
}
