package queue_test

import (
	"cmp"
	"slices"

	"sluice/queue"
)

// The model is the queue's contract with no concern for speed: one slice, scanned for
// every question. Its results are error kinds and message ids.
type model struct {
	settings queue.Settings
	now      int64
	ticket   int // orders everything that happens
	messages []*modelMessage
	ackedAt  map[string]int64
	leasedAt []int64

	limit   modelLimit // it applies while the settings name it
	turns   map[lineup]int
	results map[string]queue.State
	jobs    map[string]*modelJob
	reports []string
}

func newModel(settings queue.Settings, now int64) *model {
	return &model{
		settings: settings, now: now, ackedAt: map[string]int64{}, turns: map[lineup]int{},
		results: map[string]queue.State{}, jobs: map[string]*modelJob{},
	}
}

type modelMessage struct {
	id, key, data     string
	state             queue.State
	at                int64 // when it is due, or its lease expires
	turn, place       int
	deliveries, spent int
	lease             int // the ticket of the lease that may settle it
	consumer          string
	followed          bool
	modelOptions
}

func (m *model) next() int { m.ticket++; return m.ticket }

func (m *model) find(id string) *modelMessage {
	if i := slices.IndexFunc(m.messages, func(x *modelMessage) bool { return x.id == id }); i >= 0 {
		return m.messages[i]
	}
	return nil
}

func (m *model) where(test func(*modelMessage) bool) []*modelMessage {
	return slices.DeleteFunc(slices.Clone(m.messages), func(x *modelMessage) bool { return !test(x) })
}

func (m *model) count(state queue.State) int {
	return len(m.where(func(x *modelMessage) bool { return x.state == state }))
}

func (m *model) head(key string) *modelMessage {
	line := m.where(func(x *modelMessage) bool { return x.key == key && x.place > 0 })
	if len(line) == 0 {
		return nil
	}
	return slices.MinFunc(line, func(a, b *modelMessage) int { return a.place - b.place })
}

func (m *model) enqueue(x *modelMessage, at int64) {
	x.state, x.at = queue.Delayed, at
	if at <= m.now {
		x.state = queue.Ready
		if x.key != "" && x.place == 0 {
			x.place = m.next()
		}
	}
	x.turn = m.next()
	m.joinTurns(x)
}

func (m *model) isLeasable(x *modelMessage) bool {
	return x.state == queue.Ready && (x.key == "" || m.head(x.key) == x)
}

// leaveLine sends the key's next message to the back of the queue.
func (m *model) leaveLine(x *modelMessage) {
	wasHead := x.place > 0 && m.head(x.key) == x
	x.place = 0
	if next := m.head(x.key); wasHead && next != nil {
		m.enqueue(next, next.at)
	}
}

func (m *model) remove(x *modelMessage, ending queue.State) {
	m.noteEnd(x, ending)
	m.leaveLine(x)
	m.messages = m.where(func(other *modelMessage) bool { return other != x })
}

func (m *model) bury(x *modelMessage) {
	m.noteEnd(x, queue.Dead)
	m.leaveLine(x)
	x.state = queue.Dead
}

func (m *model) spend(x *modelMessage, wait int64) {
	x.spent++
	if x.spent >= m.settings.Retry.MaxAttempts {
		m.bury(x)
	} else {
		m.enqueue(x, m.now+wait)
	}
}

func (m *model) pass(ms int64) {
	m.now += ms
	due := func(state queue.State) []*modelMessage {
		all := m.where(func(x *modelMessage) bool { return x.state == state && x.at <= m.now })
		slices.SortFunc(all, func(a, b *modelMessage) int { return cmp.Or(cmp.Compare(a.at, b.at), a.turn-b.turn) })
		return all
	}
	for _, x := range due(queue.Delayed) {
		m.enqueue(x, x.at)
	}
	for _, x := range due(queue.Unacked) {
		if !x.followed {
			m.spend(x, 0)
		}
	}
	m.expire()
}

