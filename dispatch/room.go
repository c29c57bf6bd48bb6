package dispatch

import (
	"time"

	"sluice/queue"
	"sluice/queue/budget"
)

// minOpenPushes is what one gateway may have under way to a target whose cap is low. It binds
// when leases are settled while their requests are still open.
const minOpenPushes = 1000

// room says how many leases the pusher can take now. That is usually more than the cap, which
// the store enforces.
func (p *pusher) room() int {
	p.outOfRoom.Store(true) // first, so that a push which ends meanwhile sees it
	room := p.available()
	p.asked = room
	if room > 0 {
		p.outOfRoom.Store(false)
	} else if !p.watching.Swap(true) {
		time.AfterFunc(retryEvery, p.watchRoom)
	}
	return room
}

func (p *pusher) available() int {
	room := min(
		max(minOpenPushes, 2*p.endpoint.Concurrency)-p.open.Held(),
		p.open.Room(),
		// Many pushers may be told of the same room in one round, so each asks for only a part.
		max(1, p.open.Size()/8),
	)
	if p.hadLarge.Load() {
		room = min(room, p.unsent.Room()) // it binds where that is 0 or 1, as sizes are not known ahead
	}
	return max(0, room)
}

// watchRoom finds the room that other pushers have made. They do not announce it, as every
// push would then pay for that.
func (p *pusher) watchRoom() {
	<-p.subscribed
	if p.retired.Load() {
		return
	}
	if p.open.Room() == 0 && !p.warned.Swap(true) {
		p.logger.Warn("pushes wait for file descriptors; raise the limit (ulimit -n) to have more at once",
			"open", p.open.Held(), "descriptors", p.Budget.Descriptors)
	}
	if p.available() == 0 {
		time.AfterFunc(retryEvery, p.watchRoom)
		return
	}
	p.watching.Store(false)
	p.wakeIfOutOfRoom()
}

func (p *pusher) wakeIfOutOfRoom() {
	if p.outOfRoom.Swap(false) {
		p.subscription.Wake()
	}
}

// countedBytes is what a lease takes of the budget until it is sent.
func countedBytes(lease *queue.Lease) int {
	if lease.Size <= budget.Free {
		return 0
	}
	return lease.Size
}

// admit takes a connection and memory for a push. It reports false if other pushers have
// taken the room since this one asked, or if the payload turns out not to fit.
func (p *pusher) admit(bytes int) bool {
	hasConnection := p.open.Left() > 0 || p.open.Room() > 0
	if !hasConnection || (bytes > 0 && p.unsent.AtCeiling()) {
		return false
	}
	p.open.Add(1)
	if bytes > 0 {
		p.unsent.Add(bytes)
	}
	return true
}

// release gives back to an account what admit took.
func (p *pusher) release(account *budget.Account, amount int) {
	account.Add(-amount)
	p.wakeIfOutOfRoom()
}
