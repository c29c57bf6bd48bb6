package budget

import (
	"errors"
	"testing"
	"testing/synctest"
)

func TestAReservationLargerThanItsShareGetsItsTurnAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := NewShare(10 * mib)
		first := share.TryReserve(mib)
		granted := make(chan *Reservation)
		go func() {
			huge, _ := share.Reserve(100 * mib)
			granted <- huge
		}()
		synctest.Wait()
		if share.TryReserve(mib) != nil {
			t.Error("a later reservation went first")
		}
		if share.TryReserve(40<<10) == nil {
			t.Error("a small reservation had to wait")
		}
		first.Release()
		if <-granted == nil {
			t.Error("the large reservation was refused")
		}
		if _, err := share.Reserve(mib); !errors.Is(err, ErrNoRoom) {
			t.Errorf("a full share gave %v", err)
		}
	})
}

func TestAccountsThatNeverGiveBackLeaveRoomForAnother(t *testing.T) {
	share := NewFairShare(300, 400)
	for range 50 {
		stuck := share.NewAccount()
		for stuck.Room() > 0 {
			stuck.Add(stuck.Room())
		}
	}
	if share.NewAccount().Room() == 0 {
		t.Error("no room is left")
	}
}

func TestConnectionsLeaveDescriptorsForTheStore(t *testing.T) {
	for _, descriptors := range []int{64, 256, 1024, 20_000, enoughDescriptors} {
		c := divide(descriptors)
		used := c.Inbound + c.OpenPushes.ceiling
		for c.IdlePushes.TryAcquire(1) {
			used++
		}
		if used > descriptors-32 {
			t.Errorf("connections may take %d of %d descriptors", used, descriptors)
		}
	}
}