func (m *model) publish(d queue.Draft) error {
	x := m.find(d.ID)
	acked, wasAcked := m.ackedAt[d.ID]
	present := x != nil || (wasAcked && m.now < acked+m.settings.DedupeMs)
	leased := x != nil && x.state == queue.Unacked
	depth := len(m.messages) - m.count(queue.Dead)
	switch {
	case present && d.Skip && (!d.Upsert || leased):
		return nil
	case present && !d.Upsert:
		return queue.ErrExists
	case leased:
		return queue.ErrLeased
	case (x == nil || x.state == queue.Dead) && m.settings.MaxDepth > 0 && depth >= m.settings.MaxDepth:
		return queue.ErrQueueFull
	}
	due := m.now + *d.DelayMs
	if err := m.refusalOf(d.Options, x, due); err != nil {
		return err
	}
	if x == nil {
		x = &modelMessage{id: d.ID}
		m.messages = append(m.messages, x)
	}
	x.state = ""
	if d.Key != "" && d.Key != x.key {
		m.leaveLine(x)
		x.key = d.Key
	}
	x.data, x.deliveries, x.spent, x.lease = d.Payload.Bytes, 0, 0, 0
	m.applyOptions(x, d.Options, due)
	if m.hasExpired(x) {
		m.bury(x)
	} else {
		m.enqueue(x, due)
	}
	return nil
}

func (m *model) mayLease(p queue.Pull) bool {
	s := m.settings
	held := m.where(func(x *modelMessage) bool { return x.state == queue.Unacked && x.consumer == p.ConsumerID })
	own := queue.Allowance{Concurrency: s.Concurrency, Rate: s.Rate}
	return !s.Paused && len(held) < p.Cap && allowsOneMore(own, m.count(queue.Unacked), m.leasedAt, m.now)
}

func (m *model) pull(p queue.Pull) (leased []modelMessage) {
	for len(leased) < p.Count && m.mayLease(p) {
		ready := m.where(func(x *modelMessage) bool { return m.isLeasable(x) && m.limitAllows(x) })
		if len(ready) == 0 {
			break
		}
		x := slices.MinFunc(ready, m.compareTurns)
		x.state, x.at, x.consumer = queue.Unacked, m.now+p.VisibilityMs, p.ConsumerID
		x.turn, x.lease, x.deliveries = m.next(), m.next(), x.deliveries+1
		x.followed = false
		m.noteLease(x)
		leased, m.leasedAt = append(leased, *x), append(m.leasedAt, m.now)
	}
	return leased
}

func (m *model) settle(id string, lease int, how queue.Settlement) error {
	x := m.find(id)
	switch {
	case x == nil:
		return queue.ErrNoMessage
	case how.Verb == queue.Ack && x.lease == lease:
		m.remove(x, queue.Done)
		m.ackedAt[id] = m.now
		return nil
	case x.state != queue.Unacked:
		return queue.ErrNotLeased
	case x.lease != lease:
		return queue.ErrLeaseLost
	case how.Verb == queue.Extend:
		x.at, x.turn = m.now+how.Ms, m.next()
		return nil
	}
	x.lease = 0
	switch how.Verb {
	case queue.Fail:
		m.spend(x, m.settings.Retry.BaseMs)
	case queue.Requeue:
		x.data = cmp.Or(how.NewData, x.data)
		m.enqueue(x, m.now+how.Ms)
	default:
		m.bury(x)
	}
	return nil
}

func (m *model) follow(id string, lease int) error {
	err := m.settle(id, lease, queue.Settlement{Verb: queue.Extend})
	if err == nil {
		m.find(id).followed = true
	}
	return err
}

// waiting finds a message that may be deleted or moved.
func (m *model) waiting(id string) (*modelMessage, error) {
	x := m.find(id)
	if x == nil {
		return nil, queue.ErrNoMessage
	} else if x.state == queue.Unacked {
		return nil, queue.ErrLeased
	}
	return x, nil
}

func (m *model) delete(id string) error {
	x, err := m.waiting(id)
	if err == nil {
		m.remove(x, queue.Deleted)
	}
	return err
}

func (m *model) retime(id string, to queue.Retiming) error {
	x, err := m.waiting(id)
	if err != nil {
		return err
	} else if x.state == queue.Dead {
		return queue.ErrDead
	}
	due := m.now + to.DelayMs
	if x.expireAfterMs == nil && m.expiresFirst(x.expiresAt, due) {
		return queue.ErrExpiresFirst
	}
	if x.state != queue.Ready || to.DelayMs > 0 || to.ToBack {
		x.moveExpiry(due)
		m.enqueue(x, due)
	}
	return nil
}

// replay knows no history, which the property test turns off.
func (m *model) replay(id string) error {
	x := m.find(id)
	if x == nil {
		return queue.ErrNoMessage
	} else if x.state != queue.Dead {
		return queue.ErrExists
	}
	x.deliveries, x.spent, x.lease = 0, 0, 0
	if m.hasExpired(x) {
		x.expiresAt = 0
	}
	m.beginLife(x, m.now)
	m.enqueue(x, m.now)
	return nil
}
