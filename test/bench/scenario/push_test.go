package scenario

import (
	"testing"
	"time"

	"sluice/test/bench/load"
)

func TestSlotsThatRestAFifthOfTheTimeAreFourFifthsBusy(t *testing.T) {
	var trips []load.Trip
	for slot := range time.Duration(2) {
		for turn := range time.Duration(1000) {
			arrived := 50*turn + 25*slot
			trips = append(trips, load.Trip{Arrived: arrived, Answered: arrived + 40})
		}
	}
	share := busyShare(trips, 2)
	if share < 0.799 || share > 0.801 {
		t.Fatalf("got %v", share)
	}
}
