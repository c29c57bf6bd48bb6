package faults_test

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"sluice/test/rig"
)

const (
	publishersPerQueue = 2
	// slowPace is the time between a publisher's messages when it has no quota to reach.
	slowPace = 100 * time.Millisecond
	aDayMs   = 24 * 3600 * 1000
)

// fillerPrefix begins the id of a message that only makes work for the store, and is never due.
const fillerPrefix = "filler-"

// A messageKind says what is meant to become of a message.
type messageKind int

const (
	ordinary  messageKind = iota
	flaky                 // its first attempt fails
	slow                  // its delivery takes a while, so that others could overtake it
	rejected              // its consumer declares it dead
	postponed             // it is not due until the run is long over
)

func kindOf(serial int) messageKind {
	switch {
	case serial%503 == 502:
		return postponed
	case serial%499 == 498:
		return rejected
	case serial%101 == 100:
		return flaky
	case serial%97 == 96:
		return slow
	}
	return ordinary
}

// dataOf has spacing and digits that would not survive being decoded.
func dataOf(serial int) string {
	return `{"serial": ` + strconv.Itoa(serial) + `, "total": 1.10, "note": "` + strings.Repeat("é", serial%128) + `"}`
}

// publish sends one batch after another, so that the order within its own keys is known.
// It keeps a small backlog up to the quota, and otherwise sends a few messages, for faults to strike.
func (r *trial) publish(ctx context.Context, w *workload, publisher int) {
	random := rand.New(rand.NewPCG(*seed, uint64(publisher)))
	var last time.Time
	refused, pace := false, slowPace
	if w.isLimited() {
		pace *= time.Duration(len(limitedWorkloads)) // they share their few places
	}
	for ctx.Err() == nil {
		_, accepted := r.ledger.totals()
		size := w.batch
		isBehind := r.ledger.progressOf(w).backlog > 5*w.batch
		if refused || accepted >= int(r.quota.Load()) || isBehind {
			// On a busy machine even the slow pace is more than a group's two places can carry.
			if time.Since(last) < pace || (isBehind && w.isLimited()) {
				time.Sleep(slowPace / 20)
				continue
			}
			size = 1
		}
		keys := make([]string, size)
		for i := range keys {
			if w.keys > 0 {
				keys[i] = fmt.Sprint(w.queue, "-", publisher, "-", random.IntN(w.keys))
			}
		}
		last = time.Now()
		refused = !r.publishBatch(r.balance(), w, keys)
	}
}

func anyOf[T any](choices ...T) T { return choices[rand.IntN(len(choices))] }

// publishBatch sends a new message for each key, and then any filler, which the ledger does not follow.
// It never repeats a message, so every duplicate in the ledger is Sluice's own.
func (r *trial) publishBatch(gateway *rig.Gateway, w *workload, keys []string, filler ...string) (accepted bool) {
	first := r.ledger.send(w, keys)
	messages := make([]string, len(keys))
	for i, key := range keys {
		serial, delayMs := first+i, 0
		if kindOf(serial) == postponed {
			delayMs = aDayMs
		}
		messages[i] = fmt.Sprintf(`{"id":"%d","key":%q,"delayMs":%d,%s"data":%s}`,
			serial, key, delayMs, w.optionsOf(serial), dataOf(serial))
	}
	body := `{"messages":[` + strings.Join(slices.Concat(messages, filler), ",") + `]}`
	reply, err := gateway.Try(http.MethodPost, w.path()+"/batch", body)
	if err != nil || reply.Status == http.StatusServiceUnavailable {
		return false
	}
	var answer struct{ Results []struct{ Status int } }
	if json.Unmarshal(reply.Body, &answer) != nil || len(answer.Results) != len(keys)+len(filler) {
		r.ledger.violate(wrongAnswer, "%s", reply)
		return false
	}
	for i, result := range answer.Results[:len(keys)] {
		accepted = result.Status == http.StatusCreated
		if accepted {
			r.ledger.accept(first + i)
		} else if result.Status != http.StatusServiceUnavailable {
			r.ledger.violate(wrongAnswer, "message %d got %d", first+i, result.Status)
		}
	}
	return accepted
}
