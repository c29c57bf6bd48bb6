package queue_test

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"sluice/queue"
)

// modelOptions are what a message of the model has asked for.
type modelOptions struct {
	group         string
	priority      int
	expiresAt     int64
	expireAfterMs *int64
	keepsResult   bool
	isReported    bool
	job           *modelJob
	counted       queue.State // the ending under which its job has counted it
}

// applyOptions is for a publish. An upsert keeps what it does not give, but for the expiry.
func (m *model) applyOptions(x *modelMessage, o queue.Options, due int64) {
	x.group, x.priority = cmp.Or(o.Group, x.group), *cmp.Or(o.Priority, &x.priority)
	x.expiresAt, x.expireAfterMs = o.ExpiresAt, o.ExpireAfterMs
	x.isReported = x.isReported || o.Then != ""
	x.keepsResult = x.keepsResult || o.KeepResult || x.isReported
	if o.Then != "" && !x.job.isOpen() && (o.Job == nil || !x.job.is(o.Job)) {
		x.job, x.counted = m.admit(o.Job), ""
	}
	m.beginLife(x, due)
}

// beginLife is what a publish and a replay share.
func (m *model) beginLife(x *modelMessage, due int64) {
	if x.expiresAt == 0 && x.expireAfterMs == nil && m.settings.ExpireAfterMs > 0 {
		x.expireAfterMs = new(m.settings.ExpireAfterMs)
	}
	x.moveExpiry(due)
	delete(m.results, x.id)
	x.revive()
}

// refusalOf judges a publish. The message that it would replace may be nil.
func (m *model) refusalOf(o queue.Options, replaced *modelMessage, due int64) error {
	current := cmp.Or(replaced, &modelMessage{}).job
	switch {
	case m.expiresFirst(o.ExpiresAt, due):
		return queue.ErrExpiresFirst
	case o.Job == nil || current.is(o.Job):
		return nil
	case current.isOpen():
		return queue.ErrInJob
	}
	switch job := m.jobs[o.Job.ID]; {
	case job == nil:
		return nil
	case job.isFinished:
		return queue.ErrJobClosed
	case job.published == job.Total:
		return queue.ErrJobFull
	}
	return nil
}

// endCall does what follows any call: a message that came back too late dies, and idle groups are forgotten.
func (m *model) endCall() {
	m.forgetIdleGroups()
	m.expire()
	m.forgetIdleGroups()
}

// A lineup is the messages that share a turn: those of a group, those with only a priority, or the plain ones.
type lineup struct {
	group   string
	isPlain bool
}

func (x *modelMessage) lineup() lineup { return lineup{x.group, x.group == "" && x.priority == 0} }

func (m *model) joinTurns(x *modelMessage) {
	if m.isLeasable(x) && !x.lineup().isPlain && m.turns[x.lineup()] == 0 {
		m.turns[x.lineup()] = m.next()
	}
}

func (m *model) forgetIdleGroups() {
	maps.DeleteFunc(m.turns, func(l lineup, _ int) bool {
		return !l.isPlain && !slices.ContainsFunc(m.messages, func(x *modelMessage) bool {
			return x.lineup() == l && (m.isLeasable(x) || (x.state == queue.Unacked && x.group != ""))
		})
	})
}

func (m *model) compareTurns(a, b *modelMessage) int {
	return cmp.Or(b.priority-a.priority, m.turns[a.lineup()]-m.turns[b.lineup()], a.turn-b.turn)
}

func (m *model) noteLease(x *modelMessage) {
	m.turns[x.lineup()] = m.next()
	if len(m.settings.Limits) > 0 {
		m.limit.noteLease(x.group, m.now)
	}
}

func (m *model) limitAllows(x *modelMessage) bool {
	var running []string
	for _, other := range m.where(func(other *modelMessage) bool { return other.state == queue.Unacked }) {
		running = append(running, other.group)
	}
	return len(m.settings.Limits) == 0 || m.limit.allows(x.group, running, m.now)
}

