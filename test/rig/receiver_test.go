package rig_test

import (
	"net/http"
	"sync"
	"testing"

	"sluice/test/rig"
)

// Every test of a cap trusts Peak, so it must be able to see an overlap, and only a real one.
func TestAReceiverCountsPushesThatOverlap(t *testing.T) {
	release := make(chan struct{})
	receiver := rig.NewReceiver(t, rig.Hold(release))
	sender := rig.NewClient(t, receiver.URL)

	var overlapping sync.WaitGroup
	for range 3 {
		overlapping.Go(func() {
			if _, err := sender.Try(http.MethodPost, "/", nil); err != nil {
				t.Error(err)
			}
		})
	}
	receiver.Take(3)
	close(release)
	overlapping.Wait()
	sender.Post("/", rig.JSON{"messageId": "alone"})

	id, peak := receiver.Next().MessageID, receiver.Peak()
	if id != "alone" || peak != 3 {
		t.Fatalf("the fourth push is %q and the peak %d, want alone and 3", id, peak)
	}
}
