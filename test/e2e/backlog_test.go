package e2e_test

import (
	"flag"
	"testing"
	"time"

	"sluice/test/rig"
)

var backlogSize = flag.Int("backlog", 10_000, "how many messages an urgent one is behind; a busy group has a tenth")

func TestAnUrgentMessageRunsNextBehindABacklog(t *testing.T) {
	rig.EachStore(t, func(t *testing.T, store rig.Store) {
		release := make(chan struct{})
		gateway, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Hold(release))
		gateway.PublishMany(queue, *backlogSize+1, order)
		gateway.Put(targetPath, rig.JSON{"url": receiver.URL, "concurrency": 1})
		receiver.Next()

		began := time.Now()
		gateway.Publish(queue, rig.JSON{"id": "urgent", "priority": 1, "data": 1})
		for _, want := range []string{"urgent", orderID(1)} {
			release <- struct{}{}
			push := receiver.Next()
			if push.MessageID != want {
				t.Fatalf("the next push is %s, want %s", push.MessageID, want)
			}
			t.Logf("%s came after %s, with %d waiting", want, push.At.Sub(began), gateway.Queue(queue).Ready)
		}
		close(release)
	})
}

func TestAGroupWaitsForAtMostOnePlaceBehindAnothersBacklog(t *testing.T) {
	const places = 5
	cases := []struct {
		name, quietQueue string
		perGroup         rig.JSON
		held, mayGoFirst int // of the busy group's messages
	}{
		{"the busy group has its allowance", queue, rig.JSON{"concurrency": 2}, 2, 0},
		{"it has its allowance in another queue", "other", rig.JSON{"concurrency": 2}, 2, 0},
		{"it has every place", queue, nil, places, 1},
		{"it has every place in another queue", "other", nil, places, 1},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			rig.EachStore(t, func(t *testing.T, store rig.Store) {
				release := make(chan struct{})
				defer close(release)
				gateway, receiver := rig.Start(t, store), rig.NewReceiver(t, rig.Hold(release))
				gateway.Put("/limits/api", rig.JSON{"concurrency": places, "perGroup": c.perGroup})
				gateway.PublishMany(queue, *backlogSize/10+c.held, func(i int) rig.JSON {
					return rig.JSON{"group": "busy", "data": i}
				})
				for _, name := range []string{queue, "other"} {
					gateway.Patch("/queues/"+name, rig.JSON{"limits": []string{"api"}})
					gateway.Put("/queues/"+name+"/targets/shop", rig.JSON{"url": receiver.URL, "concurrency": 10})
				}
				receiver.Take(c.held)

				gateway.Publish(c.quietQueue, rig.JSON{"id": "first", "group": "quiet", "data": 1})
				for ahead := 0; ahead <= c.mayGoFirst; ahead++ {
					if c.held == places {
						release <- struct{}{}
					}
					if receiver.Next().MessageID == "first" {
						t.Logf("%d went ahead of it, of %d waiting", ahead, *backlogSize/10)
						return
					}
				}
				t.Errorf("more than %d of the busy group's messages went first", c.mayGoFirst)
			})
		})
	}
}