// A modelLimit remembers every lease that it has given.
type modelLimit struct {
	queue.LimitSettings
	leasedAt      []int64
	groupLeasedAt map[string][]int64
}

func (l *modelLimit) noteLease(group string, now int64) {
	if l.groupLeasedAt == nil {
		l.groupLeasedAt = map[string][]int64{}
	}
	l.leasedAt, l.groupLeasedAt[group] = append(l.leasedAt, now), append(l.groupLeasedAt[group], now)
}

// allows is given the group of each message that runs under the limit.
func (l *modelLimit) allows(group string, running []string, now int64) bool {
	ofGroup := slices.DeleteFunc(slices.Clone(running), func(other string) bool { return other != group })
	return allowsOneMore(l.Allowance, len(running), l.leasedAt, now) &&
		(group == "" || allowsOneMore(l.PerGroup, len(ofGroup), l.groupLeasedAt[group], now))
}

func allowsOneMore(a queue.Allowance, running int, leasedAt []int64, now int64) bool {
	if a.Concurrency > 0 && running >= a.Concurrency {
		return false
	}
	return a.Rate == nil || len(leasedAt) < a.Rate.Limit || leasedAt[len(leasedAt)-a.Rate.Limit] < now-a.Rate.PerMs
}

func (x *modelMessage) moveExpiry(due int64) {
	if x.expireAfterMs != nil && *x.expireAfterMs > 0 {
		x.expiresAt = due + *x.expireAfterMs
	}
}

func (m *model) expiresFirst(expiresAt, due int64) bool {
	return expiresAt != 0 && due > m.now && due >= expiresAt
}

func (m *model) hasExpired(x *modelMessage) bool { return x.expiresAt != 0 && x.expiresAt <= m.now }

func (m *model) expire() {
	late := m.where(func(x *modelMessage) bool {
		return m.hasExpired(x) && (x.state == queue.Ready || x.state == queue.Delayed)
	})
	slices.SortFunc(late, func(a, b *modelMessage) int {
		return cmp.Or(cmp.Compare(a.expiresAt, b.expiresAt), cmp.Compare(a.id, b.id))
	})
	for _, x := range late {
		m.bury(x)
	}
}

// A modelJob may be nil, for a message that is in none.
type modelJob struct {
	queue.Membership
	published  int
	endings    map[queue.State]int
	isFinished bool
}

func (j *modelJob) isOpen() bool { return j != nil && !j.isFinished }

func (j *modelJob) is(asked *queue.Membership) bool { return j != nil && j.ID == asked.ID }

func (m *model) admit(asked *queue.Membership) *modelJob {
	if asked == nil {
		return nil
	}
	job := cmp.Or(m.jobs[asked.ID], &modelJob{Membership: *asked, endings: map[queue.State]int{}})
	job.published++
	m.jobs[asked.ID] = job
	return job
}

// revive has an open job wait again for a message that it had counted as dead.
func (x *modelMessage) revive() {
	if x.job.isOpen() && x.counted == queue.Dead {
		x.job.endings[queue.Dead]--
		x.counted = ""
	}
}

func (m *model) noteEnd(x *modelMessage, ending queue.State) {
	if !x.keepsResult {
		return
	}
	if x.state == queue.Dead && ending == queue.Deleted {
		delete(m.results, x.id)
		return
	}
	m.results[x.id] = ending
	if x.job == nil && x.isReported {
		m.reports = append(m.reports, fmt.Sprintln(x.id, ending))
	}
	x.revive() // a late ack can end a dead message
	if job := x.job; job.isOpen() {
		x.counted = ending
		job.endings[ending]++
		done, dead, deleted := job.endings[queue.Done], job.endings[queue.Dead], job.endings[queue.Deleted]
		job.isFinished = done+dead+deleted == job.Total
		if job.isFinished {
			m.reports = append(m.reports, fmt.Sprintln(job.ID, done, dead, deleted))
		}
	}
}
